// The watcher's side of a launch: it is the job's parent, adopts its orphans, and witnesses signals. See relay.h.
#pragma once

#include <signal.h>

#include "launch/inheritance.h"

namespace tensorglass {

class Watcher {
 public:
  Watcher(int channel, int signals, pid_t relay) : channel_(channel), signals_(signals), relay_(relay) {}

  // Returns the errno that kept the job from running, or 0.
  int startJob(const Program& job);

  // Returns the job's wait status once it has ended. With no job, it only witnesses, until the relay has gone.
  int follow();

 private:
  void tellSignals() const;
  void tellChange(const siginfo_t& change) const;

  int channel_;
  const int signals_;
  const pid_t relay_;
  pid_t job_ = 0;
};

}  // namespace tensorglass
