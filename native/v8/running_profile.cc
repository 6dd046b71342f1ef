#include "v8/running_profile.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <mutex>

namespace tensorglass {
namespace {

// V8 takes a sample only where its own thread has asked for one since the last, so that period is the shorter.
constexpr int kV8PeriodMicros = 1000;
constexpr long kTimerPeriodNanos = 2'000'000;

std::mutex mutex;  // guards the signals' dispositions, and the next two
bool isTaken = false;
struct sigaction ofV8{};
std::atomic<bool> yielded{false};
std::atomic<Signal*> toRaise{nullptr};

int timerSignal() { return SIGRTMAX - 3; }

bool hasHandler(int signal, void (*handler)(int)) {
  struct sigaction now{};
  return sigaction(signal, nullptr, &now) == 0 && now.sa_handler == handler;
}

void relay(int /*signal*/, siginfo_t* info, void* context) {
  const int before = errno;
  ofV8.sa_sigaction(SIGPROF, info, context);
  if (Signal* sampled = toRaise) sampled->raise();
  errno = before;
}

void restoreV8sHandler() {
  if (isTaken && hasHandler(SIGPROF, SIG_IGN)) sigaction(SIGPROF, &ofV8, nullptr);
}

// By system calls, since older glibc has these functions in a library that Node may not have loaded.
int startCpuTimer() {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = timerSignal();
  event._sigev_un._tid = static_cast<pid_t>(syscall(SYS_gettid));
  int timer = -1;
  if (syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &timer) != 0) return -1;
  const itimerspec period{{0, kTimerPeriodNanos}, {0, kTimerPeriodNanos}};
  syscall(SYS_timer_settime, timer, 0, &period, nullptr);
  return timer;
}

}  // namespace

std::unique_ptr<RunningProfile> RunningProfile::start(Isolate isolate, Signal& sampled) {
  const std::lock_guard lock(mutex);
  if (isTaken || yielded || !hasHandler(SIGPROF, SIG_DFL) || !hasHandler(timerSignal(), SIG_DFL)) return nullptr;
  std::unique_ptr<RunningProfile> profile(new RunningProfile(isolate));
  profile->profiler_.start(isolate, kV8PeriodMicros);
  sigaction(SIGPROF, nullptr, &ofV8);
  if (!(ofV8.sa_flags & SA_SIGINFO)) {
    profile->profiler_.stop(isolate);
    return nullptr;
  }
  isTaken = true;
  signal(SIGPROF, SIG_IGN);
  toRaise = &sampled;
  struct sigaction relaying = ofV8;
  relaying.sa_sigaction = relay;
  sigaction(timerSignal(), &relaying, nullptr);
  profile->timer_ = startCpuTimer();
  return profile;
}

std::vector<CpuSample> RunningProfile::stop() {
  const std::lock_guard lock(mutex);
  if (timer_ >= 0) syscall(SYS_timer_delete, timer_);
  signal(timerSignal(), SIG_IGN);  // which drops one that is pending
  signal(timerSignal(), SIG_DFL);
  toRaise = nullptr;
  restoreV8sHandler();
  isTaken = false;
  return profiler_.stop(isolate_);
}

void RunningProfile::yieldToJob() {
  const std::lock_guard lock(mutex);
  yielded = true;
  restoreV8sHandler();
}

bool RunningProfile::hasYielded() { return yielded; }

}  // namespace tensorglass
