// One profiler's native half, as the JS thread sees it: section edges and state.
// Apart from waits with a deadline, nothing here waits for another thread's driver call.
#pragma once

#include "sampler/device_waiter.h"
#include "sampler/host_peaks.h"
#include "sampler/scheduler.h"
#include "v8/js_heap.h"
#include "sources/live_tensors.h"
#include "sources/process_tree.h"

namespace tensorglass {

struct SamplerOptions {
  double intervalSeconds = 0.01;
  double syncTimeoutSeconds = 0.9;
  bool isSyncAskedFor = false;
  bool descendantsOnly = false;
  bool countsSharedPagesOnce = false;
  double* tensorCells = nullptr;  // as LiveTensors takes them; they must outlive the sampler
  Isolate isolate;                // of the calling thread, where its heap is the job's
};

struct SamplerState {
  std::vector<Fault> faults;  // by channel
  std::vector<double> values;
  std::vector<Fault> lost;  // by GPU
  std::vector<double> joules;
};

SamplerState readState(Scheduler& scheduler);

class Sampler {
 public:
  using SpanId = SpanTracker::SpanId;

  // Throws std::runtime_error if the OS gives no thread.
  explicit Sampler(const SamplerOptions& options);
  // Returns at once; the threads end by themselves.
  ~Sampler();
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;

  // It may come after sections have begun, and replaces the GPUs that were attached before.
  void attach(const std::vector<GpuTarget>& targets);
  // From the next edge on, the framework's allocators are read.
  void noteFrameworkDevices() { framework_->hasMadeDevices = true; }
  Scheduler& scheduler() const { return *scheduler_; }
  // Null where no heap is watched.
  JsHeap* heap() const { return heap_.get(); }
  JobProcesses& processes() const { return *processes_; }

  // 0 unless a child that has ended since the sampler began held more than it can have inherited.
  double endedChildPeakBytes() const;
  // Whether the job has had more than one process, however briefly.
  bool hasHadSeveralProcesses() const;

  // A span that also owns the samples taken before it, while the profiler was starting.
  SpanId beginRun();
  SpanId begin(Wait wait, int path = kNoPath);
  void backdate(SpanId span, double seconds);
  // Records the span as a section of `path`. Null for a span that is not open.
  const Measurement* end(SpanId span, int path, Wait wait);
  const Measurement* peek(SpanId span, Wait wait);

  std::vector<Row> timeline() const;
  // Differs after a fault in readState() has changed, as of the last edge.
  uint32_t stateVersion() const { return stateVersion_; }

 private:
  std::unique_lock<std::mutex> edge(Wait wait);
  void keepHostPeakUp(int path, std::unique_lock<std::mutex>& lock);
  void stop();
  bool waitForDevices(Wait wait);

  const SamplerOptions options_;
  const EndedChildren earlierChildren_ = endedChildren();
  const std::shared_ptr<JobProcesses> processes_;
  const std::shared_ptr<FrameworkState> framework_ = std::make_shared<FrameworkState>();
  const std::shared_ptr<LiveTensors> tensors_;
  const std::shared_ptr<JsHeap> heap_;
  const std::shared_ptr<Scheduler> scheduler_;
  std::shared_ptr<Scheduler::Gpus> gpus_;

  const Drivers* drivers_ = nullptr;
  std::unique_ptr<DeviceWaiter> waiter_;
  std::vector<abi::CUdevice> watchedDevices_, watchedAndFirstDevices_;

  std::vector<Peak> peaks_;
  Measurement measurement_;
  HostPeaks hostPeaks_;
  HighWaterTurns highWaterTurns_;
  uint32_t stateVersion_ = 0;
};

}  // namespace tensorglass
