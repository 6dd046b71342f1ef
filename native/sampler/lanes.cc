#include "sampler/lanes.h"

#include <sys/prctl.h>

#include <map>
#include <utility>

namespace tensorglass {
namespace {

constexpr double kRowSeconds = 0.2;
constexpr double kCpuPeriodSeconds = 0.05;
// Reading /proc costs more than all of a tick's driver calls. An interval below the default asks for every tick.
constexpr double kResidentPeriodSeconds = 0.02;
constexpr double kDefaultIntervalSeconds = 0.01;
constexpr double kHungSeconds = 1;
constexpr double kMaxBackOffSeconds = 2;
constexpr int kReadsBeforeChangingLane = 5;

// A call's period is at least this many times its cost. The process list takes a lock that stalls
// the job's own GPU work, so it gets the smallest share.
constexpr double kPeriodPerCost = 4;
constexpr double kPeriodPerSlowCost = 200;
constexpr double kMaxStretchedSeconds = 10;

// The next multiple of `period` after `origin`: a late wake-up skips ticks, and never bunches them.
double nextTick(double origin, double period) {
  return origin + (std::floor((monotonicSeconds() - origin) / period) + 1) * period;
}

double hostLifeSeconds(double intervalSeconds) { return std::max(3 * intervalSeconds, kMaxStretchedSeconds + 1); }

// Never destroyed, since threads may use it during exit.
struct Registry {
  std::mutex mutex;
  std::map<uint32_t, std::weak_ptr<Lanes>> running;
  std::atomic<uint32_t> lastId{0};
};

Registry& registry() {
  static auto* instance = new Registry;
  return *instance;
}

}  // namespace

Lanes::Lanes(double intervalSeconds, bool descendantsOnly)
    : id(++registry().lastId),
      books(intervalSeconds),
      host(books, descendantsOnly, hostLifeSeconds(intervalSeconds)),
      intervalSeconds_(intervalSeconds),
      descendantsOnly_(descendantsOnly) {}

bool Lanes::start() {
  books.ledger.startRows(monotonicSeconds());
  const auto self = shared_from_this();
  {
    std::lock_guard lock(registry().mutex);
    registry().running[id] = self;
  }
  return startThread("tg-sample", [self] { self->runFast(); }) && startThread("tg-host", [self] { self->runHost(); });
}

void Lanes::stop() {
  stopped_ = true;
  for (Lane* lane : {&fast_, &slow_, &host_}) lane->wake.raise();
  std::scoped_lock lock(books.mutex, registry().mutex);
  tensorBytes = nullptr;
  books.sink.reset();
  registry().running.erase(id);
}

std::shared_ptr<Lanes> Lanes::find(uint32_t id) {
  std::lock_guard lock(registry().mutex);
  const auto found = registry().running.find(id);
  return found == registry().running.end() ? nullptr : found->second.lock();
}

void Lanes::recordTo(std::shared_ptr<JournalSink> sink) {
  std::lock_guard lock(books.mutex);
  books.sink = std::move(sink);
}

void Lanes::flushJournal() {
  bookRow();
  passJournalOn();
}

void Lanes::passJournalOn() {
  std::lock_guard order(journalOrder_);
  std::unique_lock lock(books.mutex);
  const std::shared_ptr<JournalSink> sink = books.sink;
  if (!sink) return;
  Journal journal = std::exchange(books.journal, {});
  journal.time = monotonicSeconds();
  journal.open = books.ledger.openSections();
  lock.unlock();
  sink->take(journal);
}

void Lanes::attach(const Drivers& drivers, const std::vector<GpuTarget>& targets) {
  for (size_t gpu = 0; gpu < targets.size(); ++gpu) {
    gpus.emplace_back(books, drivers, gpu, targets[gpu], descendantsOnly_);
    for (const SensorPlan& plan : kSensorPlans) jobs_.emplace_back(gpu, plan);
  }
  {
    std::lock_guard lock(books.mutex);
    books.ledger.setGpuCount(targets.size());
    books.lost.resize(targets.size());
  }
  attached_ = true;
  startThread("tg-slow", [self = shared_from_this()] { self->runSlow(); });
}

void Lanes::refresh(double fastSeconds, double slowSeconds) {
  const uint32_t request = ++refreshes_;
  for (Lane* lane : {&fast_, &slow_, &host_}) lane->wake.raise();
  if (driverHung_) return;
  passed_.waitFor(fastSeconds, [&] { return fast_.refreshed == request; });
  passed_.waitFor(slowSeconds,
                  [&] { return host_.refreshed == request && (!attached_ || slow_.refreshed == request); });
}

// `pass(all)` returns when it next wants to run.
template <class Pass>
void Lanes::loop(Lane& lane, Pass pass) {
  for (;;) {
    const uint32_t seen = lane.wake.count();
    if (stopped_) return;
    const uint32_t request = refreshes_;
    const bool all = request != lane.refreshed;
    const double next = pass(all);
    if (all) {
      lane.refreshed = request;
      passed_.raise();
    }
    lane.wake.waitUntil(seen, next);
  }
}

void Lanes::runFast() {
  CallWatch watch;
  prctl(PR_SET_TIMERSLACK, 1000UL);  // nanoseconds; the default is 50 times that
  const double origin = monotonicSeconds();
  const double residentPeriod = intervalSeconds_ < kDefaultIntervalSeconds ? 0 : kResidentPeriodSeconds;
  double tick = origin, cpuDue = 0, residentDue = 0;
  loop(fast_, [&](bool all) {
    const double now = monotonicSeconds();
    if (now < tick && !all) return tick;
    lastTick_.store(now, std::memory_order_relaxed);
    if (all || now >= residentDue) {
      host.readOwnMemory();
      residentDue = now + residentPeriod - intervalSeconds_ / 2;
    }
    if (now >= cpuDue) {
      host.readOwnCpu();
      cpuDue = now + kCpuPeriodSeconds - intervalSeconds_ / 2;
    }
    {
      std::lock_guard lock(books.mutex);
      books.ledger.countTick();
      double bytes = NAN;
      if (tensorBytes) __atomic_load(tensorBytes, &bytes, __ATOMIC_RELAXED);
      if (!std::isnan(bytes)) books.ledger.plot(kTensors, now, bytes, 3 * std::max(intervalSeconds_, kRowSeconds));
    }
    runJobs(/*slow=*/false, now, all);
    return tick = nextTick(origin, intervalSeconds_);
  });
}

void Lanes::runSlow() {
  CallWatch watch;
  loop(slow_, [&](bool all) { return runJobs(/*slow=*/true, monotonicSeconds(), all); });
}

void Lanes::runHost() {
  const double origin = monotonicSeconds();
  double descendantsDue = 0, rowDue = origin + std::max(kRowSeconds, intervalSeconds_);
  loop(host_, [&](bool all) {
    const double now = monotonicSeconds();
    if (all || now >= descendantsDue) {
      const double cpuBefore = readClock(CLOCK_THREAD_CPUTIME_ID);
      host.readDescendants();
      const double cost = readClock(CLOCK_THREAD_CPUTIME_ID) - cpuBefore;
      descendantsDue = now + std::min(cost * kPeriodPerSlowCost, kMaxStretchedSeconds);
    }
    const bool fastLaneStuck = now - lastTick_ > intervalSeconds_ + kRowSeconds;
    if (all || fastLaneStuck) host.readOwnMemory();
    if (fastLaneStuck) host.readOwnCpu();
    driverHung_ = CallWatch::oldest().seconds > kHungSeconds;
    if (now + 1e-3 >= rowDue) {
      bookRow();
      rowDue = now + std::max(kRowSeconds, intervalSeconds_) - kRowSeconds / 2;
    }
    passJournalOn();
    return nextTick(origin, kRowSeconds);
  });
}

void Lanes::bookRow() {
  std::lock_guard lock(books.mutex);
  if (stopped_) return;
  const Row row = books.ledger.takeRow(monotonicSeconds());
  timeline.add(row);
  if (books.sink) books.journal.rows.push_back(row);
}

// Returns when the next of this lane's jobs is due.
double Lanes::runJobs(bool slow, double now, bool all) {
  double next = now + 3600;
  if (!attached_) return next;
  const double early = slow ? 1e-3 : intervalSeconds_ / 2;  // keeps jobs on the same wake-ups
  bool sampled = false;
  for (size_t index = 0; index < jobs_.size() && !stopped_; ++index) {
    Job& job = jobs_[index];
    if (job.slow == slow) {
      if (job.due != INFINITY && (all || job.due <= now + early)) sampled |= run(job, now) && !job.plan.slow;
      next = std::min(next, job.due);
      if (job.misplaced == kReadsBeforeChangingLane) {
        job.misplaced = 0;
        job.slow = !slow;
        slow_.wake.raise();
      }
    }
    const bool lastOfGpu = (index + 1) % std::size(kSensorPlans) == 0;
    if (lastOfGpu && std::exchange(sampled, false)) {
      std::lock_guard lock(books.mutex);
      if (!books.lost[job.gpu]) books.ledger.countSample(job.gpu);
    }
  }
  return next;
}

bool Lanes::run(Job& job, double now) {
  const auto period = [&] {
    const double perCost = job.plan.sensor == Sensor::kProcesses ? kPeriodPerSlowCost : kPeriodPerCost;
    const double stretched = job.slow ? std::min(job.costSeconds * perCost, kMaxStretchedSeconds) : 0;
    return std::max({intervalSeconds_, job.plan.minPeriodSeconds, stretched});
  };
  const double before = monotonicSeconds();
  const Outcome outcome = gpus[job.gpu].read(job.plan.sensor, period());
  const double cost = monotonicSeconds() - before;

  // Quick to fall and slow to rise, so that one preempted call stretches nothing.
  job.costSeconds = std::min(cost, 4 * job.costSeconds + 1e-3);
  const bool costly = cost > intervalSeconds_ / kPeriodPerCost;
  job.misplaced = !job.plan.slow && costly != job.slow ? job.misplaced + 1 : 0;

  job.failures = outcome == Outcome::kFailed ? std::min(job.failures + 1, 16) : 0;
  const double backOff = job.failures > 1 ? std::min(std::ldexp(period(), job.failures - 1), kMaxBackOffSeconds) : 0;
  job.due = outcome == Outcome::kRetired ? INFINITY : now + std::max(period(), backOff);
  return outcome == Outcome::kRead;
}

}  // namespace tensorglass
