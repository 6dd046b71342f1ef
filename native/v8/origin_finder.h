// Finds out where late samples came from.
//
// V8 serves no interrupt during a built-in or a native call. Where that call was a function's last act, the interrupt
// lands after the function has returned. So while such samples take a large share, V8's own profiler runs for a short
// spell, and tells which stacks lead to each landing. Call it on the isolate's thread, but for isProfiling().
#pragma once

#include <unordered_map>

#include "v8/call_tree.h"
#include "v8/running_profile.h"

namespace tensorglass {

class OriginFinder {
 public:
  // A late interrupt that was served during a spell.
  struct Landing {
    size_t request;
    double requestedAt, servedAt;
    StackId stack;
  };
  struct Origin {
    Landing landing;
    std::vector<ProfiledFrame> frames;
  };

  explicit OriginFinder(Isolate isolate) : isolate_(isolate) {}

  bool isProfiling() const { return isProfiling_; }
  // `runningSeconds` is the CPU time by which it was late.
  void add(const Landing& landing, double runningSeconds);

  bool isDueToStart(double now) const;
  bool isDueToStop(double now) const;
  // `sampled` is raised after each of V8's samples, for an interrupt to be asked for at once.
  void start(Signal& sampled);
  // `wakings` are the moments at which that was done, or found to be needless.
  std::vector<Origin> stop(const std::vector<double>& wakings);

 private:
  struct Seen {
    int landings = 0;
    bool hasOrigin = false;
  };

  const Isolate isolate_;
  std::unordered_map<StackId, Seen> seen_;
  double windowStart_ = 0, unknownSeconds_ = 0;
  double allowedAt_ = 0, pauseSeconds_ = 0, stopAt_ = 0;
  std::unique_ptr<RunningProfile> profile_;
  std::atomic<bool> isProfiling_{false};
  std::vector<Landing> landings_;
};

}  // namespace tensorglass
