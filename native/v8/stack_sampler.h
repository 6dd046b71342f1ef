// Samples the JavaScript stack of one thread. A thread of its own ticks, notes the section, and asks V8 for an
// interrupt. The interrupt runs only C++: it takes the stack, which all ticks since the request then get.
#pragma once

#include <functional>
#include <mutex>

#include "sources/busy_threads.h"
#include "v8/origin_finder.h"
#include "v8/stack_sink.h"

namespace tensorglass {

// Call it on the sampled thread, inside a handle scope.
class StackSampler : public std::enable_shared_from_this<StackSampler> {
 public:
  struct Options {
    Isolate isolate;
    ScriptRules rules;
    double periodSeconds;
    bool mayStretch;                   // a long run may be sampled less often
    std::function<bool()> isLoopIdle;  // is called from another thread, until stop()
  };

  explicit StackSampler(Options options);

  // False if the OS refuses a thread.
  bool start();
  void stop();

  // A sink gets the samples between these two calls, and may be added again.
  void add(const std::shared_ptr<StackSink>& sink);
  void remove(const std::shared_ptr<StackSink>& sink);
  // The sums of a sink that has no file, as a `sampled` record.
  std::string take(StackSink& sink);
  // An object with the field `sites`, of those from `next` on. It moves `next` past them.
  std::string newSites(SiteId& next);

  // For a call of a sink's own methods.
  [[nodiscard]] std::unique_lock<std::mutex> lock() { return std::unique_lock(mutex_); }

 private:
  struct Request {
    size_t number = 0;
    bool isPending = false;
    double at = 0, cpuSeconds = 0, gcSeconds = 0;
  };

  static void beforeCollection(void* isolate, int type, int flags, void* self);
  static void afterCollection(void* isolate, int type, int flags, void* self);
  static void interrupted(void* isolate, void* self);
  void takeStack();
  void steerOrigins();
  void finishOrigins();

  void run();
  // It lets go of the mutex meanwhile, since reading /proc may block.
  std::string findBusyElsewhere(std::unique_lock<std::mutex>& lock);
  // The rest need the mutex.
  double stretchAt(double now) const;
  void tick(double now, const std::string& busyElsewhere);
  void requestInterrupt();
  void settle(StackId stack);
  void cut();

  const Options options_;
  const double startedAt_ = monotonicSeconds();
  clockid_t cpuClock_ = 0;
  Signal wake_;
  OriginFinder origins_;
  BusyThreads others_;
  double collectionStart_ = 0;
  long sleeps_ = 0;  // how often the sampled thread had waited, as of its last interrupt
  std::atomic<double> gcSeconds_{0};
  std::atomic<bool> isCollecting_{false}, isInOwnWork_{false};

  std::mutex mutex_;  // for the rest
  bool isStopped_ = false;
  CallTree tree_;
  std::vector<std::shared_ptr<StackSink>> sinks_;
  Request request_;
  std::vector<double> wakings_;                              // when V8's profiler has had this sampler's thread woken
  std::map<std::pair<StackId, StackId>, int> knownOrigins_;  // for later sinks, by landing and origin
  double tickedAt_ = startedAt_, cutAt_ = startedAt_;
  double openSeconds_ = 0;  // of the ticks that wait for their stack
};

}  // namespace tensorglass
