// What the tracer and its accounts exchange. Ids are correlation ids, widened so that they never wrap.
#pragma once

#include <cstdint>

#include "driver/cupti_gateway.h"

namespace tensorglass {

// A kernel, a copy or a memset that has run. Times are nanoseconds on CUPTI's clock.
struct Operation {
  int64_t start, end;
  uint64_t id, bytes;
  uint32_t name;  // of a kernel, as KernelNames numbers them
  uint32_t stream;
  uint16_t device;
  OperationKind kind;
  bool isInGraph;
  uint32_t count;

  bool isTimed() const { return start > 0 && end >= start; }
};

// A block of device memory that was allocated or released.
struct MemoryChange {
  uint64_t id, address, bytes;
  uint32_t device;
  bool isRelease;
};

// The time between two section edges, with the launches in it. Times are seconds on the monotonic clock.
struct Segment {
  double start = 0, firstLaunch = 0, lastLaunch = 0;
  // The ids are of all calls that were seen. With none, `lastId` is that of the segment before, and `firstId` is above
  // it.
  uint64_t firstId = UINT64_MAX, lastId = 0;
  uint32_t launches = 0, kernelLaunches = 0;
  int node = 0;
  bool isDetailed = false;
};

struct Launch {
  uint64_t id;
  double time;
};

}  // namespace tensorglass
