// The share of time in which any kernel ran, and that in which the card's memory was read or written.
#include "sources/nvml_polling.h"
#include "sources/sources.h"

namespace tensorglass {
namespace {

class UtilizationSource : public Source {
 public:
  explicit UtilizationSource(const GpuTarget& gpu) : nvml_(gpu.drivers->nvml), card_(gpu.card) {}

  Schedule schedule() const override { return {Thread::kFast, kCardRefreshSeconds}; }

  Outcome read(Readings& out, double lifeSeconds) override {
    const double time = monotonicSeconds();
    const UtilizationRates rates = nvml_.rates(card_);
    addPolled(out, kMemoryUtilization, time, rates.memory, lifeSeconds);
    return addPolled(out, kUtilization, time, rates.gpu, lifeSeconds);
  }

 private:
  const Nvml& nvml_;
  const NvmlDevice card_;
};

}  // namespace

std::shared_ptr<Source> utilizationSource(const GpuTarget& gpu) { return std::make_shared<UtilizationSource>(gpu); }

}  // namespace tensorglass
