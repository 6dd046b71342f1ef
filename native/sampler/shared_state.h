// What the JS thread and the sampling threads share.
#pragma once

#include <memory>
#include <mutex>

#include "sampler/span_tracker.h"

namespace tensorglass {

// The mutex guards all of it, and is never held across a driver call or a read of /proc.
struct SharedState {
  explicit SharedState(double intervalSeconds) : spans(intervalSeconds) {}

  std::mutex mutex;
  SpanTracker spans;
  Timeline timeline;
  std::vector<Fault> lost;  // by GPU
  std::shared_ptr<RecordSink> sink;
  PendingRecords pending;  // kept only while there is a sink
};

}  // namespace tensorglass
