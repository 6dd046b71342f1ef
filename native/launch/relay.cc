#include "launch/relay.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <system_error>

#include "launch/signals.h"
#include "launch/watcher.h"

namespace tensorglass {
namespace {

// A sender that goes from process to process has this long to get from the relay to the watcher,
constexpr double kHoldSeconds = 0.1;
// and this long if it goes the other way.
constexpr double kWitnessSeconds = 1;
// How long a report may still take once the user has asked the command to end.
constexpr double kReportGraceSeconds = 5;

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

bool stops(int number) { return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU; }

bool asksToEnd(int number, const Program& job) {
  const bool unheard = ((job.ignoredSignals | job.blockedSignals) >> (number - 1)) & 1;
  return !unheard && (number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT);
}

template <class Item, class Test>
void eraseIf(std::vector<Item>& items, Test test) {
  items.erase(std::remove_if(items.begin(), items.end(), test), items.end());
}

}  // namespace

Relay::Relay() : signals_(takeOverSignals()) {
  openChannel();
  prctl(PR_SET_CHILD_SUBREAPER, 1);   // to adopt the job if the watcher dies
  prctl(PR_SET_NAME, "tensorglass");  // `pkill node` must not reach the job a second time through this process
}

void Relay::openChannel() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
    throw std::system_error(errno, std::generic_category(), "socketpair");
  }
  channel_ = ends[0];
  watchersChannel_ = ends[1];
}

void Relay::readSignals() {
  while (const auto info = nextSignal(signals_, watcher_)) {
    const auto number = static_cast<int>(info->ssi_signo);
    if (asksToEnd(number, *program_)) {
      if (!job_ && watcherStatus_ < 0) giveUpSeconds_ = now();
      if (jobStatus_ >= 0 && !giveUpSeconds_) giveUpSeconds_ = now() + kReportGraceSeconds;
    }
    // As in the kernel, a stop and a continue cancel each other while they wait.
    if (number == SIGCONT) eraseIf(held_, [](const Arrival& each) { return stops(each.number); });
    if (stops(number)) eraseIf(held_, [](const Arrival& each) { return each.number == SIGCONT; });
    if (number == SIGCONT) stopSignal_ = 0;
    held_.push_back({number, now(), info->ssi_code == SI_QUEUE, info->ssi_ptr});
  }
}

void Relay::handle(const Message& message) {
  switch (message.kind) {
    case Message::kStarted:
      job_ = message.value;
      giveUpSeconds_ = 0;
      release(program_->descriptors);
      break;
    case Message::kStopped: stopSignal_ = message.value; break;
    case Message::kContinued: stopSignal_ = 0; break;
    case Message::kEnded: jobStatus_ = message.value; break;
    case Message::kWitnessed: {
      const double oldest = (held_.empty() ? now() : held_.front().seconds) - kWitnessSeconds;
      eraseIf(witnessed_, [&](const Arrival& each) { return each.seconds < oldest; });
      witnessed_.push_back({message.value, now()});
      break;
    }
    case Message::kCatchUp: passOnDue(); break;
    case Message::kClosed:
      close(channel_);
      channel_ = -1;
      askedSeconds_ = 0;
      break;
  }
}

void Relay::readMessages() {
  while (const auto message = nextMessage(channel_)) handle(*message);
}

void Relay::readChildren() {
  while (const auto change = nextChange()) {
    readMessages();  // what a child said comes before its end
    const Message message = messageOf(*change);
    if (change->si_pid == job_) handle(message);
    if (change->si_pid != watcher_) continue;
    watcherStopped_ = message.kind == Message::kStopped;
    if (message.kind != Message::kEnded || watcherStatus_ >= 0) continue;
    watcherStatus_ = message.value;
    if (job_ && jobStatus_ < 0) replaceWatcher();
  }
}

// The job goes on, as this process's child now. A copy of this process takes over as the witness.
void Relay::replaceWatcher() {
  constexpr char kNotice[] = "tensorglass: the watcher has died, so the recording ends here. The job goes on.\n";
  [[maybe_unused]] const auto written = write(STDERR_FILENO, kNotice, sizeof kNotice - 1);
  handle({Message::kClosed});
  try {
    openChannel();
  } catch (const std::system_error&) {
    return;  // every signal is passed on from now
  }
  const pid_t relay = getpid();
  const pid_t witness = fork();
  if (witness == 0) {
    close(channel_);
    close(STDERR_FILENO);
    _exit(Watcher(watchersChannel_, signals_, relay).follow());
  }
  if (witness > 0) watcher_ = witness;
  close(watchersChannel_);
}

