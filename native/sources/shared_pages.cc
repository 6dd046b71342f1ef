#include "sources/shared_pages.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/clock.h"
#include "base/proc_files.h"

namespace tensorglass {
namespace {

// The kernel walks a process's page tables for this, and the process's own mmap calls wait meanwhile. So it is read
// rarely, and in between the processes' resident memory gives the change.
constexpr double kPeriodPerCost = 200;
constexpr double kPeriodPerCostAfterFork = 20;
// Beside the largest process, the others can share no more than they hold.
constexpr double kNegligibleShare = 0.02;

double fieldBytes(const std::string& rollup, const char* name) {
  const size_t found = rollup.find(name);
  return found == std::string::npos ? 0
                                    : 1024 * static_cast<double>(strtoull(&rollup[found + strlen(name)], nullptr, 10));
}

}  // namespace

void SharedPages::readAll(const BytesByPid& resident, bool worthReading) {
  const double cpuBefore = readClock(CLOCK_THREAD_CPUTIME_ID);
  std::unordered_map<int, Pages> pages;
  bool unreadable = false;
  for (const auto& [pid, bytes] : resident) {
    if (bytes == 0) continue;
    const std::string rollup = worthReading ? readSmallFile(procPath(pid, "smaps_rollup")) : "";
    unreadable |= worthReading && rollup.empty();
    pages[pid] = rollup.empty()
                     ? Pages{bytes, bytes, bytes}
                     : Pages{fieldBytes(rollup, "\nRss:"), fieldBytes(rollup, "\nPss:"),
                             fieldBytes(rollup, "\nPrivate_Clean:") + fieldBytes(rollup, "\nPrivate_Dirty:")};
  }
  readAt_ = monotonicSeconds();
  costSeconds_ = readClock(CLOCK_THREAD_CPUTIME_ID) - cpuBefore;
  // A process that ended meanwhile has left its share to those read after it.
  const auto hasEnded = [](const auto& entry) { return residentBytesOf(entry.first) == 0; };
  if (worthReading && std::any_of(pages.begin(), pages.end(), hasEnded)) return;
  pages_ = std::move(pages);
  wasUnreadable_ |= unreadable;
}

double SharedPages::twiceCountedBytes(const BytesByPid& resident) {
  double sum = 0, largest = 0;
  size_t alive = 0, known = 0;
  for (const auto& [pid, bytes] : resident) {
    sum += bytes;
    largest = std::max(largest, bytes);
    alive += bytes > 0;
    known += bytes > 0 && pages_.count(pid) > 0;
  }
  const bool worthReading = sum - largest > kNegligibleShare * sum;
  const bool membersChanged = known != alive || known != pages_.size();
  const double period = costSeconds_ * (membersChanged ? kPeriodPerCostAfterFork : kPeriodPerCost);
  if (!worthReading || monotonicSeconds() >= readAt_ + period) readAll(resident, worthReading);

  // A process that has not been read yet is taken for a fork, which has no pages of its own.
  double distinct = 0;
  for (const auto& [pid, pages] : pages_) {
    const auto found = resident.find(pid);
    const bool isAlive = found != resident.end() && found->second > 0;
    distinct += pages.proportional + (isAlive ? found->second - pages.resident : -pages.unshared);
  }
  return sum - std::clamp(distinct, largest, sum);
}

}  // namespace tensorglass
