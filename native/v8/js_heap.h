// The JS heap and array buffers of one thread, and its time in garbage collection. V8 answers only on that thread, so
// they are read there: around each collection, at section edges, and by an interrupt where neither comes.
#pragma once

#include <memory>
#include <mutex>

#include "sources/source.h"
#include "v8/v8_gateway.h"

namespace tensorglass {

// Is called on the JS thread. Only onInterrupt may call into V8.
class HeapObserver {
 public:
  virtual ~HeapObserver() = default;
  virtual void onReading(const HeapLevels& levels) = 0;
  // After the reading of what it has left.
  virtual void onCollection(bool isFull, double usedBeforeBytes) = 0;
  // Soon after each full collection, and now and then while JavaScript runs.
  virtual void onInterrupt() = 0;
  // Whether the collection that is under way is the observer's own.
  virtual bool isForcing() const = 0;
};

// But for read(), call it on the JS thread.
class JsHeap : public Source, public PeakSource, public std::enable_shared_from_this<JsHeap> {
 public:
  explicit JsHeap(Isolate isolate) : isolate_(isolate) {}

  void attach();
  void detach();
  void readNow();
  // Keeps the cells of HeapCell up to date from now on. They must last until the next call, or detach().
  void publishTo(double* cells);
  // In place of the one before. Null for none.
  void observe(std::shared_ptr<HeapObserver> observer);

  Schedule schedule() const override { return {Thread::kFast, 0.05, Demand::kLevels}; }
  Outcome read(Readings& out, double lifeSeconds) override;
  void takePeaks(std::vector<Peak>& out) override;

 private:
  static void beforeCollection(void* isolate, int type, int flags, void* self);
  static void afterCollection(void* isolate, int type, int flags, void* self);
  static void interrupted(void* isolate, void* self);
  void publish();
  // Needs the mutex.
  void requestInterrupt();

  const Isolate isolate_;
  double cells_[kHeapCells] = {};
  double* published_ = nullptr;
  std::shared_ptr<HeapObserver> observer_;
  double peakBytes_ = NAN;  // since the last edge
  double edgeReadDue_ = 0;
  double collectionStart_ = 0, gcSeconds_ = 0;

  std::mutex mutex_;  // for the rest, which only the JS thread's own calls read without it
  bool isAttached_ = false, isInterruptPending_ = false, isObserved_ = false;
  HeapLevels levels_;
  double readAt_ = 0, interruptedAt_ = 0;
};

}  // namespace tensorglass
