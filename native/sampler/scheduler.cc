#include "sampler/scheduler.h"

#include <sys/prctl.h>

#include <map>
#include <utility>

namespace tensorglass {
namespace {

constexpr double kRowSeconds = 0.2, kRestingTickSeconds = 0.05;
constexpr size_t kNotesPerWaking = kNoteCapacity / 4;
constexpr double kHungSeconds = 1;
// A buffer that has not been read by then has lost its oldest samples.
constexpr double kMaxHeldSeconds = 2.5;
constexpr double kBufferPatienceSeconds = 0.1, kMinBufferPeriodSeconds = 0.1;
constexpr double kLongestSleepSeconds = 3600;

// The next multiple of `period` after `origin`: a late wake-up skips ticks, and never bunches them.
double nextTick(double origin, double period) {
  return origin + (std::floor((monotonicSeconds() - origin) / period) + 1) * period;
}

Demand demandOf(bool refresh) { return refresh ? Demand::kLevels : Demand::kNone; }

struct Registry {
  std::mutex mutex;
  std::map<uint32_t, std::weak_ptr<Scheduler>> running;
  std::atomic<uint32_t> lastId{0};
};

// Never destroyed, since threads may use it during exit.
Registry& registry() {
  static auto* instance = new Registry;
  return *instance;
}

}  // namespace

Scheduler::Scheduler(double intervalSeconds, Sources hostSources)
    : id_(++registry().lastId),
      intervalSeconds_(intervalSeconds),
      state_(intervalSeconds),
      host_(state_, std::nullopt, std::move(hostSources), intervalSeconds) {}

bool Scheduler::start() {
  state_.spans.startRows(monotonicSeconds());
  const auto self = shared_from_this();
  {
    const std::lock_guard lock(registry().mutex);
    registry().running[id_] = self;
  }
  return startThread("tg-sample", [self] { self->runFast(); }) && startThread("tg-host", [self] { self->runHost(); });
}

void Scheduler::stop() {
  stopped_ = true;
  for (Worker* worker : {&fastWorker_, &slowWorker_, &hostWorker_}) worker->wake.raise();
  const auto lock = state_.lock();
  const std::lock_guard ofRegistry(registry().mutex);
  state_.sink.reset();
  registry().running.erase(id_);
  if (!gpus_) return;
  for (SourceGroup& gpu : *gpus_) gpu.readings().close();
}

std::shared_ptr<Scheduler> Scheduler::find(uint32_t id) {
  const std::lock_guard lock(registry().mutex);
  const auto found = registry().running.find(id);
  return found == registry().running.end() ? nullptr : found->second.lock();
}

void Scheduler::recordTo(std::shared_ptr<RecordSink> sink) {
  const auto lock = state_.lock();
  state_.sink = std::move(sink);
}

void Scheduler::flushRecords() {
  addRow();
  releaseHeld(/*isLast=*/true);
  passRecordsOn(/*listsOpen=*/true);
}

void Scheduler::releaseHeld(bool isLast) {
  const double now = monotonicSeconds();
  if (attached_ && !driverHung_ && (isLast || now - buffersAskedAt_ > kMinBufferPeriodSeconds)) {
    buffersAskedAt_ = now;
    const uint32_t request = ++bufferRequests_;
    slowWorker_.wake.raise();
    passed_.waitFor(kBufferPatienceSeconds, [&] { return bufferReads_ == request; });
  }
  const auto lock = state_.lock();
  state_.release(INFINITY);
}

void Scheduler::finishRecords() {
  auto lock = state_.lock();
  const std::shared_ptr<RecordSink> sink = state_.sink;
  if (!sink) return;
  lock.unlock();
  releaseHeld(/*isLast=*/true);
  passRecordsOn(/*listsOpen=*/true);
  sink->finish();
}

void Scheduler::note(const Note& note) {
  while (!state_.notes.add(note)) passRecordsOn(/*listsOpen=*/false);
  if (state_.notes.addedCount() % kNotesPerWaking == 0) fastWorker_.wake.raise();
}

void Scheduler::passRecordsOn(bool listsOpen) {
  const std::lock_guard order(recordOrder_);
  auto lock = state_.lock();
  const std::shared_ptr<RecordSink> sink = state_.sink;
  const uint64_t position = state_.notes.takenCount();
  if (!sink || (!listsOpen && position == passedPosition_ && state_.pending.releasedCount == 0)) return;
  PendingRecords records = std::exchange(state_.pending, {});
  records.time = monotonicSeconds();
  records.notePosition = passedPosition_ = position;
  records.listsOpen = listsOpen;
  records.open = state_.openSections();
  lock.unlock();
  sink->take(records);
  if (sink->failed()) hasSinkFailed_ = true;
}

std::shared_ptr<Scheduler::Gpus> Scheduler::attach(std::vector<Sources> sourcesByGpu) {
  auto gpus = std::make_shared<Gpus>();
  for (size_t gpu = 0; gpu < sourcesByGpu.size(); ++gpu) {
    gpus->emplace_back(state_, gpu, std::move(sourcesByGpu[gpu]), intervalSeconds_);
  }
  {
    const auto lock = state_.lock();
    state_.release(INFINITY);
    state_.held.forgetGpus();
    if (gpus_) {
      for (SourceGroup& gpu : *gpus_) gpu.readings().close();
    }
    gpus_ = gpus;
    latestGpus_ = gpus.get();
    state_.spans.setGpuCount(gpus->size());
    state_.timeline.forgetGpus();
    state_.lost.assign(gpus->size(), {});
    state_.publishFaultVersion();
  }
  if (!attached_.exchange(true)) startThread("tg-slow", [self = shared_from_this()] { self->runSlow(); });
  slowWorker_.wake.raise();
  return gpus;
}

void Scheduler::refresh(double fastSeconds, double slowSeconds) {
  const uint32_t request = ++refreshes_;
  for (Worker* worker : {&fastWorker_, &slowWorker_, &hostWorker_}) worker->wake.raise();
  if (driverHung_) return;
  passed_.waitFor(fastSeconds, [&] { return fastWorker_.refreshed == request; });
  passed_.waitFor(slowSeconds,
                  [&] { return hostWorker_.refreshed == request && (!attached_ || slowWorker_.refreshed == request); });
}

// `pass(refresh)` returns when it next wants to run.
template <class Pass>
void Scheduler::loop(Worker& worker, Pass pass) {
  for (;;) {
    const uint32_t seen = worker.wake.count();
    if (stopped_) return;
    const uint32_t request = refreshes_;
    const bool refresh = request != worker.refreshed;
    const double next = pass(refresh);
    if (refresh) {
      worker.refreshed = request;
      passed_.raise();
    }
    worker.wake.waitUntil(seen, next);
  }
}

// Returns when the next of the thread's sources is due.
double Scheduler::readGpus(Gpus* gpus, Thread thread, double now, Demand demand) {
  double next = now + kLongestSleepSeconds;
  if (!gpus) return next;
  for (SourceGroup& gpu : *gpus) {
    const SourceGroup::Pass pass = gpu.readDue(thread, now, demand);
    next = std::min(next, pass.nextDue);
    if (pass.movedToSlow) slowWorker_.wake.raise();
  }
  return next;
}

// Waking costs more than most reads. The default interval is as short as it is for the sake of the cards' memory.
double Scheduler::tickSeconds(const Gpus* gpus) const {
  const auto rests = [](const SourceGroup& gpu) { return gpu.hasRestingSource(); };
  const bool allRest = gpus && !gpus->empty() && std::all_of(gpus->begin(), gpus->end(), rests);
  return allRest && intervalSeconds_ >= kDefaultIntervalSeconds ? std::max(intervalSeconds_, kRestingTickSeconds)
                                                                : intervalSeconds_;
}

void Scheduler::runFast() {
  const CallWatch watch;
  // The default slack of 50 µs is too much for short intervals.
  prctl(PR_SET_TIMERSLACK, static_cast<unsigned long>(1e9 * std::min(intervalSeconds_ / 200, 50e-6)));
  double tick = origin_;
  std::shared_ptr<Gpus> gpus;
  loop(fastWorker_, [&](bool refresh) {
    const double now = monotonicSeconds();
    if (now >= tick || refresh) {
      lastTick_.store(now, std::memory_order_relaxed);
      if (gpus.get() != latestGpus_) {
        const auto lock = state_.lock();
        gpus = gpus_;
      }
      // The GPUs come first, since a sample that the launcher relays belongs before the notes that are waiting.
      readGpus(gpus.get(), Thread::kFast, now, demandOf(refresh));
      host_.readDue(Thread::kFast, now, demandOf(refresh));
      const auto lock = state_.lock();
      state_.spans.countTick();
      tick = nextTick(origin_, tickSeconds(gpus.get()));
    }
    passRecordsOn(/*listsOpen=*/false);
    return tick;
  });
}

void Scheduler::runSlow() {
  const CallWatch watch;
  loop(slowWorker_, [&](bool refresh) {
    auto lock = state_.lock();
    const std::shared_ptr<Gpus> gpus = gpus_;
    lock.unlock();
    if (const uint32_t request = bufferRequests_; request != bufferReads_) {
      readGpus(gpus.get(), Thread::kSlow, monotonicSeconds(), Demand::kBuffers);
      bufferReads_ = request;
      passed_.raise();
    }
    return readGpus(gpus.get(), Thread::kSlow, monotonicSeconds(), demandOf(refresh));
  });
}

void Scheduler::runHost() {
  const double rowSeconds = std::max(kRowSeconds, intervalSeconds_);
  double rowDue = origin_ + rowSeconds;
  loop(hostWorker_, [&](bool refresh) {
    const double now = monotonicSeconds();
    host_.readDue(Thread::kHost, now, demandOf(refresh));
    const bool fastThreadIsStuck = now - lastTick_ > intervalSeconds_ + kRowSeconds;
    if (refresh || fastThreadIsStuck) host_.readHostNow();
    driverHung_ = CallWatch::oldest().seconds > kHungSeconds;
    if (now + 1e-3 >= rowDue) {
      addRow();
      rowDue = now + rowSeconds - kRowSeconds / 2;
    }
    if (const auto lock = state_.lock()) state_.release(now - kMaxHeldSeconds);
    passRecordsOn(/*listsOpen=*/true);
    return nextTick(origin_, kRowSeconds);
  });
}

void Scheduler::addRow() {
  const auto lock = state_.lock();
  if (stopped_) return;
  state_.addRow(monotonicSeconds());
}

}  // namespace tensorglass
