#include "base/threads.h"

#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <system_error>
#include <thread>

#include "base/profiler_cpu.h"

namespace tensorglass {
namespace {

thread_local double wokeAt = 0;

}  // namespace

double lastWokeAt() { return wokeAt; }

bool startThread(const char* name, std::function<void()> body) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  bool started = true;
  try {
    std::thread([name, body = std::move(body)] {
      prctl(PR_SET_NAME, name);
      try {
        countAsProfilerThread();
        body();
      } catch (const std::exception&) {
        return;  // Out of memory. This thread's readings go stale and say so; the job lives.
      }
    }).detach();
  } catch (const std::system_error&) {
    started = false;
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return started;
}

void Signal::raise() {
  ++count_;
  if (sleepers_ > 0) syscall(SYS_futex, &count_, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
}

void Signal::waitUntil(uint32_t seen, double deadline) {
  timespec until;
  until.tv_sec = static_cast<time_t>(deadline);
  until.tv_nsec = static_cast<long>((deadline - static_cast<double>(until.tv_sec)) * 1e9);
  ++sleepers_;
  noteThreadAsleep(true);
  syscall(SYS_futex, &count_, FUTEX_WAIT_BITSET_PRIVATE, seen, &until, nullptr, FUTEX_BITSET_MATCH_ANY);
  noteThreadAsleep(false);
  --sleepers_;
  wokeAt = monotonicSeconds();
}

}  // namespace tensorglass
