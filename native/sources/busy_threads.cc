#include "sources/busy_threads.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <mutex>
#include <utility>

#include "base/clock.h"
#include "base/proc_files.h"
#include "base/profiler_cpu.h"

namespace tensorglass {
namespace {

// Each of the three jobs is put off by a multiple of what it took. Until the next look, the last answer stands.
constexpr double kChildrenPeriodPerCost = 400, kRankPeriodPerCost = 400, kLookPeriodPerCost = 100;
constexpr double kMinRankSeconds = 0.2, kMemorySeconds = 3;
constexpr double kMinShare = 0.005;
constexpr size_t kMaxCandidates = 12;

struct ScriptThreads {
  std::mutex mutex;
  std::unordered_multiset<int> ids;
};

// Never destroyed, since detached threads outlive static objects.
ScriptThreads& scriptThreads() {
  static auto* all = new ScriptThreads;
  return *all;
}

bool runsScript(int tid) {
  const std::lock_guard lock(scriptThreads().mutex);
  return scriptThreads().ids.count(tid) > 0;
}

// The file's name, since a process may put any text into its title.
std::string programOf(int pid) {
  char path[PATH_MAX];
  const ssize_t length = readlink(procPath(pid, "exe").c_str(), path, sizeof path);
  const std::string whole(path, length > 0 ? static_cast<size_t>(length) : 0);
  return whole.substr(whole.rfind('/') + 1);
}

template <class Job>
void doIfDue(double now, double& dueAt, double periodPerCost, Job job) {
  if (now < dueAt) return;
  const double before = readClock(CLOCK_THREAD_CPUTIME_ID);
  job();
  dueAt = now + (readClock(CLOCK_THREAD_CPUTIME_ID) - before) * periodPerCost;
}

}  // namespace

BusyThreads::BusyThreads() : pid_(getpid()), tid_(static_cast<int>(syscall(SYS_gettid))) {
  pthread_getcpuclockid(pthread_self(), &cpuClock_);
  const std::lock_guard lock(scriptThreads().mutex);
  scriptThreads().ids.insert(tid_);
}

BusyThreads::~BusyThreads() {
  const std::lock_guard lock(scriptThreads().mutex);
  scriptThreads().ids.erase(scriptThreads().ids.find(tid_));
}

const std::string& BusyThreads::find(double now) {
  doIfDue(now, childrenDueAt_, kChildrenPeriodPerCost, [&] { findChildren(); });
  if (now >= rankedAt_ + kMinRankSeconds) doIfDue(now, rankDueAt_, kRankPeriodPerCost, [&] { rank(now); });
  doIfDue(now, lookDueAt_, kLookPeriodPerCost, [&] { found_ = firstBusy(); });
  return found_;
}

// A child may end before the next ranking, so it is a candidate at once.
void BusyThreads::findChildren() {
  const std::unordered_set<int>& pids = descendants_.list();
  if (pids == children_) return;
  for (const int pid : pids) {
    if (children_.count(pid) == 0) candidates_.insert(candidates_.begin(), {pid, pid});
  }
  candidates_.resize(std::min(candidates_.size(), kMaxCandidates));
  children_ = pids;
}

void BusyThreads::readThreadsOf(int pid, double kept, std::unordered_map<int, Thread>& into) const {
  for (const int tid : numbersIn(procPath(pid, "task"))) {
    const auto stat = tid == tid_ ? std::nullopt : readStat(pid, tid);
    if (!stat || stat->name.rfind("tg-", 0) == 0) continue;
    const auto known = threads_.find(tid);
    const Thread before = known == threads_.end() ? Thread{} : known->second;
    const double share = kept * before.share + (stat->ownCpuSeconds - before.cpuSeconds) / kMemorySeconds;
    into[tid] = {pid, tid, stat->ownCpuSeconds, share};
  }
}

void BusyThreads::rank(double now) {
  const double seconds = now - std::exchange(rankedAt_, now), kept = std::exp(-seconds / kMemorySeconds);
  const double cpuSeconds = readClock(CLOCK_PROCESS_CPUTIME_ID) - readClock(cpuClock_) - profilerCpuSeconds() +
                            descendants_.read().cpuSeconds;
  // A job that is all idle is spared the reading of each thread.
  if (cpuSeconds - std::exchange(othersCpuSeconds_, cpuSeconds) > kMinShare * std::min(seconds, kMemorySeconds)) {
    std::unordered_map<int, Thread> threads;
    readThreadsOf(pid_, kept, threads);
    for (const int pid : children_) readThreadsOf(pid, kept, threads);
    threads_ = std::move(threads);
  } else {
    for (auto& [tid, thread] : threads_) thread.share *= kept;
  }
  candidates_.clear();
  for (const auto& [tid, thread] : threads_) {
    if (thread.share >= kMinShare) candidates_.push_back(thread);
  }
  std::sort(candidates_.begin(), candidates_.end(), [](const Thread& a, const Thread& b) { return a.share > b.share; });
  candidates_.resize(std::min(candidates_.size(), kMaxCandidates));
}

std::string BusyThreads::firstBusy() const {
  for (const Thread& thread : candidates_) {
    const auto stat = readStat(thread.pid, thread.tid);
    if (!stat || !stat->isRunnable) continue;
    if (thread.pid == pid_) return runsScript(thread.tid) ? "other JavaScript threads" : "native threads";
    const std::string program = programOf(thread.pid);
    return program.empty() ? "child process" : "child process " + program;
  }
  return {};
}

}  // namespace tensorglass
