// What utilization hides: how much of the SMs, the tensor cores and DRAM's bandwidth is in use. Hopper and later tell.
#include "sources/nvml_polling.h"
#include "sources/sources.h"

namespace tensorglass {
namespace {

constexpr GpuChannel kChannels[] = {kSmActivity, kTensorActivity, kDramActivity};
// Two samples must lie more than 100 ms apart.
constexpr double kPeriodSeconds = 0.4, kMinSpanSeconds = 0.11;

class CardActivitySource : public Source {
 public:
  explicit CardActivitySource(const GpuTarget& gpu)
      : nvml_(gpu.drivers->nvml), card_(gpu.card), gpuInstance_(gpu.gpuInstance) {}

  ~CardActivitySource() override {
    for (abi::nvmlGpmSample_t sample : {earlier_, later_}) nvml_.keepActivitySample(sample);
  }
  CardActivitySource(const CardActivitySource&) = delete;
  CardActivitySource& operator=(const CardActivitySource&) = delete;

  Schedule schedule() const override { return {Thread::kSlow, kPeriodSeconds}; }

  Outcome read(Readings& out, double lifeSeconds) override {
    const double time = monotonicSeconds();
    if (time - earlierTime_ < kMinSpanSeconds) return {Outcome::kNothingNew};
    Fault fault = isSupported_ ? Fault{} : nvml_.supportsActivity(card_);
    isSupported_ = !fault;
    if (!fault) fault = nvml_.sampleActivity(card_, gpuInstance_, later_);
    if (fault) {
      for (const GpuChannel channel : kChannels) out.explain(channel, fault);
      return outcomeOf(fault);
    }
    const double from = std::exchange(earlierTime_, time);
    std::swap(earlier_, later_);
    if (from == 0) return {Outcome::kNothingNew};
    const auto percents = nvml_.activity(later_, earlier_);
    for (size_t index = 0; index < std::size(kChannels); ++index) {
      if (percents[index].fault) {
        out.explain(kChannels[index], percents[index].fault);
      } else {
        out.addMean(kChannels[index], from, time, percents[index].value, lifeSeconds);
      }
    }
    return {};
  }

 private:
  const Nvml& nvml_;
  const NvmlDevice card_;
  const std::optional<unsigned> gpuInstance_;
  bool isSupported_ = false;
  abi::nvmlGpmSample_t earlier_ = nullptr, later_ = nullptr;
  double earlierTime_ = 0;
};

}  // namespace

std::shared_ptr<Source> cardActivitySource(const GpuTarget& gpu) { return std::make_shared<CardActivitySource>(gpu); }

}  // namespace tensorglass
