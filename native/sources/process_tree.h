// Memory and CPU time of this process and its descendants, from /proc.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "base/fault.h"

namespace tensorglass {

// Keeps /proc/self/statm open, which makes a reading one system call.
class OwnMemory {
 public:
  OwnMemory();
  ~OwnMemory();
  OwnMemory(const OwnMemory&) = delete;
  OwnMemory& operator=(const OwnMemory&) = delete;

  Result<double> residentBytes() const;

 private:
  const int file_;
};

// The most that this process has had resident, as the kernel keeps it. It may stem from the program that started it.
double ownHighWaterBytes();

// The descendants that have ended and been waited for.
struct EndedChildren {
  double cpuSeconds;
  double highWaterBytes;  // of the largest; a child starts with the mark of its parent
  long pageFaults;        // every process has some
};

EndedChildren endedChildren();

struct Resident {
  double bytes = 0;
  double fileBytes = 0;  // the part that maps files or shared memory
};

// 0 for a process that has ended.
Resident residentOf(int pid);

using ResidentByPid = std::unordered_map<int, Resident>;

struct DescendantUsage {
  ResidentByPid resident;
  double cpuSeconds = 0;  // also of those that have ended
  bool hasHadGrandchild = false;
};

class Descendants {
 public:
  // With those that have ended since the last read().
  const std::unordered_set<int>& list();
  DescendantUsage read();

 private:
  bool mayHaveChanged();
  void scan();

  std::unordered_map<int, int> parents_;  // of every process seen, so that a scan reads only new ones
  std::unordered_set<int> pids_;
  long newestPid_ = -1;
  int readsSinceScan_ = 0;
};

// False in a container with its own process ids, where the driver's are the host's.
bool inHostPidNamespace();

}  // namespace tensorglass
