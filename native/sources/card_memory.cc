// Memory in use on the whole card. It can change at any instant, so it is read at every tick.
#include "sources/nvml_polling.h"
#include "sources/sources.h"

namespace tensorglass {
namespace {

// A framework's allocator holds on to what it takes from the card, and gives the exact peaks itself.
constexpr double kPeriodBesideAllocatorSeconds = 0.2;

class CardMemorySource : public Source {
 public:
  CardMemorySource(const GpuTarget& gpu, std::shared_ptr<const FrameworkAllocator> allocator)
      : nvml_(gpu.drivers->nvml), device_(gpu.memory), allocator_(std::move(allocator)) {}

  Schedule schedule() const override { return {Thread::kFast, 0, Demand::kLevels}; }
  double restSeconds() const override {
    return allocator_ && allocator_->isInUse() ? kPeriodBesideAllocatorSeconds : 0;
  }

  Outcome read(Readings& out, double lifeSeconds) override {
    const double time = monotonicSeconds();
    const auto memory = nvml_.memory(device_);
    return addPolled(out, kCardMemory, time, {memory.value.usedBytes, memory.fault}, lifeSeconds);
  }

 private:
  const Nvml& nvml_;
  const NvmlDevice device_;
  const std::shared_ptr<const FrameworkAllocator> allocator_;
};

}  // namespace

std::shared_ptr<Source> cardMemorySource(const GpuTarget& gpu, std::shared_ptr<const FrameworkAllocator> allocator) {
  return std::make_shared<CardMemorySource>(gpu, std::move(allocator));
}

}  // namespace tensorglass
