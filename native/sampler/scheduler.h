// The threads that read the sources. There are three, so that nothing slow delays anything fast:
//   fast   every interval: this process's memory and CPU, the GPU sensors that answer quickly, and the notes
//   slow   the GPU's process list and health, and any sensor found to be slow
//   host   descendants and rows; it calls no driver, so it is the one to notice a hang
#pragma once

#include "base/threads.h"
#include "sampler/source_group.h"

namespace tensorglass {

constexpr double kDefaultIntervalSeconds = 0.02;

class Scheduler : public std::enable_shared_from_this<Scheduler> {
 public:
  using Gpus = std::deque<SourceGroup>;

  Scheduler(double intervalSeconds, Sources hostSources);

  // The threads share ownership of this object, and let go of it after stop().
  bool start();
  void stop();

  // Between start() and stop(), any thread can find it by its id.
  static std::shared_ptr<Scheduler> find(uint32_t id);
  uint32_t id() const { return id_; }

  // The sink gets the pending records at each tick, until stop().
  void recordTo(std::shared_ptr<RecordSink> sink);
  // Hands them over now, with a row for the time since the last.
  void flushRecords();
  // For a worker that is terminated, and so cannot close its file.
  void finishRecords();
  bool hasSinkFailed() const { return hasSinkFailed_; }

  // For the JS thread. Only where the ring is full does it work the notes out itself.
  void note(const Note& note);

  // Replaces the GPUs that were attached before, if any.
  std::shared_ptr<Gpus> attach(std::vector<Sources> sourcesByGpu);
  // Has the sources read now that allow it. Waits for the fast thread, and more briefly for the other two.
  void refresh(double fastSeconds, double slowSeconds);

  // Has the drivers' buffers read, and passes on all that waits for them. Unless it `isLast`, a read that is very
  // recent will do.
  void releaseHeld(bool isLast);

  // A driver call, of any profiler, has been running for a second.
  bool driverHung() const { return driverHung_; }

  SharedState& state() { return state_; }
  SourceGroup& host() { return host_; }

 private:
  struct Worker {
    Signal wake;
    std::atomic<uint32_t> refreshed{0};
  };

  template <class Pass>
  void loop(Worker& worker, Pass pass);
  double tickSeconds(const Gpus* gpus) const;
  void runFast();
  void runSlow();
  void runHost();
  double readGpus(Gpus* gpus, Thread thread, double now, Demand demand);
  void addRow();
  void passRecordsOn(bool listsOpen);

  const uint32_t id_;
  const double intervalSeconds_;
  const double origin_ = monotonicSeconds();
  SharedState state_;
  SourceGroup host_;
  std::shared_ptr<Gpus> gpus_;  // guarded by the state's lock
  std::atomic<const Gpus*> latestGpus_{nullptr};
  std::atomic<bool> attached_{false}, stopped_{false}, driverHung_{false}, hasSinkFailed_{false};
  std::atomic<double> lastTick_{0};
  std::atomic<uint32_t> refreshes_{0}, bufferRequests_{0}, bufferReads_{0};
  double buffersAskedAt_ = 0;  // by the JS thread
  Worker fastWorker_, slowWorker_, hostWorker_;
  Signal passed_;
  std::mutex recordOrder_;  // taken before the state's lock, and guards the next
  uint64_t passedPosition_ = 0;
};

}  // namespace tensorglass
