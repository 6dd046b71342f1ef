// A channel that the driver also keeps as timestamped samples. Each is the mean since the one before, so it lands on
// the time that it describes, where a polled value lags by a window.
#pragma once

#include "base/clock.h"
#include "driver/nvml_gateway.h"
#include "sources/source.h"

namespace tensorglass {

class SampleBuffer {
 public:
  SampleBuffer(const Nvml& nvml, NvmlDevice card, int type, GpuChannel channel)
      : nvml_(nvml), card_(card), type_(type), channel_(channel) {}

  // Adds the new samples. False where the newest is overdue, as when the buffer runs dry on an idle card.
  bool read(Readings& out, double lifeSeconds);
  // Adds a value that was polled because read() was false.
  void addPolled(Readings& out, double time, double value, double lifeSeconds);

 private:
  double overdueSeconds() const;

  const Nvml& nvml_;
  const NvmlDevice card_;
  const int type_;
  const GpuChannel channel_;
  const double since_ = monotonicSeconds();

  bool hasAnswered_ = false, isUnsupported_ = false, isFailing_ = false;
  unsigned long long newestMicros_ = 0;
  double newestTime_ = -INFINITY;
  double periodSeconds_ = 1;  // the shortest seen; no card's is longer than this
  double coveredUntil_ = -INFINITY;
  std::vector<abi::nvmlSample_t> scratch_;
};

}  // namespace tensorglass
