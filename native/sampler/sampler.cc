#include "sampler/sampler.h"

#include <stdexcept>

#include "base/tree_memory.h"

namespace tensorglass {
namespace {

Sources withJsThread(Sources sources, const std::shared_ptr<LiveTensors>& tensors,
                     const std::shared_ptr<JsHeap>& heap) {
  sources.scheduled.push_back(tensors);
  sources.peaks.push_back(tensors);
  if (!heap) return sources;
  sources.scheduled.push_back(heap);
  sources.peaks.push_back(heap);
  return sources;
}

}  // namespace

Sampler::Sampler(const SamplerOptions& options)
    : options_(options),
      processes_(std::make_shared<JobProcesses>(!options.descendantsOnly, options.countsSharedPagesOnce)),
      tensors_(std::make_shared<LiveTensors>(options.tensorCells)),
      heap_(options.isolate ? std::make_shared<JsHeap>(options.isolate) : nullptr),
      scheduler_(std::make_shared<Scheduler>(
          options.intervalSeconds,
          withJsThread(hostSources(processes_, framework_, options.intervalSeconds), tensors_, heap_))) {
  if (options.descendantsOnly) treeMemory();  // before the job starts, so that its profilers find it
  if (heap_) heap_->attach();
  if (!scheduler_->start()) {
    stop();
    throw std::runtime_error("the operating system refused a thread for the sampler");
  }
}

Sampler::~Sampler() { stop(); }

void Sampler::stop() {
  tensors_->detach();
  if (heap_) heap_->detach();
  scheduler_->stop();
}

void Sampler::attach(const std::vector<GpuTarget>& targets) {
  std::vector<Sources> sources;
  watchedDevices_.clear();
  for (const GpuTarget& target : targets) {
    drivers_ = target.drivers;
    sources.push_back(gpuSources(processes_, framework_, target));
    if (target.cudaDevice) watchedDevices_.push_back(*target.cudaDevice);
  }
  watchedAndFirstDevices_ = watchedDevices_;
  if (drivers_ && !drivers_->cudaDevices.value.empty()) {
    const abi::CUdevice first = drivers_->cudaDevices.value.front().handle;
    if (std::count(watchedDevices_.begin(), watchedDevices_.end(), first) == 0)
      watchedAndFirstDevices_.push_back(first);
  }
  gpus_ = scheduler_->attach(std::move(sources));
}

bool Sampler::waitForDevices(Wait wait) {
  const auto& devices = wait == Wait::kWatched ? watchedDevices_ : watchedAndFirstDevices_;
  if (devices.empty()) return false;
  if (!waiter_) waiter_ = std::make_unique<DeviceWaiter>(drivers_->cuda, options_.isSyncAskedFor);
  return waiter_->wait(devices, options_.syncTimeoutSeconds);
}

std::unique_lock<std::mutex> Sampler::edge(Wait wait) {
  const bool hung = scheduler_->driverHung();
  const bool unsynchronized = wait != Wait::kNone && drivers_ && (hung || !waitForDevices(wait));

  peaks_.clear();
  scheduler_->host().takePeaks(peaks_);
  // A GPU's peak sources call its driver, so they rest while any call is known to hang.
  if (gpus_ && !hung) {
    for (SourceGroup& gpu : *gpus_) gpu.takePeaks(peaks_);
  }

  SharedState& state = scheduler_->state();
  std::unique_lock lock(state.mutex);
  for (const Peak& peak : peaks_) state.spans.addPeak(peak);
  state.spans.takeEdge(monotonicSeconds(), unsynchronized);
  if (const double time = state.spans.edgeTime(); !options_.descendantsOnly && highWaterTurns_.isDue(time))
    state.spans.addHostHighWater(time, ownHighWaterBytes());
  const bool sinkFailed = state.sink && state.sink->failed();
  stateVersion_ = state.spans.faultVersion() * 8 + (sinkFailed ? 4 : 0) + (hung ? 2 : 0) + (openedDrivers() ? 1 : 0);
  return lock;
}

double Sampler::endedChildPeakBytes() const {
  const double bytes = endedChildren().highWaterBytes;
  return bytes > std::max(earlierChildren_.highWaterBytes, kPeakTolerance * ownHighWaterBytes()) ? bytes : 0;
}

bool Sampler::hasHadSeveralProcesses() const {
  if (!options_.descendantsOnly && endedChildren().pageFaults > earlierChildren_.pageFaults) return true;
  const std::lock_guard lock(processes_->mutex);
  return processes_->hasHadSeveral;
}

Sampler::SpanId Sampler::beginRun() {
  const auto lock = edge(Wait::kNone);
  return scheduler_->state().spans.openWithPast();
}

Sampler::SpanId Sampler::begin(Wait wait, int path) {
  const auto lock = edge(wait);
  return scheduler_->state().spans.open(path);
}

void Sampler::backdate(SpanId span, double seconds) {
  SharedState& state = scheduler_->state();
  const std::lock_guard lock(state.mutex);
  if (state.spans.isOpen(span)) state.spans.backdate(span, seconds);
}

// The sample follows the edge, so that its time is not the section's.
void Sampler::keepHostPeakUp(int path, std::unique_lock<std::mutex>& lock) {
  Figure& peak = measurement_.figures[kHostMemoryPeakBytes];
  const double time = measurement_.start + measurement_.seconds;
  if (!hostPeaks_.add(path, time, peak)) return;
  lock.unlock();
  scheduler_->host().readHostNow();
  lock.lock();
  const double bytes = scheduler_->state().spans.peakSince(kHostMemory, time);
  if (bytes > 0) hostPeaks_.add(path, time, peak = {bytes, kMeasured});
}

const Measurement* Sampler::end(SpanId span, int path, Wait wait) {
  auto lock = edge(wait);
  SharedState& state = scheduler_->state();
  if (!state.spans.isOpen(span)) return nullptr;
  state.spans.close(span, path, measurement_);
  if (path <= kNoPath) return &measurement_;
  keepHostPeakUp(path, lock);
  if (state.sink) state.pending.add(path, measurement_);
  return &measurement_;
}

const Measurement* Sampler::peek(SpanId span, Wait wait) {
  const auto lock = edge(wait);
  const SpanTracker& spans = scheduler_->state().spans;
  if (!spans.isOpen(span)) return nullptr;
  spans.peek(span, measurement_);
  return &measurement_;
}

std::vector<Row> Sampler::timeline() const {
  const std::lock_guard lock(scheduler_->state().mutex);
  return scheduler_->state().timeline.rows();
}

SamplerState readState(Scheduler& scheduler) {
  SamplerState read;
  SharedState& state = scheduler.state();
  const std::lock_guard lock(state.mutex);
  const double now = monotonicSeconds();
  for (size_t channel = 0; channel < state.spans.channelCount(); ++channel) {
    read.faults.push_back(state.spans.fault(channel));
    read.values.push_back(state.spans.value(channel, now));
  }
  for (size_t gpu = 0; gpu < state.spans.gpuCount(); ++gpu) {
    const EnergyMark mark = state.spans.energy(gpu).mark(now);
    read.joules.push_back(mark.covered > 0 ? mark.joules : NAN);
  }
  read.lost = state.lost;
  return read;
}

}  // namespace tensorglass
