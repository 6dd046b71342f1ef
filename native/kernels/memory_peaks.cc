#include "kernels/memory_peaks.h"

#include <algorithm>

namespace tensorglass {

void MemoryPeaks::add(const std::vector<MemoryChange>& changes, uint64_t idBefore) {
  for (const MemoryChange& change : changes) {
    if (change.id > idBefore) waiting_.emplace(change.id, change);
  }
}

void MemoryPeaks::apply(const MemoryChange& change) {
  // A block that is not known was allocated before tracing began.
  if (const auto block = blocks_.find(change.address); block != blocks_.end()) {
    levels_[change.device] -= static_cast<double>(block->second);
    blocks_.erase(block);
  }
  if (!change.isRelease) levels_[change.device] += static_cast<double>(blocks_[change.address] = change.bytes);
  level_ = 0;
  for (const auto& [device, bytes] : levels_) level_ = std::max(level_, bytes);
}

void MemoryPeaks::pass(const Segment& segment) {
  double peak = level_;
  for (; !waiting_.empty() && waiting_.begin()->first <= segment.lastId; waiting_.erase(waiting_.begin())) {
    apply(waiting_.begin()->second);
    peak = std::max(peak, level_);
  }
  if (static_cast<size_t>(segment.node) >= peaks_.size()) peaks_.resize(segment.node + 1, -1);
  peaks_[segment.node] = std::max(peaks_[segment.node], peak);
}

std::vector<uint32_t> MemoryPeaks::devices() const {
  std::vector<uint32_t> devices;
  devices.reserve(levels_.size());
  for (const auto& [device, bytes] : levels_) devices.push_back(device);
  return devices;
}

}  // namespace tensorglass
