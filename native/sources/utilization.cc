// The share of time in which any kernel ran, and that in which the card's memory was read or written.
#include "sources/nvml_polling.h"
#include "sources/sample_buffer.h"
#include "sources/sources.h"

namespace tensorglass {
namespace {

// No card's window is shorter than a sixth of a second. Where the buffer gives the rest, this is every second tick.
constexpr double kMemoryPeriodSeconds = 0.17;

class UtilizationSource : public Source {
 public:
  explicit UtilizationSource(const GpuTarget& gpu)
      : nvml_(gpu.drivers->nvml), card_(gpu.card), buffer_(nvml_, card_, abi::kUtilizationSamples, kUtilization) {}

  Schedule schedule() const override { return {Thread::kFast, kCardRefreshSeconds}; }

  Outcome read(Readings& out, double lifeSeconds) override {
    const bool isBuffered = buffer_.read(out, lifeSeconds);
    const double time = monotonicSeconds();
    if (isBuffered && time < memoryDue_) return {};

    const auto [gpu, memory] = nvml_.rates(card_);
    hasMemory_ |= !memory.fault;
    memoryDue_ = !hasMemory_ && isUnsupported(memory.fault) ? INFINITY : time + kMemoryPeriodSeconds;
    if (memory.fault) {
      out.explain(kMemoryUtilization, memory.fault);
    } else {
      out.addSample(kMemoryUtilization, time, memory.value, lifeSeconds + kMemoryPeriodSeconds);
    }

    if (isBuffered && !isLost(gpu.fault)) return {};
    if (gpu.fault) {
      out.explain(kUtilization, gpu.fault);
    } else {
      buffer_.addPolled(out, time, gpu.value, lifeSeconds);
    }
    return outcomeOf(gpu.fault);
  }

 private:
  const Nvml& nvml_;
  const NvmlDevice card_;
  SampleBuffer buffer_;
  double memoryDue_ = 0;
  bool hasMemory_ = false;
};

}  // namespace

std::shared_ptr<Source> utilizationSource(const GpuTarget& gpu) { return std::make_shared<UtilizationSource>(gpu); }

}  // namespace tensorglass
