// Turns a running total of CPU seconds into a channel of percent.
#pragma once

#include <algorithm>

#include "sources/source.h"

namespace tensorglass {

class CpuRate {
 public:
  // The kernel counts in steps, so readings closer than `minSeconds` say nothing.
  CpuRate(HostChannel channel, double minSeconds) : channel_(channel), minSeconds_(minSeconds) {}

  void add(Readings& out, double time, double cpuSeconds, double lifeSeconds) {
    const double seconds = time - time_;
    if (seconds < minSeconds_) return;
    // A total that is the difference of two can fall a little, and makes up for it later. One that falls far has lost a
    // process that was reaped outside the tree.
    const double used = cpuSeconds - cpuSeconds_;
    if (!std::isnan(seconds)) out.addMean(channel_, time_, time, 100 * std::max(0.0, used) / seconds, lifeSeconds);
    if (std::isnan(seconds) || used > 0 || used < -kMaxLagSeconds) cpuSeconds_ = cpuSeconds;
    time_ = time;
  }

 private:
  static constexpr double kMaxLagSeconds = 0.1;

  const HostChannel channel_;
  const double minSeconds_;
  double time_ = NAN, cpuSeconds_ = 0;
};

}  // namespace tensorglass
