// Tells what else of the job is at work while a JavaScript thread waits: another thread, or a child process.
#pragma once

#include <ctime>
#include <string>
#include <unordered_map>
#include <vector>

#include "sources/process_tree.h"

namespace tensorglass {

// Make it on the JavaScript thread, and ask it from one other.
class BusyThreads {
 public:
  BusyThreads();
  ~BusyThreads();
  BusyThreads(const BusyThreads&) = delete;
  BusyThreads& operator=(const BusyThreads&) = delete;

  // Such as "native threads" or "child process python3". Empty if none is on a core or waits for one.
  const std::string& find(double now);

 private:
  struct Thread {
    int pid = 0, tid = 0;
    double cpuSeconds = 0;
    double share = 0;  // of a core, lately
  };

  void findChildren();
  void rank(double now);
  void readThreadsOf(int pid, double kept, std::unordered_map<int, Thread>& into) const;
  std::string firstBusy() const;

  const int pid_, tid_;
  clockid_t cpuClock_ = 0;
  Descendants descendants_;
  std::unordered_set<int> children_;
  std::unordered_map<int, Thread> threads_;
  std::vector<Thread> candidates_;  // the busiest first
  std::string found_;
  double rankedAt_ = 0, othersCpuSeconds_ = 0;
  double childrenDueAt_ = 0, rankDueAt_ = 0, lookDueAt_ = 0;
};

}  // namespace tensorglass
