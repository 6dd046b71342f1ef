// The bytes of live tensors, from two doubles that JS keeps up to date: their level, and their peak since the last
// edge. Both are NaN while no framework is loaded.
#pragma once

#include <mutex>

#include "base/clock.h"
#include "sources/source.h"

namespace tensorglass {

class LiveTensors : public Source, public PeakSource {
 public:
  explicit LiveTensors(double* cells) : cells_(cells) {}

  // After this, the cells may be freed, and takePeaks() must not be called.
  void detach() {
    const std::lock_guard lock(mutex_);
    cells_ = nullptr;
  }

  // A row of the timeline takes its peak from the edges, or from these readings where there are no sections.
  Schedule schedule() const override { return {Thread::kFast, 0, Demand::kLevels}; }

  Outcome read(Readings& out, double lifeSeconds) override {
    double bytes = NAN;
    if (const std::lock_guard lock(mutex_); cells_) __atomic_load(&cells_[kSlotTensorBytes], &bytes, __ATOMIC_RELAXED);
    if (!std::isnan(bytes)) out.addLevel(kTensors, monotonicSeconds(), bytes, lifeSeconds);
    return {};
  }

  void takePeaks(std::vector<Peak>& out) override {
    const double peak = cells_[kSlotTensorPeak];
    if (std::isnan(peak)) return;
    cells_[kSlotTensorPeak] = cells_[kSlotTensorBytes];
    out.push_back({kTensors, peak, {}});
  }

 private:
  std::mutex mutex_;
  double* cells_;
};

}  // namespace tensorglass
