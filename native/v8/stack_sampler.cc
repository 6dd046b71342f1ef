#include "v8/stack_sampler.h"

#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

namespace tensorglass {
namespace {

constexpr int kMaxDepth = 128;
// Running JavaScript serves an interrupt within 5 µs of CPU time, or 50 with cold caches. At a turn of a loop it is
// given the benefit of the doubt, since that loop is then the likeliest to have been running.
constexpr double kLateAtEntrySeconds = 10e-6, kLateInLoopSeconds = 50e-6;
// A thread that wakes from Atomics.wait needs a core first.
constexpr double kLateAsleepSeconds = 2e-3;
// Pieces grow with the run, so that a short one has a shape in time and a long one a small file.
constexpr double kMinPieceSeconds = 0.25, kMaxPieceSeconds = 4, kPieceShare = 0.15;
constexpr double kUnstretchedSeconds = 10, kMaxStretch = 4;

long countSleeps() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

}  // namespace

StackSampler::StackSampler(Options options)
    : options_(std::move(options)), origins_(options_.isolate), tree_(options_.rules) {
  pthread_getcpuclockid(pthread_self(), &cpuClock_);
}

bool StackSampler::start() {
  if (!startThread("tg-stacks", [self = shared_from_this()] { self->run(); })) return false;
  options_.isolate.addGcCallbacks(beforeCollection, afterCollection, this);
  return true;
}

void StackSampler::stop() {
  if (isStopped_) return;
  finishOrigins();
  options_.isolate.removeGcCallbacks(beforeCollection, afterCollection, this);
  const std::lock_guard lock(mutex_);
  settle(tree_.push(kEmptyStack, kEngine));
  cut();
  sinks_.clear();
  isStopped_ = true;
  wake_.raise();
}

void StackSampler::add(const std::shared_ptr<StackSink>& sink) {
  const std::lock_guard lock(mutex_);
  cut();
  sinks_.push_back(sink);
  for (const auto& [stacks, count] : knownOrigins_) sink->addOrigin(0, stacks.first, stacks.second, count);
}

void StackSampler::remove(const std::shared_ptr<StackSink>& sink) {
  finishOrigins();
  const std::lock_guard lock(mutex_);
  sink->settle(tree_.push(kEmptyStack, kEngine));
  cut();
  sinks_.erase(std::remove(sinks_.begin(), sinks_.end(), sink), sinks_.end());
}

std::string StackSampler::take(StackSink& sink) {
  finishOrigins();
  const std::lock_guard lock(mutex_);
  sink.cut(tree_, 0, 0);
  return sink.take(tree_, 0, 0);
}

std::string StackSampler::newSites(SiteId& next) {
  std::string text = "{";
  const std::lock_guard lock(mutex_);
  next = tree_.writeSitesFrom(text, next);
  return text + '}';
}

void StackSampler::beforeCollection(void* /*isolate*/, int /*type*/, int /*flags*/, void* self) {
  auto& sampler = *static_cast<StackSampler*>(self);
  sampler.collectionStart_ = monotonicSeconds();
  sampler.isCollecting_ = true;
}

void StackSampler::afterCollection(void* /*isolate*/, int /*type*/, int /*flags*/, void* self) {
  auto& sampler = *static_cast<StackSampler*>(self);
  sampler.isCollecting_ = false;
  sampler.gcSeconds_ = sampler.gcSeconds_ + (monotonicSeconds() - sampler.collectionStart_);
}

void StackSampler::interrupted(void* /*isolate*/, void* self) {
  const std::unique_ptr<std::shared_ptr<StackSampler>> held(static_cast<std::shared_ptr<StackSampler>*>(self));
  StackSampler& sampler = **held;
  if (sampler.isStopped_) return;
  try {
    sampler.takeStack();
    sampler.steerOrigins();
  } catch (const std::exception&) {
    // Out of memory. The exception must not unwind V8's frames, and no further interrupt is asked for.
    sampler.isInOwnWork_ = false;
  }
}

void StackSampler::takeStack() {
  const double now = monotonicSeconds(), cpuSeconds = readClock(cpuClock_);
  const bool hasSlept = countSleeps() > sleeps_;
  const std::lock_guard lock(mutex_);
  const double gcSeconds = gcSeconds_ - request_.gcSeconds;
  const double lateSeconds = now - request_.at - gcSeconds, ranSeconds = cpuSeconds - request_.cpuSeconds - gcSeconds;
  auto [stack, wasAtEntry] = tree_.add(currentStack(options_.isolate, kMaxDepth));
  // A thread that only waited for a core is still where it was.
  const bool isLate = ranSeconds > (wasAtEntry ? kLateAtEntrySeconds : kLateInLoopSeconds) ||
                      (hasSlept && lateSeconds > kLateAsleepSeconds);

  if (lastWokeAt() > request_.at) {
    stack = tree_.push(stack, kNativeCall);  // our own wait, as for the GPU
  } else if (isLate) {
    const bool isExplained = tree_.endsInAdapted(stack);
    stack = tree_.push(stack, kLate);
    const double runningSeconds = openSeconds_ * std::clamp(ranSeconds / lateSeconds, 0.0, 1.0);
    if (!isExplained) origins_.add({request_.number, request_.at, now, stack}, runningSeconds);
  } else if (stack == kEmptyStack) {
    stack = tree_.push(stack, kEngine);
  }
  settle(stack);
  request_.isPending = false;
  sleeps_ = countSleeps();
}

void StackSampler::steerOrigins() {
  const double now = monotonicSeconds();
  if (origins_.isDueToStop(now)) finishOrigins();
  if (!origins_.isDueToStart(now)) return;
  isInOwnWork_ = true;
  origins_.start(wake_);
  isInOwnWork_ = false;
}

void StackSampler::finishOrigins() {
  if (!origins_.isProfiling()) return;
  std::unique_lock lock(mutex_);
  const std::vector<double> wakings = std::exchange(wakings_, {});
  lock.unlock();
  isInOwnWork_ = true;
  const auto found = origins_.stop(wakings);
  isInOwnWork_ = false;
  lock.lock();
  for (const auto& [landing, frames] : found) {
    StackId origin = tree_.push(tree_.add(frames, landing.stack), kNativeCall);
    // V8's profiler misses inlined loops, and code that was optimized in mid-loop before it started, and at times
    // cannot walk the stack at all. Such a sample leaves its share unexplained, so that no other origin gets it.
    if (frames.empty() || tree_.isExtendedBy(origin, landing.stack)) origin = landing.stack;
    ++knownOrigins_[{landing.stack, origin}];
    for (const auto& sink : sinks_) sink->addOrigin(sink->placeOf(landing.request), landing.stack, origin, 1);
  }
  for (const auto& sink : sinks_) sink->forgetRequests();
}

void StackSampler::run() {
  // The ticks come at random, so that they keep step with no loop.
  std::minstd_rand random(std::lround(1e6 * startedAt_));
  std::uniform_real_distribution<double> period(0.5 * options_.periodSeconds, 1.5 * options_.periodSeconds);
  double dueAt = startedAt_ + period(random);
  for (uint32_t seen = 0;;) {
    wake_.waitUntil(seen, dueAt);
    const bool wasWoken = wake_.count() != seen;
    seen = wake_.count();
    std::unique_lock lock(mutex_);
    const bool isIdleAtTick = !isStopped_ && monotonicSeconds() >= dueAt && options_.isLoopIdle();
    const std::string busyElsewhere = isIdleAtTick ? findBusyElsewhere(lock) : "";
    if (isStopped_) return;
    const double now = monotonicSeconds();
    if (wasWoken && origins_.isProfiling()) {
      wakings_.push_back(now);
      requestInterrupt();
    }
    if (now < dueAt) continue;
    tick(now, busyElsewhere);
    dueAt = now + period(random) * stretchAt(now);
  }
}

std::string StackSampler::findBusyElsewhere(std::unique_lock<std::mutex>& lock) {
  lock.unlock();
  const std::string& found = others_.find(monotonicSeconds());
  lock.lock();
  return found;
}

// A long run has samples enough. A profiler that keeps sums of its own may be asked about any short stretch.
double StackSampler::stretchAt(double now) const {
  const bool isOnlyRecorded =
      std::all_of(sinks_.begin(), sinks_.end(), [](const auto& sink) { return sink->hasFile(); });
  return isOnlyRecorded && options_.mayStretch ? std::clamp((now - startedAt_) / kUnstretchedSeconds, 1.0, kMaxStretch)
                                               : 1;
}

void StackSampler::tick(double now, const std::string& busyElsewhere) {
  const double pieceSeconds = std::clamp(kPieceShare * (now - startedAt_), kMinPieceSeconds, kMaxPieceSeconds);
  if (now - cutAt_ >= pieceSeconds) cut();
  const double seconds = now - tickedAt_;
  tickedAt_ = now;
  const bool isIdle = options_.isLoopIdle();
  // The ticks that still wait were in native code that no JavaScript has followed.
  if (isIdle && openSeconds_ > 0) settle(tree_.push(kEmptyStack, kEngine));
  if (isIdle || isCollecting_ || isInOwnWork_) {
    const Mark mark = isIdle ? kIdle : isInOwnWork_ ? kOwnWork : kCollection;
    const StackId stack =
        isIdle && !busyElsewhere.empty() ? tree_.elsewhere(busyElsewhere) : tree_.push(kEmptyStack, mark);
    for (const auto& sink : sinks_) sink->addTick(seconds, stack);
    return;
  }
  for (const auto& sink : sinks_) sink->addOpenTick(seconds);
  openSeconds_ += seconds;
  requestInterrupt();
}

void StackSampler::requestInterrupt() {
  if (request_.isPending) return;
  const size_t number = request_.number + 1;
  if (origins_.isProfiling()) {
    for (const auto& sink : sinks_) sink->noteRequest(number);
  }
  auto* self = new std::shared_ptr<StackSampler>(shared_from_this());
  options_.isolate.interrupt(interrupted, self);
  // Read afterwards, so that the time of the request itself does not count as lateness.
  request_ = {number, true, monotonicSeconds(), readClock(cpuClock_), gcSeconds_};
}

void StackSampler::settle(StackId stack) {
  for (const auto& sink : sinks_) sink->settle(stack);
  openSeconds_ = 0;
}

void StackSampler::cut() {
  const double end = std::max(cutAt_, tickedAt_ - openSeconds_);
  for (const auto& sink : sinks_) sink->cut(tree_, end, end - cutAt_);
  cutAt_ = end;
}

}  // namespace tensorglass
