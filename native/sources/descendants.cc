// CPU time and memory of this process's descendants.
#include <unistd.h>

#include "base/clock.h"
#include "base/tree_memory.h"
#include "sources/cpu_rate.h"
#include "sources/shared_pages.h"
#include "sources/sources.h"

namespace tensorglass {
namespace {

constexpr double kPeriodPerCost = 200;
constexpr double kMaxPeriodSeconds = 10;
constexpr size_t kMaxRecentDescendants = 256;

class DescendantsSource : public Source {
 public:
  explicit DescendantsSource(std::shared_ptr<JobProcesses> job) : job_(std::move(job)) {}

  Schedule schedule() const override { return {Thread::kHost}; }

  Outcome read(Readings& out, double lifeSeconds) override {
    const double time = monotonicSeconds();
    if (time < due_) return {Outcome::kNothingNew};
    const DescendantUsage usage = readUsage(time);
    const TreeMemory* tree = heldTreeMemory();
    const double profilerSeconds = tree ? 1e-6 * static_cast<double>(tree->descendantProfilerMicros) : 0;
    rate_.add(out, time, usage.cpuSeconds - profilerSeconds, lifeSeconds);
    publish(usage, twiceCountedBytes(usage.resident));
    return {};
  }

 private:
  // Takes up to milliseconds, and is then done less often.
  DescendantUsage readUsage(double time) {
    const double cpuBefore = readClock(CLOCK_THREAD_CPUTIME_ID);
    DescendantUsage usage = descendants_.read();
    due_ = time + std::min((readClock(CLOCK_THREAD_CPUTIME_ID) - cpuBefore) * kPeriodPerCost, kMaxPeriodSeconds);
    return usage;
  }

  double twiceCountedBytes(ResidentByPid resident) {
    if (!job_->countsSharedPagesOnce || resident.empty()) return 0;
    if (job_->includesOwnProcess) resident[getpid()] = residentOf(getpid());
    return sharedPages_.twiceCountedBytes(resident);
  }

  void publish(const DescendantUsage& usage, double twiceCounted) {
    const std::lock_guard lock(job_->mutex);
    std::unordered_set<int> pids;
    double sum = 0;
    for (const auto& [pid, pages] : usage.resident) {
      sum += pages.bytes;
      pids.insert(pid);
      if (job_->descendants.count(pid) == 0) job_->recentDescendants.push_back(pid);
      if (job_->recentDescendants.size() > kMaxRecentDescendants) job_->recentDescendants.pop_front();
    }
    job_->descendants = std::move(pids);
    job_->descendantBytes = std::max(0.0, sum - twiceCounted);
    job_->hasHadSeveral |= usage.hasHadGrandchild || usage.resident.size() + job_->includesOwnProcess > 1;
  }

  const std::shared_ptr<JobProcesses> job_;
  Descendants descendants_;
  SharedPages sharedPages_;
  CpuRate rate_{kChildCpu, 0.1};  // /proc gives CPU time in units of 10 ms
  double due_ = 0;
};

}  // namespace

std::shared_ptr<Source> descendantsSource(std::shared_ptr<JobProcesses> job) {
  return std::make_shared<DescendantsSource>(std::move(job));
}

}  // namespace tensorglass
