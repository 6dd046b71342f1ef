// TensorFlow's own allocator as a source: exact peaks for sections, kernels' scratch memory included.
#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "driver/tensorflow_gateway.h"
#include "sources/source.h"

namespace tensorglass {

// What one profiler knows of the framework.
struct FrameworkState {
  // Then all that its allocators have ever held belongs to the profiler's run.
  const bool isNewerThanProfiler = !isTensorFlowLoaded();
  // Set by the JS thread, before the first edge after it.
  bool hasMadeDevices = false;
};

class FrameworkAllocator : public Source, public PeakSource {
 public:
  // With no ordinal it serves the host's channels, from the device that the framework computes on.
  FrameworkAllocator(std::shared_ptr<const FrameworkState> framework, std::optional<int> cudaOrdinal)
      : framework_(std::move(framework)), cudaOrdinal_(cudaOrdinal) {}

  bool isInUse() const { return inUse_; }

  // For a GPU only. The thread that reads the host must not wait for a lock that is held across driver calls.
  Schedule schedule() const override { return {Thread::kFast, 0.05, Demand::kLevels}; }
  Outcome read(Readings& out, double lifeSeconds) override;
  void takePeaks(std::vector<Peak>& out) override;

 private:
  struct Marks;
  void join();

  const std::shared_ptr<const FrameworkState> framework_;
  const std::optional<int> cudaOrdinal_;
  bool hasLooked_ = false;
  Fault fault_{"", kNoFramework};
  BfcAllocator allocator_;
  Marks* marks_ = nullptr;
  const std::shared_ptr<double> credit_ = std::make_shared<double>(0);  // guarded by marks_
  std::atomic<bool> inUse_{false};
};

}  // namespace tensorglass
