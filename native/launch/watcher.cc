#include "launch/watcher.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "launch/channel.h"
#include "launch/signals.h"

namespace tensorglass {

int Watcher::startJob(const Program& job) {
  if (getppid() != relay_) _exit(1);  // the command was killed before the job began
  setpgid(0, getpgid(relay_));
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const Started started = start(job, [&](pid_t pid) {
    // What came before the job existed has not reached it, and is for the relay to pass on.
    while (nextSignal(signals_, relay_)) continue;
    tell(channel_, {Message::kStarted, pid});
  });
  if (started.pid < 0) _exit(1);  // the relay becomes the job, which takes no new process
  job_ = started.pid;
  release(job.descriptors);
  return started.error;
}

void Watcher::tellSignals() const {
  while (const auto info = nextSignal(signals_, relay_)) {
    tell(channel_, {Message::kWitnessed, static_cast<int>(info->ssi_signo)});
  }
}

// The shell looks at the relay, which must therefore stop and continue with the job.
void Watcher::tellChange(const siginfo_t& change) const {
  if (getppid() != relay_) return;
  const Message message = messageOf(change);
  tell(channel_, message);
  if (message.kind != Message::kStopped) kill(relay_, SIGCONT);
}

int Watcher::follow() {
  for (;; waitForInput(channel_, signals_, -1)) {
    tellSignals();
    // An end is told before it is reaped, so that the status is not lost if this process is killed in between.
    while (auto change = nextChange(0, WNOWAIT)) {
      const pid_t child = change->si_pid;
      const Message message = messageOf(*change);
      const bool jobEnded = child == job_ && message.kind == Message::kEnded;
      if (jobEnded) tellChange(*change);
      // Reaping adds the child's CPU time to this process's RUSAGE_CHILDREN, which the sampler reads.
      change = nextChange(child);
      if (jobEnded) return message.value;
      if (child != job_ || !change) continue;
      tellChange(*change);
      if (messageOf(*change).kind == Message::kEnded) return messageOf(*change).value;
    }
    while (const auto message = nextMessage(channel_)) {
      if (message->kind == Message::kCatchUp) {
        tellSignals();
        tell(channel_, *message);
        continue;
      }
      if (job_ <= 0) return 0;
      // Only SIGKILL ends the relay early, and it was meant for the job.
      kill(job_, SIGKILL);
      channel_ = -1;
    }
  }
}

}  // namespace tensorglass
