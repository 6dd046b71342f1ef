// V8's CPU profiler, made to sample a thread only while it runs.
//
// V8 sends SIGPROF by the wall clock, which cuts short an addon's poll() or sleep. So SIGPROF is ignored while this
// lasts, and V8's handler is called from a timer of the thread's CPU time, which does not expire during a wait.
#pragma once

#include <memory>

#include "base/threads.h"
#include "v8/v8_stacks_gateway.h"

namespace tensorglass {

class RunningProfile {
 public:
  // On the isolate's thread. `sampled` is raised after each sample, and must outlive the profile. Null where the
  // process has another such profile, or a use of its own for one of the two signals.
  static std::unique_ptr<RunningProfile> start(Isolate isolate, Signal& sampled);
  // On the same thread, before it is destroyed.
  std::vector<CpuSample> stop();

  // From any thread. Gives SIGPROF back to V8 for good, since the job is about to start a profiler of its own.
  static void yieldToJob();
  static bool hasYielded();

 private:
  explicit RunningProfile(Isolate isolate) : isolate_(isolate) {}

  const Isolate isolate_;
  CpuProfiler profiler_;
  int timer_ = -1;
};

}  // namespace tensorglass
