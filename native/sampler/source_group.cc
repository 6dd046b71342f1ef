#include "sampler/source_group.h"

#include <utility>

namespace tensorglass {
namespace {

// A reading stands for three periods, and at least this long, before it counts as a gap. The host's sources cannot
// fall silent, but with very many descendants they are read rarely.
constexpr double kMinGpuLifeSeconds = 0.35;
constexpr double kMinHostLifeSeconds = 11;

constexpr double kEarlySeconds = 0.01;
constexpr double kMaxStretchedSeconds = 10;
constexpr double kMaxBackOffSeconds = 2;
constexpr int kMaxCountedFailures = 16;
constexpr int kReadsBeforeMoving = 5;
constexpr double kMaxFastShareOfInterval = 0.25;

}  // namespace

SourceGroup::SourceGroup(SharedState& state, std::optional<size_t> gpu, Sources sources, double intervalSeconds)
    : isHost_(!gpu), intervalSeconds_(intervalSeconds), sources_(std::move(sources)), readings_(state, gpu) {
  for (const auto& source : sources_.scheduled) tasks_.emplace_back(*source);
}

double SourceGroup::periodOf(const Task& task) const {
  if (task.thread == Thread::kHost) return 0;
  const double stretched = task.thread == Thread::kSlow ? task.costSeconds * task.schedule.periodPerCost : 0;
  return std::max({task.schedule.ignoresInterval ? 0 : intervalSeconds_, task.schedule.minPeriodSeconds,
                   task.source.restSeconds(), std::min(stretched, kMaxStretchedSeconds)});
}

double SourceGroup::lifeOf(double periodSeconds) const {
  return std::max(3 * periodSeconds, isHost_ ? kMinHostLifeSeconds : kMinGpuLifeSeconds);
}

SourceGroup::Pass SourceGroup::readDue(Thread thread, double now, Demand demand) {
  // Reading a little early keeps sources on the same wake-ups.
  const double horizon =
      now + (thread == Thread::kFast ? std::min(intervalSeconds_ / 2, kEarlySeconds) : kEarlySeconds);
  Pass pass;
  bool sampled = false;
  for (Task& task : tasks_) {
    if (readings_.isClosed()) return {};
    if (task.thread != thread || task.due == INFINITY) continue;
    if (task.due <= horizon || (demand != Demand::kNone && demand == task.schedule.demand)) {
      sampled |= run(task, now) == Outcome::kRead && task.schedule.thread == Thread::kFast;
    }
    pass.nextDue = std::min(pass.nextDue, task.due);
    if (task.misplaced < kReadsBeforeMoving) continue;
    task.misplaced = 0;
    pass.movedToSlow |= thread == Thread::kFast;
    task.thread = thread == Thread::kFast ? Thread::kSlow : Thread::kFast;
  }
  if (sampled && !isHost_) readings_.countSample();
  return pass;
}

Outcome::Kind SourceGroup::run(Task& task, double now) {
  const double before = isHost_ ? now : monotonicSeconds();
  const Outcome outcome = task.source.read(readings_, lifeOf(periodOf(task)));
  if (outcome.kind == Outcome::kLost) readings_.lose(outcome.fault);

  if (!isHost_) {
    const double cost = monotonicSeconds() - before;
    // Quick to fall and slow to rise, so that one preempted call stretches nothing.
    task.costSeconds = std::min(cost, 4 * task.costSeconds + 1e-3);
    const bool belongsOnSlow = cost > kMaxFastShareOfInterval * intervalSeconds_;
    const bool mayMove = task.schedule.thread == Thread::kFast;
    task.misplaced = mayMove && belongsOnSlow != (task.thread == Thread::kSlow) ? task.misplaced + 1 : 0;
  }

  task.hasAnswered |= outcome.kind == Outcome::kRead;
  const bool failed = outcome.kind == Outcome::kFailed || outcome.kind == Outcome::kRefused;
  task.failures = failed ? std::min(task.failures + 1, kMaxCountedFailures) : 0;
  const double period = periodOf(task);
  const double backOff = task.failures > 1 ? std::min(std::ldexp(period, task.failures - 1), kMaxBackOffSeconds) : 0;
  if (outcome.kind == Outcome::kRefused && !task.hasAnswered) ++task.refusals;
  task.due = task.refusals >= task.schedule.maxRefusals ? INFINITY : now + std::max(period, backOff);
  return outcome.kind;
}

bool SourceGroup::hasRestingSource() const {
  return std::any_of(tasks_.begin(), tasks_.end(), [](const Task& task) { return task.source.restSeconds() > 0; });
}

void SourceGroup::readHostNow() {
  for (Task& task : tasks_) {
    if (task.schedule.thread == Thread::kFast) task.source.read(readings_, lifeOf(intervalSeconds_));
  }
}

void SourceGroup::takePeaks(std::vector<Peak>& out) {
  if (readings_.isClosed()) return;
  const size_t first = out.size();
  for (const auto& source : sources_.peaks) source->takePeaks(out);
  for (size_t index = first; index < out.size(); ++index) out[index].channel += readings_.firstChannel();
}

}  // namespace tensorglass
