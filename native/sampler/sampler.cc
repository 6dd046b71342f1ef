#include "sampler/sampler.h"

#include <stdexcept>

namespace tensorglass {

Sampler::Sampler(const SamplerOptions& options)
    : options_(options), lanes_(std::make_shared<Lanes>(options.intervalSeconds, options.descendantsOnly)) {
  if (options.tensors) lanes_->tensorBytes = &options.tensors->bytes;
  if (!lanes_->start()) {
    lanes_->stop();
    throw std::runtime_error("the operating system refused a thread for the sampler");
  }
}

Sampler::~Sampler() { lanes_->stop(); }

void Sampler::attach(const Drivers& drivers, const std::vector<GpuTarget>& targets) {
  if (cuda_) return;
  cuda_ = &drivers.cuda;
  for (const GpuTarget& target : targets) {
    if (target.cudaDevice) cudaDevices_.push_back(*target.cudaDevice);
  }
  poolPeaks_.resize(targets.size());
  lanes_->attach(drivers, targets);
}

void Sampler::readHost() {
  lanes_->host.readOwnMemory();
  lanes_->host.readOwnCpu();
}

std::unique_lock<std::mutex> Sampler::edge(bool sync) {
  const bool hung = lanes_->driverHung();
  bool unsynchronized = false;
  if (sync && cuda_) {
    if (!waiter_ && !cudaDevices_.empty()) waiter_ = std::make_unique<DeviceWaiter>(*cuda_, cudaDevices_);
    unsynchronized = hung || !waiter_ || !waiter_->wait(options_.syncTimeoutSeconds);
  }

  // The only driver calls on the JS thread. They read counters in this process's memory, and a
  // hand-over to another thread would cost a hundred times as much. They are made only after a
  // background thread has made them too, and not while any call is known to hang.
  for (size_t gpu = 0; gpu < poolPeaks_.size(); ++gpu) {
    poolPeaks_[gpu] = hung ? std::nullopt : lanes_->gpus[gpu].takePoolPeaks();
  }

  std::unique_lock lock(lanes_->books.mutex);
  Ledger& ledger = lanes_->books.ledger;
  for (size_t gpu = 0; gpu < poolPeaks_.size(); ++gpu) lanes_->gpus[gpu].bookPoolPeaks(poolPeaks_[gpu]);
  if (TensorCells* tensors = options_.tensors; tensors && !std::isnan(tensors->peak)) {
    ledger.fold(kTensors, tensors->peak);
    tensors->peak = tensors->bytes;
  }
  ledger.takeEdge(monotonicSeconds(), unsynchronized);
  const bool sinkFailed = lanes_->books.sink && lanes_->books.sink->failed();
  stateVersion_ = ledger.faultVersion() * 8 + (sinkFailed ? 4 : 0) + (hung ? 2 : 0) + (openedDrivers() ? 1 : 0);
  return lock;
}

Sampler::WindowId Sampler::beginRun() {
  const auto lock = edge(false);
  return lanes_->books.ledger.openWithPast();
}

Sampler::WindowId Sampler::begin(bool sync, int path) {
  const auto lock = edge(sync);
  return lanes_->books.ledger.open(path);
}

const Measurement* Sampler::end(WindowId window, int path, bool sync) {
  const auto lock = edge(sync);
  Ledger& ledger = lanes_->books.ledger;
  if (!ledger.isOpen(window)) return nullptr;
  ledger.close(window, measurement_);
  if (path > kNoPath) {
    Books& books = lanes_->books;
    if (static_cast<size_t>(path) >= books.totals.size()) books.totals.resize(path + 1);
    books.totals[path].add(measurement_);
    if (books.sink) books.journal.add(path, measurement_);
  }
  return &measurement_;
}

const Measurement* Sampler::peek(WindowId window, bool sync) {
  const auto lock = edge(sync);
  Ledger& ledger = lanes_->books.ledger;
  if (!ledger.isOpen(window)) return nullptr;
  ledger.peek(window, measurement_);
  return &measurement_;
}

const Totals* Sampler::totals(int path) const {
  const std::vector<Totals>& all = lanes_->books.totals;
  const bool ended = path > kNoPath && static_cast<size_t>(path) < all.size() && all[path].count() > 0;
  return ended ? &all[path] : nullptr;
}

std::vector<Row> Sampler::timeline() const {
  std::lock_guard lock(lanes_->books.mutex);
  return lanes_->timeline.rows();
}

SamplerState readState(Lanes& lanes) {
  SamplerState state;
  std::lock_guard lock(lanes.books.mutex);
  const Ledger& ledger = lanes.books.ledger;
  const double now = monotonicSeconds();
  for (size_t channel = 0; channel < ledger.channelCount(); ++channel) {
    state.faults.push_back(ledger.fault(channel));
    state.values.push_back(ledger.value(channel, now));
  }
  state.lost = lanes.books.lost;
  return state;
}

}  // namespace tensorglass
