#include "v8/js_heap.h"

#include <algorithm>
#include <utility>

#include "base/clock.h"

namespace tensorglass {
namespace {

// A reading walks the heap's pages, so edges take one only this often.
constexpr double kMinEdgePeriodSeconds = 0.01;
constexpr double kEdgePeriodPerCost = 1000;
constexpr double kStaleSeconds = 0.1;

}  // namespace

void JsHeap::attach() {
  isolate_.addGcCallbacks(beforeCollection, afterCollection, this);
  readNow();
  const std::lock_guard lock(mutex_);
  isAttached_ = true;
}

void JsHeap::observe(std::shared_ptr<HeapObserver> observer) {
  observer_ = std::move(observer);
  const std::lock_guard lock(mutex_);
  isObserved_ = observer_ != nullptr;
}

void JsHeap::detach() {
  observe(nullptr);
  const std::lock_guard lock(mutex_);
  if (std::exchange(isAttached_, false)) isolate_.removeGcCallbacks(beforeCollection, afterCollection, this);
  published_ = nullptr;
}

void JsHeap::publishTo(double* cells) {
  published_ = cells;
  publish();
}

void JsHeap::publish() {
  if (published_) std::copy(std::begin(cells_), std::end(cells_), published_);
}

void JsHeap::readNow() {
  const HeapLevels levels = isolate_.heap();
  peakBytes_ = std::fmax(peakBytes_, levels.usedBytes);
  cells_[kHeapCellUsedBytes] = levels.usedBytes;
  cells_[kHeapCellResidentBytes] = levels.residentBytes;
  cells_[kHeapCellLimitBytes] = levels.limitBytes;
  cells_[kHeapCellBufferBytes] = levels.bufferBytes;
  // V8 frees dead buffers on another thread, a little after the collection.
  cells_[kHeapCellKeptBufferBytes] = std::min(cells_[kHeapCellKeptBufferBytes], levels.bufferBytes);
  publish();
  if (observer_) observer_->onReading(levels);
  const std::lock_guard lock(mutex_);
  levels_ = levels;
  readAt_ = monotonicSeconds();
}

void JsHeap::beforeCollection(void* /*isolate*/, int /*type*/, int /*flags*/, void* self) {
  auto& heap = *static_cast<JsHeap*>(self);
  heap.readNow();
  heap.collectionStart_ = heap.readAt_;
}

void JsHeap::afterCollection(void* /*isolate*/, int type, int flags, void* self) {
  auto& heap = *static_cast<JsHeap*>(self);
  double* cells = heap.cells_;
  heap.gcSeconds_ += monotonicSeconds() - heap.collectionStart_;
  const double usedBeforeBytes = heap.levels_.usedBytes;
  heap.readNow();
  HeapObserver* observer = heap.observer_.get();
  if (type == Isolate::kFullCollection) {
    ++cells[kHeapCellFullCollections];
    cells[kHeapCellCollectedAt] = heap.readAt_;
    cells[kHeapCellKeptBytes] = heap.levels_.usedBytes;
    cells[kHeapCellKeptBufferBytes] = heap.levels_.bufferBytes;
    cells[kHeapCellWasLastResort] = Isolate::isLastResort(flags) && !(observer && observer->isForcing());
  }
  heap.publish();
  if (!observer) return;
  observer->onCollection(type == Isolate::kFullCollection, usedBeforeBytes);
  const std::lock_guard lock(heap.mutex_);
  if (type == Isolate::kFullCollection) heap.requestInterrupt();
}

void JsHeap::requestInterrupt() {
  if (std::exchange(isInterruptPending_, true)) return;
  isolate_.interrupt(interrupted, new std::shared_ptr<JsHeap>(shared_from_this()));
}

void JsHeap::interrupted(void* /*isolate*/, void* self) {
  const std::unique_ptr<std::shared_ptr<JsHeap>> held(static_cast<std::shared_ptr<JsHeap>*>(self));
  JsHeap& heap = **held;
  if (heap.isAttached_) heap.readNow();
  try {
    if (heap.observer_) heap.observer_->onInterrupt();
  } catch (const std::exception&) {
    heap.observe(nullptr);  // Out of memory. The exception must not unwind V8's frames.
  }
  const std::lock_guard lock(heap.mutex_);
  heap.interruptedAt_ = monotonicSeconds();
  heap.isInterruptPending_ = false;
}

Outcome JsHeap::read(Readings& out, double lifeSeconds) {
  const double now = monotonicSeconds();
  std::unique_lock lock(mutex_);
  if (!isAttached_) return {Outcome::kNothingNew};
  // An idle thread takes the interrupt when it next runs JavaScript, and until then its heap stays as it is.
  if (now - (isObserved_ ? interruptedAt_ : readAt_) > kStaleSeconds) requestInterrupt();
  const HeapLevels levels = levels_;
  lock.unlock();
  out.addLevel(kHeap, now, levels.usedBytes, lifeSeconds);
  out.addLevel(kHeapResident, now, levels.residentBytes, lifeSeconds);
  out.addLevel(kArrayBuffers, now, levels.bufferBytes, lifeSeconds);
  return {};
}

void JsHeap::takePeaks(std::vector<Peak>& out) {
  // The coarse clock costs a fraction of the fine one, and is good enough to space readings.
  if (coarseSeconds() >= edgeReadDue_) {
    const double start = monotonicSeconds();
    readNow();
    edgeReadDue_ = start + std::max(kMinEdgePeriodSeconds, kEdgePeriodPerCost * (readAt_ - start));
    edgeReadDue_ = std::min(edgeReadDue_, start + kStaleSeconds);
  }
  // Between collections the heap only grows, so the last reading is the least that the next stretch can have.
  out.push_back({kHeap, std::exchange(peakBytes_, levels_.usedBytes), {}});
  out.push_back({kCollecting, gcSeconds_, {}, /*isTotal=*/true});
}

}  // namespace tensorglass
