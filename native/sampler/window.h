// An open span of time: the running totals at its start, and the extremes seen since.
#pragma once

#include "sampler/channels.h"
#include "sampler/energy_meter.h"

namespace tensorglass {

struct Range {
  double min = INFINITY, max = -INFINITY;

  bool empty() const { return min > max; }
  // NaN leaves the range as it is.
  void add(double value) {
    min = value < min ? value : min;
    max = value > max ? value : max;
  }
  void add(const Range& other) {
    min = std::min(min, other.min);
    max = std::max(max, other.max);
  }
};

struct Extremes {
  std::vector<Range> ranges;           // by channel
  std::vector<uint32_t> throttleBits;  // by GPU

  void add(const Extremes& other) {
    for (size_t i = 0; i < ranges.size(); ++i) ranges[i].add(other.ranges[i]);
    for (size_t i = 0; i < throttleBits.size(); ++i) throttleBits[i] |= other.throttleBits[i];
  }
};

struct GpuMark {
  EnergyMark energy;
  double samples = 0;
  bool poolRead = false;  // the pool's high-water marks were read and reset at this edge
};

// All running totals at one instant.
struct Edge {
  double time = 0;
  double ticks = 0;
  bool unsynchronized = false;
  std::vector<GaugeMark> gauges;
  std::vector<GpuMark> gpus;
};

// The figures of the span between two edges. `gauges` only tells how each channel is being fed.
void measure(const Edge& start, const Edge& end, const Extremes& inside, const std::vector<Gauge>& gauges,
             double intervalSeconds, Measurement& out);

}  // namespace tensorglass
