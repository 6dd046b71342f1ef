// Works out the catalogue's figures for the span between two edges.
#pragma once

#include "sampler/card_history.h"

namespace tensorglass {

constexpr double kMinMeasuredTicks = 5;

// All that is known of one channel.
struct Channel {
  Gauge gauge;
  Extremes extremes;
  Range inRow;  // of the timeline
  Fault fault{"", kNotReadYet};
  bool peakWasTaken = false;  // for the coming edge
};

struct ChannelMark : GaugeMark {
  bool peakWasTaken = false;
};

struct GpuMark {
  double samples = 0;
};

// All running totals at one instant.
struct Edge {
  double time = 0;
  double ticks = 0;
  Unwaited unwaited = Unwaited::kNo;
  std::vector<ChannelMark> channels;
  std::vector<GpuMark> gpus;
};

// `end` must be the latest edge. It leaves the figures that a CardHistory gives missing.
void measure(const Edge& start, const Edge& end, const std::vector<Channel>& channels, double intervalSeconds,
             Measurement& out);

}  // namespace tensorglass
