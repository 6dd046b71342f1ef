// Which processes make up the job, and who else is on its cards. Sources on different threads share this.
#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <unordered_set>

namespace tensorglass {

struct OtherProcess {
  double peakBytes = 0, seconds = 0;
};

struct JobProcesses {
  JobProcesses(bool withOwnProcess, bool withSharedPages)
      : includesOwnProcess(withOwnProcess), countsSharedPagesOnce(withSharedPages) {}

  const bool includesOwnProcess;  // false in a launcher
  const bool countsSharedPagesOnce;

  std::mutex mutex;  // guards the rest, and is never held across a driver call or a read of /proc
  std::unordered_set<int> descendants;
  std::deque<int> recentDescendants;  // also those that have ended
  double descendantBytes = 0;         // what they add to this process's resident memory
  bool hasHadSeveral = false;
  std::map<std::pair<std::string, int>, OtherProcess> others;  // by the card's UUID and the process id
};

}  // namespace tensorglass
