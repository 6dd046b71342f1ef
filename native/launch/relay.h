// The process that the user started. It stands in for the job: it passes signals on, stops with it, and exits as it
// did.
//
//   relay ── watcher ── job      all in the caller's process group
//
// The job cannot take the relay's place, because the command would then return before its report was written. So
// signals are passed on, but only those that the job did not get itself. No field of a signal tells whether it went to
// one process or to many; the watcher does, since it is sent whatever goes to the group, the tree or the cgroup.
// Being apart from the watcher, the relay also returns the job's status when a driver or the report crashes that one.
#pragma once

#include "launch/channel.h"
#include "launch/inheritance.h"

namespace tensorglass {

class Relay {
 public:
  // Takes over this process's signals.
  Relay();

  // The descriptor that the watcher must inherit, and be told of.
  int watchersChannel() const { return watchersChannel_; }

  // Exits as the job did. Returns only where no job was started, with the watcher's wait status. The signals that came
  // in the meantime are then pending.
  int run(const Program& watcher, const Program& job);

 private:
  struct Arrival {
    int number;
    double seconds;
    bool queued = false;  // by sigqueue, with a value
    uint64_t value = 0;
  };

  void openChannel();
  void readSignals();
  void readMessages();
  void readChildren();
  void handle(const Message& message);
  void replaceWatcher();
  void dropWitnessed();
  void askWatcherWhenDue();
  void passOnDue();
  void stopWithJob();
  int waitMilliseconds() const;

  const int signals_;
  int channel_ = -1, watchersChannel_ = -1;
  const Program* program_ = nullptr;
  pid_t watcher_ = 0, job_ = 0;
  int watcherStatus_ = -1, jobStatus_ = -1;  // -1 while it runs
  bool watcherStopped_ = false;
  int stopSignal_ = 0;        // that stopped the job, until this process has stopped too
  double askedSeconds_ = 0;   // when the unanswered kCatchUp was sent, or 0
  double giveUpSeconds_ = 0;  // when the report is abandoned, or 0
  std::vector<Arrival> held_, witnessed_;
};

}  // namespace tensorglass
