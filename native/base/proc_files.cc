#include "base/proc_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>

namespace tensorglass {

std::string readSmallFile(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  char buffer[2048];
  const ssize_t length = read(file, buffer, sizeof buffer);
  close(file);
  return {buffer, length > 0 ? static_cast<size_t>(length) : 0};
}

std::vector<int> numbersIn(const std::string& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> directory(opendir(folder.c_str()), closedir);
  std::vector<int> numbers;
  while (const dirent* entry = directory ? readdir(directory.get()) : nullptr) {
    if (const long number = strtol(entry->d_name, nullptr, 10); number > 0) numbers.push_back(static_cast<int>(number));
  }
  return numbers;
}

std::optional<ProcessStat> readStat(int pid, std::optional<int> tid) {
  // By their numbers in proc(5).
  constexpr int kParentField = 4, kChildFaultsField = 11, kFirstTimeField = 14, kLastOwnTimeField = 15,
                kLastTimeField = 17;
  static const auto ticksPerSecond = static_cast<double>(sysconf(_SC_CLK_TCK));

  std::string text =
      readSmallFile(tid ? procPath(pid, "task/") + std::to_string(*tid) + "/stat" : procPath(pid, "stat"));
  const size_t nameEnd = text.rfind(')');  // the name may hold spaces and brackets
  if (nameEnd == std::string::npos || nameEnd + 3 > text.size()) return std::nullopt;
  char* next = &text[nameEnd + 3];  // past the state's letter
  const size_t nameStart = text.find('(') + 1;
  ProcessStat stat{text.substr(nameStart, nameEnd - nameStart), text[nameEnd + 2] == 'R'};
  for (int field = kParentField; field <= kLastTimeField; ++field) {
    const long long value = strtoll(next, &next, 10);
    if (field == kParentField) stat.parent = static_cast<int>(value);
    if (field == kChildFaultsField) stat.hasWaitedForChild = value > 0;
    if (field >= kFirstTimeField) stat.cpuSeconds += static_cast<double>(value) / ticksPerSecond;
    if (field == kLastOwnTimeField) stat.ownCpuSeconds = stat.cpuSeconds;
  }
  return stat;
}

}  // namespace tensorglass
