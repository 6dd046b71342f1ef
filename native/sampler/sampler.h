// One profiler's native half, as the JS thread sees it: section edges and state.
// Apart from waits with a deadline, nothing here waits for another thread's driver call.
#pragma once

#include "sampler/device_waiter.h"
#include "sampler/scheduler.h"
#include "sources/live_tensors.h"
#include "sources/process_tree.h"

namespace tensorglass {

struct SamplerOptions {
  double intervalSeconds = kDefaultIntervalSeconds;
  double syncTimeoutSeconds = 0.9;
  bool isSyncAskedFor = false;
  bool descendantsOnly = false;
  bool countsSharedPagesOnce = false;
  double* tensorCells = nullptr;  // as LiveTensors takes them; they must outlive the sampler
  bool followsLauncher = false;   // takes the cards' readings from `tensorglass run`, while that gives them
  Sources ofJsThread;             // further sources of the host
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
  // Names an open span.
  using Slot = int;

  struct LatestEdge {
    double time = 0;
    Unwaited unwaited = Unwaited::kNo;
    double waitSeconds = 0;  // for how long the GPU still worked
  };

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
  JobProcesses& processes() const { return *processes_; }

  // 0 unless a child that has ended since the sampler began held more than it can have inherited.
  double endedChildPeakBytes() const;
  // Whether the job has had more than one process, however briefly.
  bool hasHadSeveralProcesses() const;

  // A span that also owns the samples taken before it, while the profiler was starting.
  Slot beginRun();
  // These only note the edge, and what cannot be had later. Each does nothing for a slot that is not open.
  Slot begin(Wait wait, int path = kNoPath, double repeat = 0);
  void backdate(Slot slot, double seconds);
  // Records the span as a section of `path`. With `isWanted`, its reading joins the state's queue.
  void end(Slot slot, int path, Wait wait, bool isWanted);
  const LatestEdge& latestEdge() const { return latest_; }
  // The figures so far, worked out now.
  Measurement peek(Slot slot, Wait wait);

  std::vector<Row> timeline() const;
  // Differs after a fault in readState() has changed.
  uint32_t stateVersion() const;

 private:
  void takeEdge(Wait wait);
  void notePeaks();
  void noteEdge(NoteKind kind, Slot slot, double first = 0, double second = 0);
  Slot takeSlot();
  bool isOpen(Slot slot) const { return slot >= 0 && static_cast<size_t>(slot) < isOpen_.size() && isOpen_[slot]; }
  void stop();
  void findCudaDevices();
  bool waitForDevices(Wait wait);

  const SamplerOptions options_;
  const EndedChildren earlierChildren_ = endedChildren();
  const std::shared_ptr<JobProcesses> processes_;
  const std::shared_ptr<FrameworkState> framework_ = std::make_shared<FrameworkState>();
  const std::shared_ptr<LiveTensors> tensors_;
  const std::shared_ptr<Scheduler> scheduler_;
  std::shared_ptr<Scheduler::Gpus> gpus_;

  const Drivers* drivers_ = nullptr;
  std::unique_ptr<DeviceWaiter> waiter_;
  std::vector<int> watchedOrdinals_;
  std::vector<abi::CUdevice> watchedDevices_, watchedAndFirstDevices_;

  LatestEdge latest_;
  std::vector<Peak> peaks_, notedPeaks_;
  bool hasFaultChanged_ = false;
  HighWaterTurns highWaterTurns_;
  std::vector<char> isOpen_;  // by slot
  std::vector<Slot> freeSlots_;
};

}  // namespace tensorglass
