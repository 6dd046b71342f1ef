#include "sampler/level_history.h"

namespace tensorglass {
namespace {

// Longer than any span waits for its samples, and than the counter waits for its check.
constexpr double kWholeSeconds = 8;

}  // namespace

LevelHistory::Steps::const_iterator LevelHistory::firstEndingAfter(double time) const {
  return std::partition_point(steps_.begin(), steps_.end(), [&](const Step& step) { return step.to <= time; });
}

void LevelHistory::append(Step step) {
  if (step.to <= step.from) return;
  const GaugeMark before = at(step.from);
  step.integral = before.integral;
  step.covered = before.covered;
  steps_.push_back(step);
}

void LevelHistory::cutAt(double time) {
  while (!steps_.empty() && steps_.back().from >= time) steps_.pop_back();
  if (!steps_.empty()) steps_.back().to = std::min(steps_.back().to, time);
}

void LevelHistory::expire(double time) {
  cutAt(time);
  settledUntil_ = INFINITY;
}

void LevelHistory::addPolled(double from, double to, double value, double blurSeconds) {
  from = std::max(from, meansUntil_);
  cutAt(from);
  append({from, to, value, blurSeconds, true, {value, value}, 0, 0});
}

void LevelHistory::addMean(double from, double to, double value, double blurSeconds) {
  from = std::max(from, meansUntil_);
  if (to <= from) return;
  meansUntil_ = to;
  Steps later(firstEndingAfter(to), steps_.cend());
  cutAt(from);
  append({from, to, value, blurSeconds, false, {value, value}, 0, 0});
  for (Step& step : later) {
    step.from = std::max(step.from, to);
    append(step);
  }
}

GaugeMark LevelHistory::at(double time) const {
  const auto next = std::partition_point(steps_.begin(), steps_.end(), [&](const Step& s) { return s.from <= time; });
  if (next == steps_.begin()) return {};
  const Step& step = *(next - 1);
  const double seconds = std::min(time, step.to) - step.from;
  return {step.integral + step.value * seconds, step.covered + seconds, time < step.to ? step.value : NAN};
}

LevelHistory::Span LevelHistory::over(double from, double to) const {
  const GaugeMark first = at(from), last = at(to);
  Span span{last.integral - first.integral, last.covered - first.covered, {}};

  Range nearEdges;
  for (const double edge : {from, to}) {
    auto step = firstEndingAfter(edge);
    if (step == steps_.end() || step->from > edge) continue;
    const double blur = step->blurSeconds;
    span.blurSeconds = std::max(span.blurSeconds, blur);
    for (step = firstEndingAfter(edge - blur); step != steps_.end() && step->from <= std::min(edge + blur, to); ++step)
      nearEdges.add(step->value);
  }
  span.doubt = nearEdges.empty() ? 0 : (nearEdges.max - nearEdges.min) * span.blurSeconds / 2;

  for (auto step = firstEndingAfter(from); step != steps_.end() && (step->isPolled ? step->from : step->to) <= to;
       ++step) {
    // A sample that is still falling just after the start is the tail of the section before.
    const bool hasRisen = !step->isPolled && step != steps_.begin() && step->value >= (step - 1)->value;
    if (step->from < from + (hasRisen ? 0 : step->blurSeconds)) continue;
    span.own.add(step->range.min);
    span.own.add(step->range.max);
  }
  return span;
}

void LevelHistory::keepFor(const std::vector<double>& starts) {
  const double wholeFrom = steps_.back().from - kWholeSeconds;
  const auto isNeeded = [&](const Step& step) {
    const auto start = std::lower_bound(starts.begin(), starts.end(), step.from - step.blurSeconds);
    return step.to > wholeFrom || (start != starts.end() && *start <= step.to + step.blurSeconds);
  };
  Steps kept;
  bool isLastMerged = false;
  for (const Step& step : steps_) {
    const bool merges = !isNeeded(step);
    if (merges && isLastMerged) {
      // No span has an edge in it, and the next step has the totals, so only its range will be asked for.
      kept.back().to = step.to;
      kept.back().range.add(step.range.min);
      kept.back().range.add(step.range.max);
    } else {
      kept.push_back(step);
    }
    isLastMerged = merges;
  }
  steps_ = std::move(kept);
  prunedSize_ = steps_.size();
}

}  // namespace tensorglass
