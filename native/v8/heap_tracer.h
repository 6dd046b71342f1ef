// Records the evidence for a leak on the JS heap or in array buffers: what each of V8's own full collections leaves,
// and, while that grows, which stacks made the objects that survive. Call it on the isolate's thread.
#pragma once

#include <optional>
#include <utility>

#include "record/run_writer.h"
#include "v8/call_tree.h"
#include "v8/js_heap.h"

namespace tensorglass {

class HeapTracer : public HeapObserver {
 public:
  struct Options {
    Isolate isolate;
    std::shared_ptr<RunWriter> file;
    ScriptRules rules;
    bool samples;  // false where V8's heap profiler must not be used
    bool forcesCollections;
  };

  explicit HeapTracer(Options options);
  ~HeapTracer() override;
  HeapTracer(const HeapTracer&) = delete;
  HeapTracer& operator=(const HeapTracer&) = delete;

  void onReading(const HeapLevels& levels) override;
  void onCollection(bool isFull, double usedBeforeBytes) override;
  void onInterrupt() override;
  bool isForcing() const override { return isForcing_; }

  // The `survivors` records since the last call.
  std::vector<std::string> takeSurvivors() { return std::exchange(untaken_, {}); }

  // Leaves this thread's heap profiler to the job for good, since the job is about to start it.
  static void yieldToJob();

 private:
  struct Collection {
    double at = 0, heapBytes = 0, bufferBytes = 0, freedBytes = 0;
  };
  // A run of V8's heap profiler.
  struct Sampling {
    double intervalBytes, allocatedAtStart;
    Collection lastRead;
    int reads = 0;
    std::unordered_map<uint32_t, double> bytesRead;  // by V8's id of a stack
  };

  void writeScavenge();
  void settle();
  void steer();
  void checkGrowth();
  void startSampling(double intervalBytes);
  void stopSampling();
  bool isFine() const;
  double samplesTaken() const;
  void readSurvivors();
  void force(double now);

  const Options options_;
  const double startedAt_ = monotonicSeconds();
  HeapLevels levels_;
  double allocatedBytes_ = 0, usedAfterBytes_ = 0;  // in all; and after the last collection of any kind

  std::optional<Collection> latest_;  // until its buffers are known
  bool isLatestRead_ = true, isSteered_ = true;
  Collection settled_;
  double writtenAt_ = -INFINITY, scavengeWrittenAt_ = -INFINITY;

  Collection base_;  // the levels that growth is measured from, and when they last grew
  double allocatedAtBase_ = 0, lastRiseSeconds_ = 0, lastRiseBytes_ = 0, fineAllowedAt_ = 0;
  std::optional<Sampling> sampling_;
  Collection beforeSampling_;  // the base whose growth started it
  bool isStartingUp_ = true, hasGrowthEnded_ = false;
  std::vector<std::string> untaken_;

  bool isForcing_ = false;
  double forceAt_ = 0;
};

}  // namespace tensorglass
