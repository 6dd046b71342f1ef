// The sources of the host or of one GPU: when each is due, on which thread, and what follows a failure.
#pragma once

#include <deque>

#include "sampler/scope_readings.h"
#include "sources/sources.h"

namespace tensorglass {

class SourceGroup {
 public:
  SourceGroup(SharedState& state, std::optional<size_t> gpu, Sources sources, double intervalSeconds);

  struct Pass {
    double nextDue = INFINITY;
    bool movedToSlow = false;
  };

  // Reads the sources of `thread` that are due, and those that answer to `demand`.
  Pass readDue(Thread thread, double now, Demand demand);
  bool hasRestingSource() const;
  // Reads the host's sources of the fast thread, on any thread.
  void readHostNow();
  // For the JS thread. Channels come back as positions among all.
  void takePeaks(std::vector<Peak>& out);

  ScopeReadings& readings() { return readings_; }

 private:
  // Owned by the thread that `thread` names; handing it over is the owner's last touch.
  struct Task {
    explicit Task(Source& each) : source(each), schedule(each.schedule()), thread(schedule.thread) {}

    Source& source;
    const Schedule schedule;
    std::atomic<Thread> thread;
    double due = 0;
    double costSeconds = 0;
    int failures = 0;   // in a row
    int refusals = 0;   // before its first answer
    int misplaced = 0;  // reads in a row whose cost belongs on the other thread
    bool hasAnswered = false;
  };

  Outcome::Kind run(Task& task, double now);
  double periodOf(const Task& task) const;
  double lifeOf(double periodSeconds) const;

  const bool isHost_;
  const double intervalSeconds_;
  const Sources sources_;
  ScopeReadings readings_;
  std::deque<Task> tasks_;
};

}  // namespace tensorglass
