// Allocated and reserved bytes of CUDA's default memory pool: levels for the timeline, and exact peaks for sections.
#include "base/clock.h"
#include "sources/pool_subscription.h"
#include "sources/sources.h"

namespace tensorglass {
namespace {

class PoolSource : public Source, public PeakSource {
 public:
  PoolSource(const GpuTarget& gpu, std::shared_ptr<const FrameworkAllocator> preferred)
      : drivers_(*gpu.drivers), ordinal_(gpu.cudaOrdinal), preferred_(std::move(preferred)) {}

  Schedule schedule() const override { return {Thread::kFast, 0.1, Demand::kLevels}; }

  Outcome read(Readings& out, double lifeSeconds) override {
    if (!drivers_.isCudaOpen) return {Outcome::kNothingNew};
    if (!pool_) {
      const auto device = ordinal_ ? drivers_.cudaDevice(*ordinal_) : std::nullopt;
      if (!device) return failToJoin(out, {"cuInit", kNoCuda});
      pool_.emplace(drivers_.cuda, *device);
      hasPool_ = true;
    }
    if (const Fault fault = pool_->joined() ? Fault{} : pool_->join()) return failToJoin(out, fault);
    const double time = monotonicSeconds();
    const auto bytes = pool_->current();
    if (bytes.fault) return {Outcome::kFailed, bytes.fault};
    if (bytes.value.reserved > 0) inUse_ = true;
    if (inUse_) {
      if (givesAllocated()) out.addLevel(kAllocated, time, bytes.value.used, lifeSeconds);
      out.addLevel(kReserved, time, bytes.value.reserved, lifeSeconds);
    }
    return {Outcome::kNothingNew};  // these are counters in this process, and no sample of the card
  }

  // The only driver calls on the JS thread: a hand-over to another thread would cost a hundred times as much. They are
  // made only after read() has made them too, so a driver that hangs, hangs there.
  void takePeaks(std::vector<Peak>& out) override {
    if (!hasPool_ || !pool_->joined()) return;
    auto [peaks, fault] = pool_->takePeaks();
    if (!fault && peaks.reserved > 0) inUse_.store(true, std::memory_order_relaxed);
    if (!fault && !inUse_) fault = {"", kUnused};
    if (givesAllocated()) out.push_back({kAllocated, peaks.used, fault});
    out.push_back({kReserved, peaks.reserved, fault});
  }

 private:
  bool givesAllocated() const { return !preferred_ || !preferred_->isInUse(); }

  Outcome failToJoin(Readings& out, Fault fault) const {
    if (givesAllocated()) out.explain(kAllocated, fault);
    out.explain(kReserved, fault);
    const bool isFinal = fault.code == kNoCuda || fault.code == kNoSymbol || fault.code == abi::kCudaNotSupported;
    return {isFinal ? Outcome::kRefused : Outcome::kFailed, fault};
  }

  const Drivers& drivers_;
  const std::optional<int> ordinal_;
  const std::shared_ptr<const FrameworkAllocator> preferred_;
  std::optional<PoolSubscription> pool_;
  std::atomic<bool> hasPool_{false}, inUse_{false};
};

}  // namespace

void addPoolSource(Sources& sources, const GpuTarget& gpu, std::shared_ptr<const FrameworkAllocator> preferred) {
  const auto pool = std::make_shared<PoolSource>(gpu, std::move(preferred));
  sources.scheduled.push_back(pool);
  sources.peaks.push_back(pool);
}

}  // namespace tensorglass
