// A SpanTracker with one GPU, on a clock that the test owns.
#pragma once

#include "sampler/span_tracker.h"

namespace tensorglass {

struct TrackerBench {
  TrackerBench() { tracker.setGpuCount(1); }

  SpanTracker::SpanId open(double time, int path = kNoPath) {
    tracker.takeEdge(time);
    return tracker.open(path);
  }

  Figure close(SpanTracker::SpanId span, double time, GpuFigure figure, int path = kNoPath) {
    tracker.takeEdge(time);
    tracker.close(span, path, last);
    return last.figures[figureOf(0, figure)];
  }

  SpanTracker tracker{0.01};
  Measurement last;
};

}  // namespace tensorglass
