#include "sampler/energy_meter.h"

#include "driver/nvml_gateway.h"

namespace tensorglass {
namespace {

// Steps closer than this are merged: the time of a step is known only to one poll.
constexpr double kMinStepSeconds = 0.045;

// A correction is spread over the following edges, so that no short section is handed a rate that
// the card was nowhere near.
constexpr double kMinRateShare = 0.5;
constexpr double kMaxRateShare = 1.25;

}  // namespace

void EnergyMeter::noteRate(double watts) {
  minWatts_ = std::min(minWatts_, watts);
  maxWatts_ = std::max(maxWatts_, watts);
}

void EnergyMeter::onCounter(double time, double joules, double lifeSeconds) {
  if (std::isnan(counter_)) counter_ = joules;  // of unknown age, so not a step
  const double seconds = time - stepTime_;
  if (joules == counter_ || seconds < kMinStepSeconds) return;

  // NaN at the first step. Negative or huge where the counter was reset or misread.
  const double watts = (joules - counter_) / seconds;
  const bool believed = watts > 0 && watts <= kMaxPlausibleWatts;
  if (believed) {
    flow_.cover(stepTime_, time, watts, lifeSeconds);
    flow_.anchor(time, stepIntegral_ + joules - counter_);
    noteRate(watts);
    counted_ += seconds;
  }
  countingUntil_ = believed ? time + lifeSeconds : 0;
  counter_ = joules;
  stepTime_ = time;
  stepIntegral_ = flow_.at(time).integral;
}

void EnergyMeter::onPower(double from, double time, double watts, double lifeSeconds) {
  if (counting(time)) return;
  flow_.cover(from, time, watts, lifeSeconds);
  noteRate(watts);
}

EnergyMark EnergyMeter::mark(double time) {
  const GaugeMark flow = flow_.at(time);
  double owed = flow.integral - writtenOff_.integral - last_.joules;
  double seconds = flow.covered - writtenOff_.covered - last_.covered;

  // After a silence the counter accounts for time that earlier sections have closed over.
  // It is not this section's, so it stays a gap.
  const double overdue = seconds - (time - lastTime_);
  if (overdue > 1e-6) {
    writtenOff_.covered += overdue;
    writtenOff_.integral += owed * overdue / seconds;
    owed -= owed * overdue / seconds;
    seconds -= overdue;
  }

  double paid = 0;
  if (seconds > 0) {
    paid =
        std::clamp(owed, kMinRateShare * std::min(minWatts_, maxWatts_) * seconds, kMaxRateShare * maxWatts_ * seconds);
    last_.covered += seconds;
  }
  last_.joules += paid;
  last_.unsettled = std::abs(owed - paid);
  last_.uncounted = flow.covered - counted_ - (counting(time) ? time - stepTime_ : 0);
  last_.watts = flow.value;
  lastTime_ = time;
  if (!std::isnan(flow.value)) minWatts_ = maxWatts_ = flow.value;
  return last_;
}

}  // namespace tensorglass
