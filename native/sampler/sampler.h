// One profiler's native half, as the JS thread sees it: section edges, totals and state.
// Apart from waits with a deadline, nothing here waits for another thread's driver call.
#pragma once

#include "sampler/device_waiter.h"
#include "sampler/lanes.h"

namespace tensorglass {

// Two doubles that JS keeps up to date: live tensor bytes, and their peak since the last edge.
// NaN while no framework is loaded.
struct TensorCells {
  double bytes, peak;
};

struct SamplerOptions {
  double intervalSeconds = 0.01;
  double syncTimeoutSeconds = 0.9;
  bool descendantsOnly = false;
  TensorCells* tensors = nullptr;  // must outlive the sampler
};

struct SamplerState {
  std::vector<Fault> faults;  // by channel
  std::vector<double> values;
  std::vector<Fault> lost;  // by GPU
};

SamplerState readState(Lanes& lanes);

class Sampler {
 public:
  using WindowId = Ledger::WindowId;
  static constexpr int kNoPath = Ledger::kNoPath;

  // Throws std::runtime_error if the OS gives no thread.
  explicit Sampler(const SamplerOptions& options);
  // Returns at once; the threads end by themselves.
  ~Sampler();
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;

  // Once only; it may come after sections have begun.
  void attach(const Drivers& drivers, const std::vector<GpuTarget>& targets);
  void refresh(double fastSeconds, double slowSeconds) { lanes_->refresh(fastSeconds, slowSeconds); }
  uint32_t id() const { return lanes_->id; }
  void flushJournal() { lanes_->flushJournal(); }
  // Reads this process's own memory and CPU time on the calling thread.
  void readHost();

  // A window that also owns the samples taken before it, while the profiler was starting.
  WindowId beginRun();
  WindowId begin(bool sync, int path = kNoPath);
  // Adds the section to the totals of `path`. Null for a window that is not open.
  const Measurement* end(WindowId window, int path, bool sync);
  const Measurement* peek(WindowId window, bool sync);

  // Only this thread changes them, so it needs no lock to read them.
  const Totals* totals(int path) const;
  std::vector<Row> timeline() const;
  SamplerState state() const { return readState(*lanes_); }
  // Differs after anything in state() but the values has changed, as of the last edge.
  uint32_t stateVersion() const { return stateVersion_; }

 private:
  std::unique_lock<std::mutex> edge(bool sync);

  const SamplerOptions options_;
  const std::shared_ptr<Lanes> lanes_;
  std::unique_ptr<DeviceWaiter> waiter_;
  const Cuda* cuda_ = nullptr;
  std::vector<abi::CUdevice> cudaDevices_;
  std::vector<std::optional<Result<PoolBytes>>> poolPeaks_;
  Measurement measurement_;
  uint32_t stateVersion_ = 0;
};

}  // namespace tensorglass
