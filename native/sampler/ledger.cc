#include "sampler/ledger.h"

namespace tensorglass {
namespace {

bool isThrottle(size_t channel) {
  return channel >= kHostChannels && (channel - kHostChannels) % kGpuChannels == kThrottle;
}

size_t gpuOf(size_t channel) { return (channel - kHostChannels) / kGpuChannels; }

void add(Extremes& extremes, size_t channel, double value) {
  extremes.ranges[channel].add(value);
  if (isThrottle(channel)) extremes.throttleBits[gpuOf(channel)] |= static_cast<uint32_t>(value);
}

}  // namespace

Ledger::Ledger(double intervalSeconds) : intervalSeconds_(intervalSeconds) { setGpuCount(0); }

void Ledger::setGpuCount(size_t count) {
  gauges_.resize(kHostChannels + count * kGpuChannels);
  faults_.resize(gauges_.size(), {"", kNotReadYet});
  meters_.resize(count);
  const auto fitEdge = [&](Edge& edge) {
    edge.gauges.resize(gauges_.size());
    edge.gpus.resize(count);
  };
  fitEdge(now_);
  fitEdge(rowStart_);
  fit(row_);
  for (Window& window : windows_) {
    fitEdge(window.start);
    fit(window.extremes);
  }
  ++faultVersion_;
}

void Ledger::fit(Extremes& extremes) const {
  extremes.ranges.resize(gauges_.size());
  extremes.throttleBits.resize(meters_.size());
}

void Ledger::clear(Extremes& extremes) const {
  extremes.ranges.assign(gauges_.size(), {});
  extremes.throttleBits.assign(meters_.size(), 0);
}

void Ledger::note(size_t channel, double since, double value) {
  explain(channel, {});
  add(row_, channel, value);
  WindowId id = newest_;
  while (id != kNone && windows_[id].start.time > since) id = windows_[id].previous;
  if (id != kNone) add(windows_[id].extremes, channel, value);
}

void Ledger::hold(size_t channel, double time, double value, double lifeSeconds) {
  gauges_[channel].hold(time, value, lifeSeconds);
  note(channel, time, value);
}

void Ledger::cover(size_t channel, double from, double to, double value, double lifeSeconds) {
  gauges_[channel].cover(from, to, value, lifeSeconds);
  note(channel, from, value);
}

void Ledger::plot(size_t channel, double time, double value, double lifeSeconds) {
  gauges_[channel].hold(time, value, lifeSeconds);
  row_.ranges[channel].add(value);
}

void Ledger::fold(size_t channel, double peak) {
  explain(channel, {});
  row_.ranges[channel].add(peak);
  if (newest_ != kNone) windows_[newest_].extremes.ranges[channel].add(peak);
}

void Ledger::drop(size_t channel, double time, Fault fault) {
  // Just before `time`, so that an edge at `time` itself sees no value.
  gauges_[channel].expire(time - 1e-9);
  explain(channel, fault);
}

void Ledger::explain(size_t channel, Fault fault) {
  if (faults_[channel].code == fault.code) return;
  faults_[channel] = fault;
  ++faultVersion_;
}

void Ledger::takeEdge(double time, bool unsynchronized) {
  now_.time = time;
  now_.unsynchronized = unsynchronized;
  for (size_t channel = 0; channel < gauges_.size(); ++channel) now_.gauges[channel] = gauges_[channel].at(time);
  for (size_t gpu = 0; gpu < meters_.size(); ++gpu) now_.gpus[gpu].energy = meters_[gpu].mark(time);
}

Ledger::WindowId Ledger::open(int path) {
  if (unused_.empty()) {
    unused_.push_back(static_cast<WindowId>(windows_.size()));
    windows_.emplace_back();
  }
  const WindowId id = unused_.back();
  unused_.pop_back();
  Window& window = windows_[id];
  window.start = now_;
  clear(window.extremes);
  window.open = true;
  window.path = path;
  window.previous = newest_;
  window.next = kNone;
  if (newest_ != kNone) windows_[newest_].next = id;
  return newest_ = id;
}

Ledger::WindowId Ledger::openWithPast() {
  const WindowId id = open();
  Window& window = windows_[id];
  window.start.ticks = 0;
  for (GpuMark& gpu : window.start.gpus) gpu.samples = 0;
  for (size_t channel = 0; channel < gauges_.size(); ++channel) {
    const double value = now_.gauges[channel].value;
    if (!std::isnan(value)) add(window.extremes, channel, value);
  }
  return id;
}

bool Ledger::isOpen(WindowId id) const {
  return id >= 0 && static_cast<size_t>(id) < windows_.size() && windows_[id].open;
}

std::vector<OpenSection> Ledger::openSections() const {
  WindowId id = newest_;
  while (id != kNone && windows_[id].previous != kNone) id = windows_[id].previous;
  std::vector<OpenSection> sections;
  for (; id != kNone && sections.size() < Journal::kMaxOpen; id = windows_[id].next) {
    if (windows_[id].path != kNoPath) sections.push_back({windows_[id].path, windows_[id].start.time});
  }
  return sections;
}

void Ledger::peek(WindowId id, Measurement& out) {
  const Window& window = windows_[id];
  const Extremes* inside = &window.extremes;
  if (window.next != kNone) {
    scratch_ = window.extremes;
    for (WindowId later = window.next; later != kNone; later = windows_[later].next) {
      scratch_.add(windows_[later].extremes);
    }
    inside = &scratch_;
  }
  measure(window.start, now_, *inside, gauges_, intervalSeconds_, out);
}

void Ledger::close(WindowId id, Measurement& out) {
  peek(id, out);
  Window& window = windows_[id];
  if (window.previous != kNone) {
    windows_[window.previous].extremes.add(window.extremes);
    windows_[window.previous].next = window.next;
  }
  (window.next == kNone ? newest_ : windows_[window.next].previous) = window.previous;
  window.open = false;
  unused_.push_back(id);
}

void Ledger::startRows(double time) {
  rowStart_.time = time;
  for (size_t channel = 0; channel < gauges_.size(); ++channel) rowStart_.gauges[channel] = gauges_[channel].at(time);
  clear(row_);
}

Row Ledger::takeRow(double time) {
  Row row{rowStart_.time, time - rowStart_.time, std::vector<double>(gauges_.size())};
  for (size_t channel = 0; channel < gauges_.size(); ++channel) {
    const GaugeMark &first = rowStart_.gauges[channel], last = gauges_[channel].at(time);
    Range range = row_.ranges[channel];
    const Combine combine = rowCombineOf(channel);
    double& value = row.values[channel];
    if (range.empty()) {
      value = last.value;
    } else if (combine == Combine::kBits) {
      value = row_.throttleBits[gpuOf(channel)];
    } else if (combine == Combine::kPeak || last.covered <= first.covered) {
      value = range.max;
    } else {
      range.add(first.value);
      value = std::clamp((last.integral - first.integral) / (last.covered - first.covered), range.min, range.max);
    }
  }
  startRows(time);
  return row;
}

}  // namespace tensorglass
