// A card's energy as one continuous, rising function of time. Every section edge reads that same function, so
// consecutive sections add up. Power readings give its shape, and the card's counter, read once a second, corrects it.
#pragma once

#include <deque>

#include "sampler/extremes.h"
#include "sampler/gauge.h"
#include "sampler/layout.h"
#include "sources/source.h"

namespace tensorglass {

// Running totals at an edge, but for the last two.
struct EnergyMark {
  double joules = 0;
  double covered = 0;    // seconds with a rate
  double counted = 0;    // seconds in which the counter was being read
  double disputed = 0;   // seconds in which counter and power disagreed
  double checks = 0;     // readings of the counter that bore the function out, or corrected it
  double corrected = 0;  // joules by which they did
  double doubt = 0;      // joules by which `joules` may be off at this edge
  double watts = NAN;
};

// The grade of the energy between two marks, in a span that is long enough to be measured.
Grade gradeEnergy(const EnergyMark& first, const EnergyMark& last);
// Counter and power disagree by more than a tenth between the two marks.
bool isDisputed(const EnergyMark& first, const EnergyMark& last);

class EnergyMeter {
 public:
  // `watts` was the mean from `from` to `to`; pass the same time twice for a polled reading.
  void addPower(double from, double to, double watts, double lifeSeconds);
  // The reading may be another process's, and so a little older than `now`.
  void addCounter(const CounterReading& reading, double now, double lifeSeconds);
  void expire(double time) { power_.expire(time); }

  // For a section edge. Later marks build on it.
  EnergyMark mark(double time);

 private:
  // A reading of the counter, with the integral of power at that time.
  struct Check {
    CounterReading counter;
    GaugeMark power;
    double swingWatts;  // of power, since the check before
  };

  static bool agree(const Check& first, const Check& last);
  void compare(const Check& check);
  void followCounter(const Check& check, double now, double lifeSeconds);
  void correct(const Check& check);
  void restart(const Check& check);
  Range offsetsAt(const Check& check) const;
  void noteRate(double watts);

  Gauge power_, counterAlive_;
  int powerReadings_ = 0;  // since the last check
  Range sinceCheck_, sinceMark_;
  double checkedAt_ = 0;

  std::deque<Check> history_;  // the latest checks, which agree with one another
  Range offsets_;              // what the counter can be showing beyond the corrected integral
  double disputedSince_ = NAN, disputedSeconds_ = 0;
  bool disputeIsConfirmed_ = false;

  EnergyMark last_;
};

}  // namespace tensorglass
