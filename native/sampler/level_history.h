// A card's power or utilization over time. The driver's buffered samples come up to a second late, and each replaces
// the polled values that stood in for the time that it describes.
#pragma once

#include <vector>

#include "sampler/extremes.h"
#include "sampler/gauge.h"

namespace tensorglass {

class LevelHistory {
 public:
  // `value` holds from `from` until the next one, and at most until `to`. It may still show what happened
  // `blurSeconds` before.
  void addPolled(double from, double to, double value, double blurSeconds);
  // `value` was the mean from `from` to `to`. What is known of the time around that stays.
  void addMean(double from, double to, double value, double blurSeconds);
  void expire(double time);

  // Nothing before this time will change. Infinite for a sensor that has no buffer.
  double settledUntil() const { return settledUntil_; }
  void settleUntil(double time) { settledUntil_ = time; }

  GaugeMark at(double time) const;

  struct Span {
    double integral = 0, covered = 0;
    Range own;         // of the values that describe only time inside it
    double doubt = 0;  // by how much the integral may be off, since the value was changing near an edge
    double blurSeconds = 0;
  };
  Span over(double from, double to) const;

  bool needsPruning() const { return steps_.size() > 2 * prunedSize_ + kMinPrunedSize; }
  // Merges old steps, but keeps what over() needs for spans that began at `starts`, which rise.
  void keepFor(const std::vector<double>& starts);

 private:
  static constexpr size_t kMinPrunedSize = 512;

  struct Step {
    double from, to, value, blurSeconds;
    bool isPolled;
    Range range;               // more than one value where steps were merged
    double integral, covered;  // of all steps before it
  };
  using Steps = std::vector<Step>;

  Steps::const_iterator firstEndingAfter(double time) const;
  void append(Step step);
  void cutAt(double time);

  Steps steps_;  // in order of time, and apart
  double meansUntil_ = -INFINITY, settledUntil_ = -INFINITY;
  size_t prunedSize_ = 0;
};

}  // namespace tensorglass
