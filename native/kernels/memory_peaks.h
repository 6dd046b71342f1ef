// The highest level of device allocations in each section, from CUPTI's records in the order of their calls.
#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "kernels/operation.h"

namespace tensorglass {

class MemoryPeaks {
 public:
  // In any order.
  void add(const std::vector<MemoryChange>& changes, uint64_t idBefore);
  // Each segment in turn. It has the level that it began with, and that after each of its own calls.
  void pass(const Segment& segment);

  // By node, without those inside it. A node that no segment had is below 0.
  const std::vector<double>& peaks() const { return peaks_; }
  std::vector<uint32_t> devices() const;

 private:
  void apply(const MemoryChange& change);

  std::multimap<uint64_t, MemoryChange> waiting_;  // by id
  std::unordered_map<uint64_t, uint64_t> blocks_;  // bytes by address
  std::map<uint32_t, double> levels_;              // by device
  double level_ = 0;                               // of the fullest device
  std::vector<double> peaks_;
};

}  // namespace tensorglass
