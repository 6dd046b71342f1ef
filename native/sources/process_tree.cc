#include "sources/process_tree.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <string>

#include "base/proc_files.h"

namespace tensorglass {
namespace {

constexpr int kMaxReadsWithoutScan = 10;  // some containers fake /proc/loadavg
constexpr ino_t kHostPidNamespaceInode = 0xEFFFFFFC;

double pageBytes() {
  static const auto bytes = static_cast<double>(sysconf(_SC_PAGESIZE));
  return bytes;
}

Resident residentIn(const char* statm) {
  const char* second = strchr(statm, ' ');
  if (!second) return {};
  char* third = nullptr;
  const auto pages = static_cast<double>(strtoull(second, &third, 10));
  return {pages * pageBytes(), static_cast<double>(strtoull(third, nullptr, 10)) * pageBytes()};
}

bool hasChildren() {
  siginfo_t info;
  return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;  // reaps nothing
}

}  // namespace

Resident residentOf(int pid) { return residentIn(readSmallFile(procPath(pid, "statm")).c_str()); }

OwnMemory::OwnMemory() : file_(open("/proc/self/statm", O_RDONLY | O_CLOEXEC)) {}

OwnMemory::~OwnMemory() {
  if (file_ >= 0) close(file_);
}

Result<double> OwnMemory::residentBytes() const {
  char text[128] = {};
  if (pread(file_, text, sizeof text - 1, 0) <= 0) return {0, {"/proc/self/statm", kUnreadable}};
  return {residentIn(text).bytes, {}};
}

double ownHighWaterBytes() {
  // A thread's account has the process's mark, without the walk along all threads.
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return 1024.0 * static_cast<double>(usage.ru_maxrss);
}

EndedChildren endedChildren() {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  const double cpuSeconds = static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                            static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1e-6;
  return {cpuSeconds, 1024.0 * static_cast<double>(usage.ru_maxrss), usage.ru_minflt};
}

bool Descendants::mayHaveChanged() {
  if (pids_.empty() && !hasChildren()) {
    parents_.clear();
    return false;
  }
  const std::string load = readSmallFile("/proc/loadavg");
  const long newest = strtol(load.c_str() + (load.rfind(' ') + 1), nullptr, 10);
  if (newest == newestPid_ && ++readsSinceScan_ < kMaxReadsWithoutScan) return false;
  newestPid_ = newest;
  readsSinceScan_ = 0;
  return true;
}

// /proc/<pid>/task/<tid>/children would be simpler, but many kernels are built without it.
void Descendants::scan() {
  const std::vector<int> all = numbersIn("/proc");
  if (all.empty()) return;
  std::unordered_map<int, int> parents;
  for (const int pid : all) {
    if (const auto known = parents_.find(pid); known != parents_.end()) {
      parents.insert(*known);
    } else if (const auto stat = readStat(pid)) {
      parents[pid] = stat->parent;
    }
  }
  parents_ = std::move(parents);

  // A descendant stays one after its parent has gone.
  const int self = getpid();
  for (bool grew = true; grew;) {
    grew = false;
    for (const auto& [pid, parent] : parents_) {
      if (parent == self || pids_.count(parent)) grew |= pids_.insert(pid).second;
    }
  }
}

const std::unordered_set<int>& Descendants::list() {
  if (mayHaveChanged()) scan();
  return pids_;
}

DescendantUsage Descendants::read() {
  list();
  DescendantUsage usage{{}, endedChildren().cpuSeconds};
  for (auto pid = pids_.begin(); pid != pids_.end();) {
    const auto stat = readStat(*pid);
    if (!stat) {
      parents_.erase(*pid);
      pid = pids_.erase(pid);
      continue;
    }
    usage.cpuSeconds += stat->cpuSeconds;
    usage.hasHadGrandchild |= stat->hasWaitedForChild;
    usage.resident[*pid] = residentOf(*pid);
    ++pid;
  }
  return usage;
}

bool inHostPidNamespace() {
  struct stat status;
  return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino == kHostPidNamespaceInode;
}

}  // namespace tensorglass
