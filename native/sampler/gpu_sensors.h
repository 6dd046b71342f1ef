// One GPU's sensors: what each reads, how often, and what it does about a failure.
#pragma once

#include <memory>
#include <optional>

#include "driver/drivers.h"
#include "driver/threads.h"
#include "sampler/books.h"
#include "sampler/pool_watch.h"

namespace tensorglass {

struct GpuTarget {
  NvmlDevice card;
  NvmlDevice memory;  // the card, or the MIG instance on it
  std::optional<abi::CUdevice> cudaDevice;
};

enum class Sensor { kMemory, kUtilization, kEnergy, kPower, kPool, kHealth, kProcesses };

struct SensorPlan {
  Sensor sensor;
  double minPeriodSeconds;
  bool slow;
};

// Memory can change at any instant; the card refreshes the others every 100 ms or more.
constexpr SensorPlan kSensorPlans[] = {
    {Sensor::kMemory, 0, false},     {Sensor::kUtilization, 0.01, false}, {Sensor::kEnergy, 0.01, false},
    {Sensor::kPower, 0.05, false},   {Sensor::kPool, 0.05, false},        {Sensor::kHealth, 0.2, true},
    {Sensor::kProcesses, 0.4, true},
};

enum class Outcome { kRead, kSkipped, kFailed, kRetired };

// Different sensors may be read on different threads, but each on one at a time.
class GpuSensors {
 public:
  GpuSensors(Books& books, const Drivers& drivers, size_t gpu, const GpuTarget& target, bool descendantsOnly);

  Outcome read(Sensor sensor, double periodSeconds);

  // For the JS thread, at a section edge. Empty where the pool is not being watched.
  std::optional<Result<PoolBytes>> takePoolPeaks();
  // Call with the books locked.
  void bookPoolPeaks(const std::optional<Result<PoolBytes>>& peaks);

 private:
  // A channel that the driver can also hand over as timestamped samples.
  struct Buffer {
    double since = monotonicSeconds();
    bool supported = true;
    unsigned long long newestMicros = 0;
    double newestTime = -INFINITY;
    double nextRead = 0;
    std::vector<abi::nvmlSample_t> scratch;
  };

  Outcome readMemory(double life);
  Outcome readUtilization(double life);
  Outcome readEnergy(double life);
  Outcome readPower(double life);
  Outcome readPool(double life);
  Outcome readHealth(double life);
  Outcome readProcesses(double life);

  template <class Read>
  Outcome poll(GpuChannel channel, double life, Read read);
  template <class Book>
  bool drain(Buffer& buffer, int type, Book book);
  Outcome fail(std::optional<GpuChannel> channel, Fault fault);
  size_t at(GpuChannel channel) const { return channelOf(gpu_, channel); }

  Books& books_;
  const Nvml& nvml_;
  const size_t gpu_;
  const GpuTarget target_;
  const bool descendantsOnly_;
  const std::unique_ptr<PoolSubscription> pool_;

  std::atomic<bool> lost_{false};
  std::atomic<bool> hasEnergyCounter_{true};
  std::atomic<bool> poolInUse_{false};
  bool hasInstantPower_ = true;
  Buffer utilizationBuffer_, powerBuffer_;
  bool healthRetired_[4] = {};
};

}  // namespace tensorglass
