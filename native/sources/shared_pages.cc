#include "sources/shared_pages.h"

#include <algorithm>
#include <cmath>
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

// A process that ends, or maps a file, while the others are read changes their shares half-way.
bool hasShifted(const ResidentByPid& before) {
  double sum = 0, shift = 0;
  for (const auto& [pid, resident] : before) {
    const Resident now = residentOf(pid);
    if (resident.bytes > 0 && now.bytes == 0) return true;
    sum += resident.bytes;
    shift += std::abs(now.fileBytes - resident.fileBytes);
  }
  return shift > kNegligibleShare * sum;
}

}  // namespace

void SharedPages::readAll(const ResidentByPid& resident, bool worthReading) {
  const double cpuBefore = readClock(CLOCK_THREAD_CPUTIME_ID);
  std::unordered_map<int, Pages> pages;
  for (const auto& [pid, own] : resident) {
    if (own.bytes == 0) continue;
    const std::string rollup = worthReading ? readSmallFile(procPath(pid, "smaps_rollup")) : "";
    const auto field = [&](const char* name) { return fieldBytes(rollup, name); };
    pages[pid] = rollup.empty()
                     ? Pages{own.bytes - own.fileBytes, own.bytes, own.fileBytes, own.bytes}
                     : Pages{field("\nAnonymous:"), field("\nPss:"), field("\nPss_File:") + field("\nPss_Shmem:"),
                             field("\nPrivate_Clean:") + field("\nPrivate_Dirty:")};
  }
  readAt_ = monotonicSeconds();
  costSeconds_ = readClock(CLOCK_THREAD_CPUTIME_ID) - cpuBefore;
  if (worthReading && hasShifted(resident)) return;
  pages_ = std::move(pages);
}

double SharedPages::twiceCountedBytes(const ResidentByPid& resident) {
  Resident sum, largest;
  size_t alive = 0, known = 0;
  for (const auto& [pid, own] : resident) {
    sum = {sum.bytes + own.bytes, sum.fileBytes + own.fileBytes};
    largest = {std::max(largest.bytes, own.bytes), std::max(largest.fileBytes, own.fileBytes)};
    alive += own.bytes > 0;
    known += own.bytes > 0 && pages_.count(pid) > 0;
  }
  const bool worthReading = sum.bytes - largest.bytes > kNegligibleShare * sum.bytes;
  const bool membersChanged = known != alive || known != pages_.size();
  const double period = costSeconds_ * (membersChanged ? kPeriodPerCostAfterFork : kPeriodPerCost);
  if (!worthReading || monotonicSeconds() >= readAt_ + period) readAll(resident, worthReading);

  // A process that has not been read yet is taken for a fork, which has no pages of its own.
  double anonymous = 0, ofFiles = 0;
  for (const auto& [pid, pages] : pages_) {
    const auto found = resident.find(pid);
    const Resident now = found == resident.end() ? Resident{} : found->second;
    const double change = now.bytes > 0 ? now.bytes - now.fileBytes - pages.anonymous : -pages.unshared;
    anonymous += std::max(0.0, pages.proportional - pages.proportionalFile + change);
    ofFiles += pages.proportionalFile;
  }
  // What has been mapped since the reading may be one file in all of them. And a share leaves out the parts of
  // processes outside the job, such as the launcher's of Node itself, though the job needs those pages whole.
  const double distinct = anonymous + std::clamp(ofFiles, largest.fileBytes, sum.fileBytes);
  return sum.bytes - std::clamp(distinct, largest.bytes, sum.bytes);
}

}  // namespace tensorglass
