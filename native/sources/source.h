// The two ways in which values reach the sampler: a Source is read on a schedule, a PeakSource at each section edge.
// A source belongs to the host or to one GPU, and names its channels within that scope.
#pragma once

#include <cmath>
#include <vector>

#include "base/catalogue.h"
#include "base/fault.h"

namespace tensorglass {

struct CounterReading {
  double time = 0, joules = 0;
  int reader = 0;  // the process that asked the driver
};

// What one read of a driver's buffer gave.
struct BufferedMeans {
  struct Mean {
    double from, to, value;
  };

  std::vector<Mean> means;
  // No later read will describe the time before this. Infinite where the driver keeps no such buffer.
  double settledUntil = INFINITY;
};

// Where a source puts what it has read. Times are on the monotonic clock. Any thread may call it.
class Readings {
 public:
  virtual ~Readings() = default;

  // `time` is when the read began. The value stands for `lifeSeconds` at most, so a silent sensor leaves a gap.
  void addSample(size_t channel, double time, double value, double lifeSeconds) {
    addPastSample(channel, time, INFINITY, value, lifeSeconds);
  }
  // A sample whose read, in another process, ended at `arrivedAt`. Sections that were open then get it.
  virtual void addPastSample(size_t channel, double time, double arrivedAt, double value, double lifeSeconds) = 0;
  // The value was the mean from `from` to `to`.
  virtual void addMean(size_t channel, double from, double to, double value, double lifeSeconds) = 0;
  // For power and utilization. They replace the samples of the time that they describe.
  virtual void addBuffered(size_t channel, const BufferedMeans& means, double lifeSeconds) = 0;
  // A reading for the timeline alone, of a channel whose peaks come from a PeakSource.
  virtual void addLevel(size_t channel, double time, double value, double lifeSeconds) = 0;
  // The most that this process has ever had resident.
  virtual void addHostHighWater(double time, double bytes) = 0;
  virtual void addEnergyCounter(const CounterReading& reading, double lifeSeconds) = 0;
  // The channel has no value from now on.
  virtual void addGap(size_t channel, Fault fault) = 0;
  // Says why a read failed. The last value stands until it expires.
  virtual void explain(size_t channel, Fault fault) = 0;
};

enum class Thread {
  kFast,  // at each tick; a source that proves slow there is moved
  kSlow,
  kHost,  // five times a second, and never held up by a driver
};

// Why a source is read out of turn.
enum class Demand : uint8_t {
  kNone,
  kLevels,   // a snapshot wants what can change at any instant
  kBuffers,  // the totals want what the driver has buffered
};

struct Schedule {
  Thread thread = Thread::kFast;
  // A sensor is not asked more often than it can answer anew.
  double minPeriodSeconds = 0;
  Demand demand = Demand::kNone;
  // Off the fast thread, its period is at least this many times the cost of a read.
  double periodPerCost = 4;
  // A source that has never answered is not asked again after this many refusals.
  int maxRefusals = 1;
  // Energy needs it this often, however long the interval is.
  bool ignoresInterval = false;
};

struct Outcome {
  enum Kind {
    kRead,
    kNothingNew,
    kFailed,
    kRefused,  // not supported, or not permitted
    kLost,     // the whole card is gone
  };

  Kind kind = kRead;
  Fault fault{};
};

class Source {
 public:
  virtual ~Source() = default;
  virtual Schedule schedule() const = 0;
  // A period that holds just now, where it is longer than the schedule's.
  virtual double restSeconds() const { return 0; }
  // Called by one thread at a time; but a host's source on the fast thread must allow several.
  virtual Outcome read(Readings& out, double lifeSeconds) = 0;
};

struct Peak {
  size_t channel;
  double value;
  Fault fault;           // kUnused, with no value, where there is nothing to measure
  bool isTotal = false;  // the value is no peak, but a running total, which stands until the next
};

class PeakSource {
 public:
  virtual ~PeakSource() = default;
  // Appends each channel's high-water mark since the last call, and resets it. It runs on the JS thread.
  virtual void takePeaks(std::vector<Peak>& out) = 0;
};

}  // namespace tensorglass