// A real-time signal is queued, so each is matched with one of the watcher's. The others merge, as they may anywhere.
void Relay::dropWitnessed() {
  for (size_t i = 0; i < held_.size();) {
    const Arrival arrival = held_[i];
    const auto isSame = [&](const Arrival& each) { return each.number == arrival.number; };
    const auto twin = std::find_if(witnessed_.begin(), witnessed_.end(), [&](const Arrival& each) {
      return isSame(each) && each.seconds > arrival.seconds - kWitnessSeconds;
    });
    if (twin == witnessed_.end()) {
      ++i;
    } else if (arrival.number >= SIGRTMIN) {
      witnessed_.erase(twin);
      held_.erase(held_.begin() + static_cast<ptrdiff_t>(i));
    } else {
      eraseIf(witnessed_, isSame);
      eraseIf(held_, isSame);
    }
  }
}

// The watcher has told all that it got until it was asked, however busy the machine is.
void Relay::passOnDue() {
  const double dueBefore = askedSeconds_ - kHoldSeconds;
  askedSeconds_ = 0;
  if (jobStatus_ >= 0) return;
  readSignals();
  // A job that has left the group has not got what the watcher got.
  if (getpgid(job_) == getpgrp()) dropWitnessed();
  const auto isDue = [&](const Arrival& each) { return each.seconds <= dueBefore; };
  for (const Arrival& arrival : held_) {
    if (!isDue(arrival)) break;
    if (arrival.number == SIGCONT) stopSignal_ = 0;
    sigval value;
    value.sival_ptr = reinterpret_cast<void*>(arrival.value);  // NOLINT(performance-no-int-to-ptr): only carried
    arrival.queued ? sigqueue(job_, arrival.number, value) : kill(job_, arrival.number);
  }
  eraseIf(held_, isDue);
}

// The stop is pending before the last look at the job, so that a SIGCONT at any later moment cancels it.
// SIGSTOP cannot be kept pending.
void Relay::stopWithJob() {
  const int number = stopSignal_;
  if (number != SIGSTOP) raise(number);
  readMessages();
  if (stopSignal_ && jobStatus_ < 0) {
    if (number == SIGSTOP) raise(number);
    deliverPending(number);
  }
  stopSignal_ = 0;
}

int Relay::waitMilliseconds() const {
  const bool holds = job_ && !held_.empty();
  if (!holds && !giveUpSeconds_) return -1;
  const double until = giveUpSeconds_ ? giveUpSeconds_ : (askedSeconds_ ? now() : held_.front().seconds) + kHoldSeconds;
  return static_cast<int>(std::ceil(std::max(0.0, until - now()) * 1000));
}

void Relay::askWatcherWhenDue() {
  // SIGSTOP to the group stops the watcher too, and SIGCONT may then come to this process alone.
  if (watcherStopped_) kill(watcher_, SIGCONT);
  if (jobStatus_ >= 0) held_.clear();
  if (job_ && !held_.empty() && !askedSeconds_ && now() >= held_.front().seconds + kHoldSeconds) {
    askedSeconds_ = now();
    channel_ < 0 ? passOnDue() : tell(channel_, {Message::kCatchUp});
  }
}

int Relay::run(const Program& watcher, const Program& job) {
  program_ = &job;
  // Node is open to signals while it starts, so the watcher stays out of the group until it starts the job. It could
  // not come back to a group that lies outside the pid namespace.
  watcher_ = start(watcher, [](pid_t pid) {
               if (getpgrp() > 0) setpgid(pid, pid);
             }).pid;
  close(watchersChannel_);
  if (watcher_ < 0) return 126 << 8;

  for (;; waitForInput(channel_, signals_, waitMilliseconds())) {
    readSignals();
    readMessages();
    readChildren();
    if (watcherStatus_ >= 0 && jobStatus_ >= 0) exitAs(jobStatus_);
    if (watcherStatus_ >= 0 && !job_) break;
    if (giveUpSeconds_ && now() >= giveUpSeconds_) {
      kill(watcher_, SIGKILL);
      giveUpSeconds_ = 0;
    }
    if (held_.empty() && stopSignal_ && jobStatus_ < 0) stopWithJob();
    if (!held_.empty()) askWatcherWhenDue();
  }
  for (const Arrival& arrival : held_) raise(arrival.number);
  return watcherStatus_;
}

}  // namespace tensorglass
