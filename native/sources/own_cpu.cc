// CPU time of this process, without the profiler's threads.
#include "base/clock.h"
#include "base/profiler_cpu.h"
#include "base/tree_memory.h"
#include "sources/cpu_rate.h"
#include "sources/sources.h"

namespace tensorglass {
namespace {

class OwnCpuSource : public Source {
 public:
  explicit OwnCpuSource(bool countsOwnProcess) : countsOwnProcess_(countsOwnProcess) {}

  Schedule schedule() const override { return {Thread::kFast, 0.05}; }

  Outcome read(Readings& out, double lifeSeconds) override {
    const std::lock_guard lock(mutex_);
    const double time = monotonicSeconds();
    if (!countsOwnProcess_) {
      rate_.add(out, time, 0, lifeSeconds);
      return {};
    }
    // In this order, since reading a running thread's clock brings the process's up to date.
    const double profilerSeconds = profilerCpuSeconds();
    rate_.add(out, time, readClock(CLOCK_PROCESS_CPUTIME_ID) - profilerSeconds, lifeSeconds);
    tellAncestor(profilerSeconds);
    return {};
  }

 private:
  // An ancestor's profiler sees only this process's total, and must take the profiler's part out too.
  static void tellAncestor(double profilerSeconds) {
    static std::atomic<uint64_t> toldMicros{0};
    TreeMemory* tree = ancestorsTreeMemory();
    const auto micros = static_cast<uint64_t>(profilerSeconds * 1e6);
    if (tree) tree->descendantProfilerMicros += micros - toldMicros.exchange(micros);
  }

  const bool countsOwnProcess_;
  std::mutex mutex_;
  CpuRate rate_{kCpu, 0.01};
};

}  // namespace

std::shared_ptr<Source> ownCpuSource(bool countsOwnProcess) { return std::make_shared<OwnCpuSource>(countsOwnProcess); }

}  // namespace tensorglass
