#include "launch/signals.h"

#include <dirent.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

namespace tensorglass {
namespace {

// The kernel restores the mask from the context when the handler returns. Its mask is 64 bits, and the C library's
// is longer, so sigfillset would write past it.
void blockAllInThisThread(int, siginfo_t*, void* context) {
  for (int number = 1; number <= 64; ++number) sigaddset(&static_cast<ucontext_t*>(context)->uc_sigmask, number);
}

bool dumpsCore(int number) {
  for (const int each : {SIGQUIT, SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV, SIGXCPU, SIGXFSZ, SIGSYS}) {
    if (number == each) return true;
  }
  return false;
}

}  // namespace

int takeOverSignals() {
  struct sigaction action = {};
  sigfillset(&action.sa_mask);
  const int signals = signalfd(-1, &action.sa_mask, SFD_NONBLOCK | SFD_CLOEXEC);
  if (signals < 0) throw std::system_error(errno, std::generic_category(), "signalfd");
  pthread_sigmask(SIG_SETMASK, &action.sa_mask, nullptr);

  // A thread can change only its own mask, so each of Node's is made to run a handler.
  action.sa_sigaction = blockAllInThisThread;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  sigaction(SIGURG, &action, nullptr);
  if (DIR* threads = opendir("/proc/self/task")) {
    while (const dirent* entry = readdir(threads)) {
      const int thread = atoi(entry->d_name);
      if (thread > 0 && thread != syscall(SYS_gettid)) syscall(SYS_tgkill, getpid(), thread, SIGURG);
    }
    closedir(threads);
  }
  return signals;
}

std::optional<signalfd_siginfo> nextSignal(int signals, pid_t partner) {
  for (signalfd_siginfo info; read(signals, &info, sizeof info) == sizeof info;) {
    const auto sender = static_cast<pid_t>(info.ssi_pid);
    const bool aboutChild = info.ssi_signo == SIGCHLD && info.ssi_code > 0;
    if (!aboutChild && sender != getpid() && sender != partner) return info;
  }
  return std::nullopt;
}

void deliverPending(int number) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  signal(number, SIG_DFL);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  pthread_sigmask(SIG_BLOCK, &only, nullptr);
}

void exitAs(int status) {
  if (WIFEXITED(status)) _exit(WEXITSTATUS(status));
  // A second core could replace the job's, and a parent in Node takes death by a real-time signal for success.
  const int number = WTERMSIG(status);
  if (number <= SIGSYS && !dumpsCore(number)) {
    raise(number);
    deliverPending(number);
  }
  _exit(128 + number);
}

}  // namespace tensorglass
