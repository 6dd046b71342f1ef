// Background threads that can never hold up the job.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

#include "base/clock.h"

namespace tensorglass {

// Detached, since any driver or disk call may hang and a join would hang with it: `body` must own
// what it uses. Signals are blocked in it, so they reach the job's threads. False if the OS refuses.
bool startThread(const char* name, std::function<void()> body);

// When the calling thread last woke from a Signal, on the monotonic clock.
double lastWokeAt();

// A counter that threads can sleep on. std::condition_variable would do, but its deadlines follow
// the wall clock before glibc 2.30.
class Signal {
 public:
  uint32_t count() const { return count_.load(); }
  void raise();
  // Returns once count() differs from `seen`, or at `deadline` on the monotonic clock.
  void waitUntil(uint32_t seen, double deadline);

  template <class Condition>
  bool waitFor(double timeoutSeconds, Condition met) {
    const double deadline = monotonicSeconds() + timeoutSeconds;
    for (;;) {
      const uint32_t seen = count();
      if (met()) return true;
      if (monotonicSeconds() >= deadline) return false;
      waitUntil(seen, deadline);
    }
  }

 private:
  std::atomic<uint32_t> count_{0};
  std::atomic<int> sleepers_{0};
};

}  // namespace tensorglass
