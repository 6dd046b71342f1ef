#include "sampler/energy_meter.h"

#include "driver/nvml_gateway.h"

namespace tensorglass {
namespace {

// The counter steps this often, so a reading of it is up to this old.
constexpr double kCounterStepSeconds = 0.1;
// On most cards since Ampere, power is a mean over a second, so its integral lags by half of that, and a step.
constexpr double kPowerWindowSeconds = 1;
constexpr double kPowerLagSeconds = kPowerWindowSeconds / 2 + kCounterStepSeconds;

constexpr double kMinCheckSeconds = 0.5;
constexpr double kMaxReadingAgeSeconds = 0.3;
constexpr size_t kHistoryLength = 8;

constexpr double kMaxDisagreement = 0.1;
constexpr double kMaxDoubtShare = 0.03;
constexpr double kMinCountedShare = 0.8;

// A correction is spread over the following edges, so that no short section is handed a rate that the card was nowhere
// near.
constexpr double kMinRateShare = 0.5;
constexpr double kMaxRateShare = 1.25;

double widthOf(const Range& range) { return range.empty() ? 0 : range.max - range.min; }

}  // namespace

bool isDisputed(const EnergyMark& first, const EnergyMark& last) {
  const double explained = (kPowerLagSeconds + kCounterStepSeconds) * std::fmax(first.watts, last.watts);
  const double corrected = last.corrected - first.corrected, fromPower = last.joules - first.joules - corrected;
  return last.disputed - first.disputed > kMaxDisagreement * (last.covered - first.covered) ||
         std::abs(corrected) > kMaxDisagreement * std::abs(fromPower) + explained + first.doubt + last.doubt;
}

Grade gradeEnergy(const EnergyMark& first, const EnergyMark& last) {
  if (last.counted - first.counted < kMinCountedShare * (last.covered - first.covered)) return kFromPower;
  // Only as far as the counter has corrected the function does the age of its readings matter.
  const double fromAge =
      std::fmin(std::abs(last.corrected - first.corrected), kCounterStepSeconds * (first.watts + last.watts) / 2);
  // A change at the first edge shows only after it, and the counter cannot place it more finely than a step each way.
  const double fromChange = 2 * kCounterStepSeconds * std::abs(last.watts - first.watts);
  const double doubt = first.doubt + last.doubt + fromAge + fromChange;
  const bool isSettled = doubt <= kMaxDoubtShare * (last.joules - first.joules);
  return last.checks > first.checks && isSettled ? kMeasured : kCoarse;
}

void EnergyMeter::noteRate(double watts) {
  sinceCheck_.add(watts);
  sinceMark_.add(watts);
}

void EnergyMeter::addPower(double from, double to, double watts, double lifeSeconds) {
  power_.addMean(from, to, watts, lifeSeconds);
  ++powerReadings_;
  noteRate(watts);
}

void EnergyMeter::addCounter(const CounterReading& reading, double now, double lifeSeconds) {
  counterAlive_.addSample(now, 1, lifeSeconds);
  const double age = now - reading.time;
  if (age > kMaxReadingAgeSeconds || reading.time - checkedAt_ < kMinCheckSeconds) return;

  Check check{reading, power_.at(now), widthOf(sinceCheck_)};
  if (!std::isnan(check.power.value)) {
    check.power.integral -= check.power.value * age;
    check.power.covered -= age;
  }
  const Check* previous = history_.empty() ? nullptr : &history_.back();
  const double seconds = previous ? reading.time - previous->counter.time : INFINITY;
  if (!previous || previous->counter.reader != reading.reader || reading.time - checkedAt_ > lifeSeconds) {
    restart(check);
  } else if (powerReadings_ * kPowerWindowSeconds < reading.time - checkedAt_) {
    followCounter(check, now, lifeSeconds);
  } else if (isPartial(check.power.covered - previous->power.covered, seconds)) {
    restart(check);
  } else {
    compare(check);
  }
  checkedAt_ = reading.time;
  powerReadings_ = 0;
  sinceCheck_ = {};
  sinceCheck_.add(power_.at(now).value);
}

bool EnergyMeter::agree(const Check& first, const Check& last) {
  const double counted = last.counter.joules - first.counter.joules;
  const double integrated = last.power.integral - first.power.integral;
  const double explained = kCounterStepSeconds * std::fmax(first.power.value, last.power.value) +
                           kPowerLagSeconds * std::abs(last.power.value - first.power.value) +
                           kPowerWindowSeconds / 2 * (first.swingWatts + last.swingWatts);
  return std::abs(counted - integrated) <= kMaxDisagreement * integrated + explained;
}

// One disagreement may be a change that power has yet to show, so it takes two in a row to confirm a dispute. That
// lasts until a whole history agrees again. Meanwhile the counter corrects nothing.
void EnergyMeter::compare(const Check& check) {
  const auto agrees = [&](const Check& earlier) { return agree(earlier, check); };
  if (!std::all_of(history_.begin(), history_.end(), agrees)) {
    if (std::isnan(disputedSince_)) {
      disputedSince_ = history_.back().counter.time;
      return;
    }
    disputeIsConfirmed_ = true;
    return restart(check);
  }
  history_.push_back(check);
  if (history_.size() > kHistoryLength) history_.pop_front();
  if (disputeIsConfirmed_) {
    if (history_.size() < kHistoryLength) return;
    disputeIsConfirmed_ = false;
    disputedSeconds_ += check.counter.time - disputedSince_;
    offsets_ = offsetsAt(check);
  }
  disputedSince_ = NAN;
  correct(check);
}

// Where power is read too rarely to judge the counter, or not at all.
void EnergyMeter::followCounter(const Check& check, double now, double lifeSeconds) {
  const Check& previous = history_.back();
  const double seconds = check.counter.time - previous.counter.time;
  const double joules = check.counter.joules - previous.counter.joules;
  if (joules > 0 && joules <= kMaxPlausibleWatts * seconds) {
    if (!isPartial(check.power.covered - previous.power.covered, seconds)) {
      last_.corrected += joules - (check.power.integral - previous.power.integral);
      ++last_.checks;
    }
    if (powerReadings_ == 0) power_.addSample(now, joules / seconds, lifeSeconds);
    noteRate(joules / seconds);
  }
  restart(check);
}

Range EnergyMeter::offsetsAt(const Check& check) const {
  const double least = check.counter.joules - check.power.integral - last_.corrected;
  return {least, least + kCounterStepSeconds * std::fmax(check.power.value, 0)};
}

// A reading's age is unknown, so it only bounds the counter's offset from the function. While one offset fits all
// readings, nothing is corrected, and their ages add no noise.
void EnergyMeter::correct(const Check& check) {
  const Range fresh = offsetsAt(check);
  const double gap = std::max({fresh.min - offsets_.max, offsets_.min - fresh.max, 0.0});
  const double betweenMiddles = (fresh.min + fresh.max - offsets_.min - offsets_.max) / 2;
  const double correction = std::clamp(betweenMiddles, -2 * gap, 2 * gap);
  offsets_ = {std::max(offsets_.min, fresh.min - correction), std::min(offsets_.max, fresh.max - correction)};
  last_.corrected += correction;
  ++last_.checks;
}

void EnergyMeter::restart(const Check& check) {
  if (!disputeIsConfirmed_) disputedSince_ = NAN;
  history_.assign(1, check);
  offsets_ = offsetsAt(check);
}

EnergyMark EnergyMeter::mark(double time) {
  const GaugeMark power = power_.at(time);
  const double owed = power.integral + last_.corrected - last_.joules, seconds = power.covered - last_.covered;
  double paid = 0;
  if (seconds > 0 && !sinceMark_.empty()) {
    paid = std::clamp(owed, kMinRateShare * sinceMark_.min * seconds, kMaxRateShare * sinceMark_.max * seconds);
    last_.covered = power.covered;
  }
  last_.joules += paid;
  last_.counted = counterAlive_.at(time).covered;
  last_.disputed = disputedSeconds_ + (std::isnan(disputedSince_) ? 0 : time - disputedSince_);
  last_.doubt = std::abs(owed - paid) + widthOf(sinceCheck_) * std::max(kPowerWindowSeconds, time - checkedAt_) / 2;
  last_.watts = power.value;
  if (!std::isnan(power.value)) sinceMark_ = {power.value, power.value};
  return last_;
}

}  // namespace tensorglass
