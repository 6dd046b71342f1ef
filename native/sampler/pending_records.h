// What has happened since a recorder last looked.
#pragma once

#include <variant>

#include "sampler/timeline.h"

namespace tensorglass {

struct OpenSection {
  int path;
  double start;
  int id = 0;  // of its span, or of its slot
  double repeat = 0;

  bool operator==(const OpenSection& other) const { return path == other.path && start == other.start; }
};

struct EndedSection {
  int path;
  Measurement measurement;
};

// What has the figures of a card's power and utilization in it.
using Measured = std::variant<Row, EndedSection>;

// A request, or a model's load or run.
struct EndedCall {
  int callee;
  double start, seconds, waitSeconds;
  bool isFailed;
};

struct PendingRecords {
  static constexpr size_t kMaxOpen = 200;

  double time = 0;
  uint64_t notePosition = 0;  // all notes before it are in these records or in earlier ones
  bool listsOpen = false;     // the run file gets the open sections only now and then
  std::vector<Measured> measured;
  // Those that now wait for a driver's buffered samples, as they are so far. Each comes again in `measured`.
  std::vector<Measured> newlyHeld;
  size_t releasedCount = 0;  // so many of the oldest held ones, counting the new ones, are in `measured`
  std::vector<EndedCall> calls;
  double dropped = 0;             // sections that came too fast
  std::vector<OpenSection> open;  // the oldest ones
};

class RecordSink {
 public:
  virtual ~RecordSink() = default;
  // Called by one thread at a time, with the sampler's state unlocked.
  virtual void take(const PendingRecords& records) = 0;
  virtual bool failed() const = 0;
  // No more records will come. Waits, but not long, until what it has taken is stored.
  virtual void finish() = 0;
};

}  // namespace tensorglass
