// The share of time in which any kernel ran.
#include "sources/nvml_polling.h"
#include "sources/sample_buffer.h"
#include "sources/sources.h"

namespace tensorglass {
namespace {

class UtilizationSource : public Source {
 public:
  explicit UtilizationSource(const GpuTarget& gpu)
      : nvml_(gpu.drivers->nvml), card_(gpu.card), buffer_(nvml_, card_, abi::kUtilizationSamples, kUtilization) {}

  Schedule schedule() const override { return {Thread::kFast, kCardRefreshSeconds}; }

  Outcome read(Readings& out, double lifeSeconds) override {
    if (buffer_.read(out, lifeSeconds)) return {};
    const double time = monotonicSeconds();
    const auto polled = nvml_.utilization(card_);
    if (polled.fault) {
      out.explain(kUtilization, polled.fault);
    } else {
      buffer_.addPolled(out, time, polled.value, lifeSeconds);
    }
    return outcomeOf(polled.fault);
  }

 private:
  const Nvml& nvml_;
  const NvmlDevice card_;
  SampleBuffer buffer_;
};

}  // namespace

std::shared_ptr<Source> utilizationSource(const GpuTarget& gpu) { return std::make_shared<UtilizationSource>(gpu); }

}  // namespace tensorglass
