// One card's power and utilization over time, and the figures of any span of it. Energy is the integral of power, so
// consecutive sections add up. The card's counter only checks it.
#pragma once

#include <deque>

#include "sampler/layout.h"
#include "sampler/level_history.h"
#include "sources/source.h"

namespace tensorglass {

constexpr bool hasHistory(size_t gpuChannel) { return gpuChannel == kPower || gpuChannel == kUtilization; }

class CardHistory {
 public:
  // As Readings has them, for the channels that have a history.
  void addSample(size_t channel, double time, double value, double lifeSeconds);
  void addBuffered(size_t channel, const BufferedMeans& means, double lifeSeconds);
  void addCounter(const CounterReading& reading, double lifeSeconds);
  void expire(size_t channel, double time) { levelOf(channel).expire(time); }

  double settledUntil() const { return std::min(power_.settledUntil(), utilization_.settledUntil()); }
  double valueAt(size_t channel, double time) const { return levelOf(channel).at(time).value; }
  // NaN where there was no reading.
  double meanOver(size_t channel, double from, double to) const;
  double joulesAt(double time) const { return power_.at(time).integral; }
  // Never falls from one call to the next. NaN until there is a reading.
  double settledJoules(double now);

  // Fills this card's figures of those channels. A polled mean needs `minPolledSeconds` to count as measured.
  void measure(double from, double to, double minPolledSeconds, Figure* figures) const;

  bool needsPruning() const { return power_.needsPruning() || utilization_.needsPruning() || disputes_.needsPruning(); }
  void keepFor(const std::vector<double>& starts);

 private:
  // A reading of the counter, with what power had added up to by then.
  struct Check {
    CounterReading counter;
    GaugeMark power;
    LevelHistory::Span edge;
  };

  LevelHistory& levelOf(size_t channel) { return channel == kPower ? power_ : utilization_; }
  const LevelHistory& levelOf(size_t channel) const { return channel == kPower ? power_ : utilization_; }
  void checkCounter();
  static bool disagree(const Check& first, const Check& last);
  void measurePower(double from, double to, Figure* figures) const;
  void measureUtilization(double from, double to, double minPolledSeconds, Figure* figures) const;

  LevelHistory power_, utilization_;
  LevelHistory disputes_;  // 1 while the counter disagrees with power, and 0 while it agrees
  std::deque<CounterReading> unchecked_;
  std::deque<Check> checks_;  // the latest
  double counterLifeSeconds_ = 0;
  int powerReadings_ = 0;  // since the last check
  double givenJoules_ = NAN;
};

}  // namespace tensorglass
