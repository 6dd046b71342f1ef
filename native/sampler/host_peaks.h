// When a section edge is worth a reading of host memory, beside those that are scheduled.
#pragma once

#include <algorithm>
#include <atomic>
#include <utility>

#include "sampler/layout.h"

namespace tensorglass {

// Tells which edges read the kernel's high-water mark, which takes a system call.
class HighWaterTurns {
 public:
  // Two edges in a row, so that the end of a long section and the start of the next both do.
  bool isDue(double time) {
    if (time >= dueAt_) {
      dueAt_ = time + kPeriodSeconds;
      return isSecondDue_ = true;
    }
    return std::exchange(isSecondDue_, false);
  }

 private:
  static constexpr double kPeriodSeconds = 0.01;

  double dueAt_ = 0;
  bool isSecondDue_ = false;
};

// The highest host memory that was sampled in each path's sections. Most repeats of a short section hold no sample, so
// while memory grows, that peak falls behind.
class HostPeaks {
 public:
  // For the JS thread, as a section ends. True once after each repeat whose peak fell behind.
  bool wantsSample(int path) {
    std::atomic<bool>& isWanted = wanted_[static_cast<size_t>(path) % wanted_.size()];
    return isWanted.load(std::memory_order_relaxed) && isWanted.exchange(false);
  }

  // Takes in the figure of a section that ended at `time`.
  void add(int path, double time, Figure peak) {
    if (static_cast<size_t>(path) >= paths_.size()) paths_.resize(path + 1);
    PathPeak& known = paths_[path];
    if (peak.grade == kMissing) return;
    if (peak.grade != kHeld) {
      if (peak.value > kPeakTolerance * known.bytes) known.restsUntil = 0;
      known.bytes = std::max(known.bytes, peak.value);
      return;
    }
    // A path that never had a sample gives its highest held reading.
    if (known.bytes == 0 || peak.value <= kPeakTolerance * known.bytes || time < known.restsUntil) return;
    known.restsUntil = time + kRestSeconds;
    wanted_[static_cast<size_t>(path) % wanted_.size()] = true;
  }

 private:
  // After a sample that did not raise the peak, as where the section before has a spike in each step.
  static constexpr double kRestSeconds = 0.1;

  struct PathPeak {
    double bytes = 0, restsUntil = 0;
  };

  std::vector<PathPeak> paths_;
  std::array<std::atomic<bool>, 1024> wanted_{};  // paths that share an entry cost each other a sample at most
};

}  // namespace tensorglass
