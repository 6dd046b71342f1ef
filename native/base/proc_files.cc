#include "base/proc_files.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

namespace tensorglass {

std::string readSmallFile(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  char buffer[2048];
  const ssize_t length = read(file, buffer, sizeof buffer);
  close(file);
  return {buffer, length > 0 ? static_cast<size_t>(length) : 0};
}

std::optional<ProcessStat> readStat(int pid) {
  // By their numbers in proc(5).
  constexpr int kParentField = 4, kChildFaultsField = 11, kFirstTimeField = 14, kLastTimeField = 17;
  static const auto ticksPerSecond = static_cast<double>(sysconf(_SC_CLK_TCK));

  std::string text = readSmallFile(procPath(pid, "stat"));
  const size_t nameEnd = text.rfind(')');  // the name may hold spaces and brackets
  if (nameEnd == std::string::npos || nameEnd + 3 > text.size()) return std::nullopt;
  char* next = &text[nameEnd + 3];  // past the state's letter
  ProcessStat stat{};
  for (int field = kParentField; field <= kLastTimeField; ++field) {
    const long long value = strtoll(next, &next, 10);
    if (field == kParentField) stat.parent = static_cast<int>(value);
    if (field == kChildFaultsField) stat.hasWaitedForChild = value > 0;
    if (field >= kFirstTimeField) stat.cpuSeconds += static_cast<double>(value) / ticksPerSecond;
  }
  return stat;
}

}  // namespace tensorglass
