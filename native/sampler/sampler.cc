#include "sampler/sampler.h"

#include <stdexcept>

#include "base/tree_memory.h"

namespace tensorglass {
namespace {

Sources withJsThread(Sources sources, const std::shared_ptr<LiveTensors>& tensors, const Sources& further) {
  sources.scheduled.push_back(tensors);
  sources.peaks.push_back(tensors);
  sources.scheduled.insert(sources.scheduled.end(), further.scheduled.begin(), further.scheduled.end());
  sources.peaks.insert(sources.peaks.end(), further.peaks.begin(), further.peaks.end());
  return sources;
}

bool isSameValue(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

}  // namespace

Sampler::Sampler(const SamplerOptions& options)
    : options_(options),
      processes_(std::make_shared<JobProcesses>(!options.descendantsOnly, options.countsSharedPagesOnce)),
      tensors_(std::make_shared<LiveTensors>(options.tensorCells)),
      scheduler_(std::make_shared<Scheduler>(
          options.intervalSeconds, withJsThread(hostSources(processes_, framework_), tensors_, options.ofJsThread))) {
  if (options.descendantsOnly) treeMemory();  // before the job starts, so that its profilers find it
  if (!scheduler_->start()) {
    stop();
    throw std::runtime_error("the operating system refused a thread for the sampler");
  }
}

Sampler::~Sampler() { stop(); }

void Sampler::stop() {
  tensors_->detach();
  scheduler_->stop();
}

void Sampler::attach(const std::vector<GpuTarget>& targets) {
  std::vector<Sources> sources;
  const bool leads = options_.descendantsOnly && heldTreeMemory();
  const CardRelay relay{leads                      ? CardRelay::kLeads
                        : options_.followsLauncher ? CardRelay::kFollows
                                                   : CardRelay::kNone,
                        options_.intervalSeconds};
  watchedOrdinals_.clear();
  watchedDevices_.clear();
  watchedAndFirstDevices_.clear();
  for (const GpuTarget& target : targets) {
    drivers_ = target.drivers;
    sources.push_back(gpuSources(processes_, framework_, target, relay));
    if (target.cudaOrdinal) watchedOrdinals_.push_back(*target.cudaOrdinal);
  }
  gpus_ = scheduler_->attach(std::move(sources));
  notedPeaks_.clear();
}

void Sampler::findCudaDevices() {
  for (const int ordinal : watchedOrdinals_) {
    if (const auto device = drivers_->cudaDevice(ordinal)) watchedDevices_.push_back(*device);
  }
  watchedAndFirstDevices_ = watchedDevices_;
  const auto first = drivers_->cudaDevice(0);
  if (first && std::count(watchedDevices_.begin(), watchedDevices_.end(), *first) == 0)
    watchedAndFirstDevices_.push_back(*first);
}

bool Sampler::waitForDevices(Wait wait) {
  if (watchedAndFirstDevices_.empty() && waitForCuda(options_.syncTimeoutSeconds)) findCudaDevices();
  const auto& devices = wait == Wait::kWatched ? watchedDevices_ : watchedAndFirstDevices_;
  if (devices.empty()) return false;
  if (!waiter_) waiter_ = std::make_unique<DeviceWaiter>(drivers_->cuda, options_.isSyncAskedFor);
  return waiter_->wait(devices, options_.syncTimeoutSeconds);
}

void Sampler::takeEdge(Wait wait) {
  const bool hung = scheduler_->driverHung();
  latest_.unwaited = wait == Wait::kSkipped && drivers_ ? Unwaited::kSampled : Unwaited::kNo;
  latest_.waitSeconds = 0;
  if (wait > Wait::kSkipped && drivers_) {
    if (hung || !waitForDevices(wait)) {
      latest_.unwaited = Unwaited::kFailed;
    } else {
      latest_.waitSeconds = waiter_->busySeconds();
    }
  }

  peaks_.clear();
  scheduler_->host().takePeaks(peaks_);
  // A GPU's peak sources call its driver, so they rest while any call is known to hang.
  if (gpus_ && !hung) {
    for (SourceGroup& gpu : *gpus_) gpu.takePeaks(peaks_);
  }

  // Times tell which span a value belongs to, so no two edges share one, even on a coarse clock.
  const double now = monotonicSeconds();
  latest_.time = now > latest_.time ? now : std::nextafter(latest_.time, INFINITY);
  notePeaks();
  if (!options_.descendantsOnly && highWaterTurns_.isDue(now))
    scheduler_->note({NoteKind::kHighWater, Unwaited::kNo, 0, latest_.time, ownHighWaterBytes()});
}

void Sampler::notePeaks() {
  const bool isOtherList = peaks_.size() != notedPeaks_.size();
  if (isOtherList)
    scheduler_->note({NoteKind::kPeakCount, Unwaited::kNo, static_cast<int>(peaks_.size()), latest_.time});
  for (size_t index = 0; index < peaks_.size(); ++index) {
    const Peak& peak = peaks_[index];
    const bool isOther =
        isOtherList || peak.channel != notedPeaks_[index].channel || peak.fault.code != notedPeaks_[index].fault.code;
    if (!isOther && isSameValue(peak.value, notedPeaks_[index].value)) continue;
    hasFaultChanged_ |= isOther;
    scheduler_->note({peak.isTotal ? NoteKind::kTotal : NoteKind::kPeak, Unwaited::kNo, static_cast<int>(index),
                      latest_.time, peak.value, static_cast<double>(peak.channel), peak.fault});
  }
  peaks_.swap(notedPeaks_);
}

void Sampler::noteEdge(NoteKind kind, Slot slot, double first, double second) {
  scheduler_->note({kind, latest_.unwaited, slot, latest_.time, first, second});
  // A section keeps the reasons for its gaps as of its end, so a new reason cannot wait for the replay.
  if (std::exchange(hasFaultChanged_, false)) scheduler_->state().lock();
}

Sampler::Slot Sampler::takeSlot() {
  if (freeSlots_.empty()) {
    isOpen_.push_back(1);
    return static_cast<Slot>(isOpen_.size() - 1);
  }
  const Slot slot = freeSlots_.back();
  freeSlots_.pop_back();
  isOpen_[slot] = 1;
  return slot;
}

uint32_t Sampler::stateVersion() const {
  const Drivers* drivers = openedDrivers();
  const uint32_t opened = drivers ? 1 + drivers->isCudaOpen : 0;
  const uint32_t flags = (scheduler_->hasSinkFailed() ? 8 : 0) + (scheduler_->driverHung() ? 4 : 0) + opened;
  return scheduler_->state().faultVersion() * 16 + flags;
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

Sampler::Slot Sampler::beginRun() {
  const Slot slot = takeSlot();
  takeEdge(Wait::kNone);
  SharedState& state = scheduler_->state();
  const auto lock = state.lock();
  state.openWithPast(slot, latest_.time);
  return slot;
}

Sampler::Slot Sampler::begin(Wait wait, int path, double repeat) {
  const Slot slot = takeSlot();
  takeEdge(wait);
  noteEdge(NoteKind::kBegin, slot, path, repeat);
  return slot;
}

void Sampler::backdate(Slot slot, double seconds) {
  if (isOpen(slot)) noteEdge(NoteKind::kBackdate, slot, seconds);
}

void Sampler::end(Slot slot, int path, Wait wait, bool isWanted) {
  if (!isOpen(slot)) return;
  takeEdge(wait);
  // The sample comes after the edge's time and before its note, so the section has its value and not its cost.
  if (path > kNoPath && scheduler_->state().hostPeaks.wantsSample(path)) scheduler_->host().readHostNow();
  noteEdge(NoteKind::kEnd, slot, path, isWanted);
  isOpen_[slot] = 0;
  freeSlots_.push_back(slot);
}

Measurement Sampler::peek(Slot slot, Wait wait) {
  if (!isOpen(slot)) return {};
  takeEdge(wait);
  SharedState& state = scheduler_->state();
  // The edge is taken under the lock, so that no sample comes between it and its figures.
  const auto lock = state.lock();
  return state.peek(slot, latest_.time, latest_.unwaited);
}

std::vector<Row> Sampler::timeline() const {
  const auto lock = scheduler_->state().lock();
  return scheduler_->state().timeline.rows();
}

SamplerState readState(Scheduler& scheduler) {
  SamplerState read;
  SharedState& state = scheduler.state();
  const auto lock = state.lock();
  const double now = monotonicSeconds();
  for (size_t channel = 0; channel < state.spans.channelCount(); ++channel) {
    read.faults.push_back(state.spans.fault(channel));
    read.values.push_back(state.spans.value(channel, now));
  }
  for (size_t gpu = 0; gpu < state.spans.gpuCount(); ++gpu)
    read.joules.push_back(state.spans.card(gpu).settledJoules(now));
  read.lost = state.lost;
  return read;
}

}  // namespace tensorglass
