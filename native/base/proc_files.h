// Small files under /proc.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace tensorglass {

inline std::string procPath(int pid, const char* file) { return "/proc/" + std::to_string(pid) + "/" + file; }

// Its first 2 KiB, or nothing if it cannot be read.
std::string readSmallFile(const std::string& path);

// The entries of a folder that are numbers, as those of processes and threads are.
std::vector<int> numbersIn(const std::string& folder);

struct ProcessStat {
  std::string name;
  bool isRunnable = false;  // it is on a core, or waits for one
  int parent = 0;
  double ownCpuSeconds = 0;
  double cpuSeconds = 0;  // with that of the children it has waited for
  bool hasWaitedForChild = false;
};

// Of one of its threads, where that is named.
std::optional<ProcessStat> readStat(int pid, std::optional<int> tid = std::nullopt);

}  // namespace tensorglass
