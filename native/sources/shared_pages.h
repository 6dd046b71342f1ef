// How far the sum of several processes' resident memory overstates their pages, as after a fork or where they map one
// file.
#pragma once

#include "sources/process_tree.h"

namespace tensorglass {

class SharedPages {
 public:
  double twiceCountedBytes(const ResidentByPid& resident);

 private:
  struct Pages {
    double anonymous;         // resident, and of no file
    double proportional;      // each page divided by the number of processes that map it
    double proportionalFile;  // the part of that which maps files
    double unshared;
  };

  void readAll(const ResidentByPid& resident, bool worthReading);

  std::unordered_map<int, Pages> pages_;
  double readAt_ = 0, costSeconds_ = 0;
};

}  // namespace tensorglass
