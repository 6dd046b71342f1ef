// One sampled quantity as a running integral over time.
#pragma once

#include <algorithm>
#include <cmath>

namespace tensorglass {

// Subtract two of these for a time-weighted mean.
struct GaugeMark {
  double integral = 0;
  double covered = 0;  // seconds for which there was a value
  double value = NAN;
};

class Gauge {
 public:
  // `value` holds from `time` on, for at most `lifeSeconds`: a sensor that falls silent leaves a gap.
  void addSample(double time, double value, double lifeSeconds) {
    advance(time);
    value_ = value;
    expiry_ = time + lifeSeconds;
    retroactive_ = false;
  }

  // `value` was the mean from `from` to `to`, and stands in for what follows until the next one.
  void addMean(double from, double to, double value, double lifeSeconds) {
    advance(from);
    value_ = value;
    expiry_ = to + lifeSeconds;
    retroactive_ = true;
    advance(to);
  }

  void expire(double time) { expiry_ = std::min(expiry_, time); }

  GaugeMark at(double time) const {
    const double span = std::min(time, expiry_) - time_;
    const double value = time <= expiry_ ? value_ : NAN;
    if (span <= 0) return {integral_, covered_, value};
    return {integral_ + value_ * span, covered_ + span, value};
  }

  bool retroactive() const { return retroactive_; }

 private:
  void advance(double time) {
    if (time <= time_) return;
    const GaugeMark mark = at(time);
    integral_ = mark.integral;
    covered_ = mark.covered;
    time_ = time;
  }

  double time_ = 0, expiry_ = 0;
  double value_ = NAN, integral_ = 0, covered_ = 0;
  bool retroactive_ = false;
};

}  // namespace tensorglass
