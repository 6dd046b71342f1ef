// Small files under /proc.
#pragma once

#include <optional>
#include <string>

namespace tensorglass {

inline std::string procPath(int pid, const char* file) { return "/proc/" + std::to_string(pid) + "/" + file; }

// Its first 2 KiB, or nothing if it cannot be read.
std::string readSmallFile(const std::string& path);

struct ProcessStat {
  int parent;
  double cpuSeconds;  // its own, and that of the children it has waited for
  bool hasWaitedForChild;
};

std::optional<ProcessStat> readStat(int pid);

}  // namespace tensorglass
