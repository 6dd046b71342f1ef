#include "sampler/card_history.h"

#include <utility>

#include "driver/nvml_gateway.h"

namespace tensorglass {
namespace {

// The counter and the polled sensors step this often.
constexpr double kStepSeconds = 0.1;
// How long a change goes on showing in a reading. On most cards since Ampere, polled power is a mean over a second.
constexpr double kPolledPowerBlurSeconds = 1 + kStepSeconds;
constexpr double kPolledUtilizationBlurSeconds = 0.2 + kStepSeconds;
// On an H100, buffered power takes two samples to fall to idle.
constexpr double kBufferedPowerBlurSeconds = 0.04;
// The newest buffered sample is at most this old.
constexpr double kUnreadSeconds = 0.05;

constexpr double kMaxDoubtShare = 0.03;
constexpr double kMinBlursInSpan = 5;
constexpr double kMaxDisagreement = 0.1;
constexpr double kMinCountedShare = 0.5;
constexpr size_t kComparedChecks = 4;

bool isSure(const LevelHistory::Span& span) { return span.doubt <= kMaxDoubtShare * span.integral; }

template <GpuFigure Name>
void set(Figure* figures, double value, Grade grade) {
  figures[Name] = std::isnan(value) ? Figure{} : Figure{roundTo<kGpuFigureSpecs[Name].decimals>(value), grade};
}

}  // namespace

void CardHistory::addSample(size_t channel, double time, double value, double lifeSeconds) {
  // A value lives for three periods, and hides what happens within one.
  const double blur = channel == kPower ? kPolledPowerBlurSeconds : kPolledUtilizationBlurSeconds;
  levelOf(channel).addPolled(time, time + lifeSeconds, value, std::max(blur, lifeSeconds / 3));
  powerReadings_ += channel == kPower;
}

void CardHistory::addBuffered(size_t channel, const BufferedMeans& means, double lifeSeconds) {
  LevelHistory& level = levelOf(channel);
  const double blur = channel == kPower ? kBufferedPowerBlurSeconds : 0;
  for (const BufferedMeans::Mean& mean : means.means) level.addMean(mean.from, mean.to, mean.value, blur);
  level.settleUntil(means.settledUntil);
  if (channel != kPower) return;
  // Until the next poll, the newest sample is a better guess than the last poll, which lags.
  if (!means.means.empty() && means.means.back().to >= means.settledUntil)
    level.addPolled(means.settledUntil, means.settledUntil + lifeSeconds, means.means.back().value, blur);
  powerReadings_ += static_cast<int>(means.means.size());
  checkCounter();
}

void CardHistory::addCounter(const CounterReading& reading, double lifeSeconds) {
  counterLifeSeconds_ = lifeSeconds;
  if (checks_.empty() && unchecked_.empty()) disputes_.addPolled(0, reading.time + lifeSeconds, 0, 0);
  unchecked_.push_back(reading);
  if (unchecked_.size() > kComparedChecks) unchecked_.pop_front();
  checkCounter();
}

bool CardHistory::disagree(const Check& first, const Check& last) {
  const double seconds = last.counter.time - first.counter.time;
  if (first.counter.reader != last.counter.reader || isPartial(last.power.covered - first.power.covered, seconds))
    return false;
  const double counted = last.counter.joules - first.counter.joules;
  const double integrated = last.power.integral - first.power.integral;
  const double fromLag = last.edge.blurSeconds / 2 * std::abs(last.power.value - first.power.value);
  const double fromAge = std::fmax(first.edge.integral, last.edge.integral);
  return std::abs(counted - integrated) >
         kMaxDisagreement * integrated + fromAge + fromLag + first.edge.doubt + last.edge.doubt;
}

void CardHistory::checkCounter() {
  for (; !unchecked_.empty() && unchecked_.front().time <= power_.settledUntil(); unchecked_.pop_front()) {
    const CounterReading& reading = unchecked_.front();
    const CounterReading& previous = checks_.empty() ? reading : checks_.back().counter;
    const double seconds = reading.time - previous.time, watts = (reading.joules - previous.joules) / seconds;
    const bool isLinked = previous.reader == reading.reader && seconds < counterLifeSeconds_;
    // Where power is read less than once a second, or not at all, the counter is the better sensor.
    if (std::exchange(powerReadings_, 0) < seconds && isLinked && watts > 0 && watts <= kMaxPlausibleWatts) {
      power_.addMean(previous.time, reading.time, watts, seconds);
      power_.addPolled(reading.time, reading.time + counterLifeSeconds_, watts, seconds);
    }
    const Check check{reading, power_.at(reading.time), power_.over(reading.time - kStepSeconds, reading.time)};
    const bool isDisputed =
        std::any_of(checks_.begin(), checks_.end(), [&](const Check& earlier) { return disagree(earlier, check); });
    disputes_.addPolled(isLinked ? previous.time : reading.time, reading.time + counterLifeSeconds_, isDisputed, 0);
    checks_.push_back(check);
    if (checks_.size() > kComparedChecks) checks_.pop_front();
  }
}

double CardHistory::meanOver(size_t channel, double from, double to) const {
  const GaugeMark first = levelOf(channel).at(from), last = levelOf(channel).at(to);
  const double covered = last.covered - first.covered;
  // A difference of running totals is too coarse for a very brief span.
  return covered > 1e-4 ? (last.integral - first.integral) / covered : last.value;
}

double CardHistory::settledJoules(double now) {
  const GaugeMark mark = power_.at(std::min(now, power_.settledUntil()));
  return givenJoules_ = std::fmax(givenJoules_, power_.at(now).covered > 0 ? mark.integral : NAN);
}

void CardHistory::measure(double from, double to, double minPolledSeconds, Figure* figures) const {
  measurePower(from, to, figures);
  measureUtilization(from, to, minPolledSeconds, figures);
}

void CardHistory::measurePower(double from, double to, Figure* figures) const {
  const LevelHistory::Span span = power_.over(from, to), disputes = disputes_.over(from, to);
  const double seconds = to - from, watts = meanOver(kPower, from, to);
  const bool isEarly = to > power_.settledUntil() + kUnreadSeconds;
  const Grade blurred = isEarly ? kEarly : span.blurSeconds > kStepSeconds ? kLagging : kCoarse;
  const Grade floor = isPartial(span.covered, seconds) ? kPartial : kMeasured;

  Grade grade = kMeasured;
  if (disputes.covered < kMinCountedShare * seconds) grade = kFromPower;
  if (!isSure(span) || seconds < std::min(kMinMeasuredSeconds, kMinBlursInSpan * span.blurSeconds)) grade = blurred;
  if (disputes.integral > kMaxDisagreement * seconds) grade = kDisputed;
  set<kEnergyJoules>(figures, std::isnan(watts) ? NAN : span.integral, std::max(grade, floor));
  set<kPowerMeanWatts>(figures, watts, std::max(grade, floor));

  const Grade ofPeak = span.own.empty() ? (blurred == kCoarse ? kHeld : blurred) : isEarly ? kEarly : kMeasured;
  set<kPowerPeakWatts>(figures, span.own.empty() ? watts : span.own.max, std::max(ofPeak, floor));
}

void CardHistory::measureUtilization(double from, double to, double minPolledSeconds, Figure* figures) const {
  LevelHistory::Span span = utilization_.over(from, to);
  const double seconds = to - from, percent = meanOver(kUtilization, from, to);
  const bool isBuffered = std::isfinite(utilization_.settledUntil());
  Grade grade = seconds < (isBuffered ? kMinMeasuredSeconds : minPolledSeconds) ? kShort : kMeasured;
  if (grade == kMeasured && to > utilization_.settledUntil() + kPolledUtilizationBlurSeconds && !isSure(span))
    grade = kEarly;
  if (isPartial(span.covered, seconds)) grade = kPartial;
  span.own.add(percent);
  set<kUtilizationMeanPercent>(figures, percent, grade);
  set<kUtilizationMinPercent>(figures, span.own.empty() ? NAN : span.own.min, grade);
  set<kUtilizationMaxPercent>(figures, span.own.empty() ? NAN : span.own.max, grade);
}

void CardHistory::keepFor(const std::vector<double>& starts) {
  for (LevelHistory* level : {&power_, &utilization_, &disputes_}) {
    if (level->needsPruning()) level->keepFor(starts);
  }
}

}  // namespace tensorglass
