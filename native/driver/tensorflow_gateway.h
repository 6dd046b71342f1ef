// The statistics of TensorFlow's own allocators, through the private ABI of its 2.8 and 2.9.
#pragma once

#include <vector>

#include "base/fault.h"

namespace tensorglass {

struct AllocatorBytes {
  double inUse = 0, peak = 0, limit = 0;
};

// Each method takes the allocator's lock.
class BfcAllocator {
 public:
  struct Calls;

  BfcAllocator() = default;
  BfcAllocator(const Calls* calls, void* object) : calls_(calls), object_(object) {}

  Result<AllocatorBytes> read() const;
  // Sets the peak to the bytes in use.
  void resetPeak() const;
  const void* identity() const { return object_; }

 private:
  const Calls* calls_ = nullptr;
  void* object_ = nullptr;
};

struct DeviceAllocator {
  static constexpr int kCpu = -1;

  int cudaOrdinal = kCpu;
  Result<BfcAllocator> allocator;
};

bool isTensorFlowLoaded();

// One for each GPU that TensorFlow has made, in its order; with none, the CPU's. Never empty, and found once.
// Call it only after TensorFlow has made its devices, since asking earlier would make an allocator.
const std::vector<DeviceAllocator>& tensorFlowAllocators();

}  // namespace tensorglass
