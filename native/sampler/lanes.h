// The threads that read the sensors. There are three, so that nothing slow delays anything fast:
//   fast   every interval: this process's memory and CPU, and the GPU sensors that answer quickly
//   slow   the GPU's process list and health, and any sensor found to be slow
//   host   descendants and timeline rows; it calls no driver, so it is the one to notice a hang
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
  // Runs on the host lane, with the books unlocked. Set it before start().
  std::function<void(const Row&)> onRow;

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

  const double intervalSeconds_;
  const bool descendantsOnly_;
  std::deque<Job> jobs_;
  std::atomic<bool> attached_{false}, stopped_{false}, driverHung_{false};
  std::atomic<double> lastTick_{0};
  std::atomic<uint32_t> refreshes_{0};
  Lane fast_, slow_, host_;
  Signal passed_;
};

}  // namespace tensorglass
