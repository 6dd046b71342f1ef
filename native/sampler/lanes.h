// The threads that read the sensors. There are three, so that nothing slow delays anything fast:
//   fast   every interval: this process's memory and CPU, and the GPU sensors that answer quickly
//   slow   the GPU's process list and health, and any sensor found to be slow
//   host   descendants, rows and the journal; it calls no driver, so it is the one to notice a hang
#pragma once

#include <deque>

#include "driver/threads.h"
#include "sampler/gpu_sensors.h"
#include "sampler/host_sensors.h"

namespace tensorglass {

class Lanes : public std::enable_shared_from_this<Lanes> {
 public:
  Lanes(double intervalSeconds, bool descendantsOnly);

  // The threads share ownership of this object, and let go of it after stop().
  bool start();
  void stop();

  // Between start() and stop(), any thread can find it by its id.
  const uint32_t id;
  static std::shared_ptr<Lanes> find(uint32_t id);

  // The sink gets the journal five times a second, until stop().
  void recordTo(std::shared_ptr<JournalSink> sink);
  // Hands it over now, with a row for the time since the last.
  void flushJournal();

  // Once only.
  void attach(const Drivers& drivers, const std::vector<GpuTarget>& targets);
  // Has every sensor read now. Waits for the fast lane, and more briefly for the other two.
  void refresh(double fastSeconds, double slowSeconds);

  // A driver call, of any profiler, has been running for a second.
  bool driverHung() const { return driverHung_; }

  Books books;
  HostSensors host;
  std::deque<GpuSensors> gpus;  // fixed once attach() returns

  // Guarded by books.mutex.
  Timeline timeline;
  const double* tensorBytes = nullptr;  // written by JS as tensors come and go

 private:
  struct Lane {
    Signal wake;
    std::atomic<uint32_t> refreshed{0};
  };

  // Owned by the lane that `slow` names; handing it over is the owner's last touch.
  struct Job {
    Job(size_t gpuIndex, const SensorPlan& sensorPlan) : gpu(gpuIndex), plan(sensorPlan), slow(sensorPlan.slow) {}

    const size_t gpu;
    const SensorPlan plan;
    std::atomic<bool> slow;
    double due = 0;
    double costSeconds = 0;
    int failures = 0;
    int misplaced = 0;  // reads in a row whose cost belongs in the other lane
  };

  template <class Pass>
  void loop(Lane& lane, Pass pass);
  void runFast();
  void runSlow();
  void runHost();
  double runJobs(bool slow, double now, bool all);
  bool run(Job& job, double now);
  void bookRow();
  void passJournalOn();

  const double intervalSeconds_;
  const bool descendantsOnly_;
  std::deque<Job> jobs_;
  std::atomic<bool> attached_{false}, stopped_{false}, driverHung_{false};
  std::atomic<double> lastTick_{0};
  std::atomic<uint32_t> refreshes_{0};
  Lane fast_, slow_, host_;
  Signal passed_;
  std::mutex journalOrder_;  // taken before books.mutex
};

}  // namespace tensorglass
