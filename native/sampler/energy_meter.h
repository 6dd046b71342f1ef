// Turns a card's energy counter, which steps about every 100 ms, into one continuous, rising
// function of time. Every section edge reads that same function, so consecutive sections add up.
#pragma once

#include "sampler/gauge.h"

namespace tensorglass {

struct EnergyMark {
  double joules = 0;
  double covered = 0;    // seconds with either source
  double uncounted = 0;  // seconds that rest on power readings, not on the counter
  double unsettled = 0;  // joules by which `joules` is known to lag or lead the counter
  double watts = NAN;
};

class EnergyMeter {
 public:
  void onCounter(double time, double joules, double lifeSeconds);
  // `watts` was the mean from `from` to `time`; pass the same time twice for a polled reading.
  void onPower(double from, double time, double watts, double lifeSeconds);
  void expire(double time) { flow_.expire(time); }

  // For a section edge. Later marks build on it.
  EnergyMark mark(double time);

 private:
  bool counting(double time) const { return time <= countingUntil_; }
  void noteRate(double watts);

  Gauge flow_;  // watts; its integral is the best guess of joules, and jumps at the counter's steps

  double counter_ = NAN;  // at the last step
  double stepTime_ = NAN, stepIntegral_ = 0;
  double countingUntil_ = 0;
  double counted_ = 0;  // seconds between steps that were believed

  EnergyMark last_;
  double lastTime_ = 0;
  GaugeMark writtenOff_;
  double minWatts_ = INFINITY, maxWatts_ = 0;  // since last_
};

}  // namespace tensorglass
