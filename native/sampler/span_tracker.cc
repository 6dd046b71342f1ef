#include "sampler/span_tracker.h"

#include <utility>

namespace tensorglass {
namespace {

constexpr size_t kMinPrunedSize = 16;

// Of a channel's position among all.
constexpr size_t gpuOf(size_t channel) { return (channel - kHostChannels) / kGpuChannels; }
constexpr size_t withinGpu(size_t channel) { return (channel - kHostChannels) % kGpuChannels; }
constexpr bool isInHistory(size_t channel) { return channel >= kHostChannels && hasHistory(withinGpu(channel)); }

}  // namespace

SpanTracker::SpanTracker(double intervalSeconds) : intervalSeconds_(intervalSeconds) { setGpuCount(0); }

void SpanTracker::setGpuCount(size_t count) {
  const auto refit = [](auto& list, size_t kept, size_t size) {
    list.resize(kept);
    list.resize(size);
  };
  const auto refitEdge = [&](Edge& edge) {
    refit(edge.channels, kHostChannels, channelOf(count, 0));
    refit(edge.gpus, 0, count);
  };
  refit(channels_, kHostChannels, channelOf(count, 0));
  refit(cards_, 0, count);
  refitEdge(now_);
  refitEdge(rowStart_);
  for (Span& span : spans_) refitEdge(span.start);
  ++faultVersion_;
}

std::vector<double> SpanTracker::startsWith(std::vector<double> starts) const {
  for (SpanId id = oldest_; id != kNone; id = spans_[id].next) starts.push_back(spans_[id].start.time);
  // Of the open spans, only one that was backdated is out of order.
  if (!std::is_sorted(starts.begin(), starts.end())) std::sort(starts.begin(), starts.end());
  return starts;
}

template <class History>
void SpanTracker::prune(History& history) {
  // Pruning leaves at most two entries for each open span.
  if (history.size() >= kMinPrunedSize + 3 * openCount()) history.keepFor(startsWith({}));
}

void SpanTracker::addExtreme(size_t channel, double since, double value) {
  Channel& each = channels_[channel];
  explain(channel, {});
  each.inRow.add(value);
  each.extremes.add(since, value);
  if (channelSpecAt(channel).rows == RowRule::kBits) each.extremes.addBits(since, static_cast<uint32_t>(value));
  prune(each.extremes);
}

void SpanTracker::addSample(size_t channel, double time, double value, double lifeSeconds) {
  if (isInHistory(channel)) {
    explain(channel, {});
    return cards_[gpuOf(channel)].addSample(withinGpu(channel), time, value, lifeSeconds);
  }
  channels_[channel].gauge.addSample(time, value, lifeSeconds);
  addExtreme(channel, time, value);
}

void SpanTracker::addMean(size_t channel, double from, double to, double value, double lifeSeconds) {
  channels_[channel].gauge.addMean(from, to, value, lifeSeconds);
  addExtreme(channel, from, value);
}

void SpanTracker::addLevel(size_t channel, double time, double value, double lifeSeconds) {
  channels_[channel].gauge.addSample(time, value, lifeSeconds);
  channels_[channel].inRow.add(value);
}

void SpanTracker::addHostHighWater(double time, double bytes) {
  if (bytes > highWaterBytes_) {
    const double withChildren = bytes + std::fmax(value(kChildResident, time), 0);
    Channel& resident = channels_[kHostMemory];
    resident.extremes.addPeak(highWaterTime_, withChildren);
    prune(resident.extremes);
    resident.inRow.add(withChildren);
  }
  highWaterBytes_ = std::fmax(highWaterBytes_, bytes);
  highWaterTime_ = std::max(highWaterTime_, time);
}

void SpanTracker::addPeak(const Peak& peak) {
  Channel& channel = channels_[peak.channel];
  if (peak.isTotal) return channel.gauge.addSample(now_.time, peak.value, INFINITY);
  explain(peak.channel, peak.fault);
  channel.peakWasTaken = !peak.fault || peak.fault.code == kUnused;
  if (peak.fault) return;
  channel.inRow.add(peak.value);
  channel.extremes.addPeak(now_.time, peak.value);
  prune(channel.extremes);
}

void SpanTracker::addGap(size_t channel, double time, Fault fault) {
  // Just before `time`, so that an edge at `time` itself sees no value.
  channels_[channel].gauge.expire(time - 1e-9);
  if (isInHistory(channel)) cards_[gpuOf(channel)].expire(withinGpu(channel), time - 1e-9);
  explain(channel, fault);
}

void SpanTracker::explain(size_t channel, Fault fault) {
  if (channels_[channel].fault.code == fault.code) return;
  channels_[channel].fault = fault;
  ++faultVersion_;
}

void SpanTracker::takeEdge(double time, Unwaited unwaited) {
  now_.time = time;
  now_.unwaited = unwaited;
  for (size_t index = 0; index < channels_.size(); ++index) {
    Channel& channel = channels_[index];
    now_.channels[index] = {channel.gauge.at(time), std::exchange(channel.peakWasTaken, false)};
  }
}

SpanTracker::SpanId SpanTracker::open(int path) {
  if (unused_.empty()) {
    unused_.push_back(static_cast<SpanId>(spans_.size()));
    spans_.emplace_back();
  }
  const SpanId id = unused_.back();
  unused_.pop_back();
  Span& span = spans_[id];
  span.start = now_;
  span.open = true;
  span.path = path;
  span.previous = newest_;
  span.next = kNone;
  (newest_ == kNone ? oldest_ : spans_[newest_].next) = id;
  return newest_ = id;
}

SpanTracker::SpanId SpanTracker::openWithPast() {
  const SpanId id = open();
  Edge& start = spans_[id].start;
  start.ticks = 0;
  for (GpuMark& gpu : start.gpus) gpu.samples = 0;
  for (size_t channel = 0; channel < channels_.size(); ++channel) {
    const double value = now_.channels[channel].value;
    if (!std::isnan(value)) addExtreme(channel, now_.time, value);
  }
  return id;
}

bool SpanTracker::isOpen(SpanId id) const {
  return id >= 0 && static_cast<size_t>(id) < spans_.size() && spans_[id].open;
}

std::vector<OpenSection> SpanTracker::openSections() const {
  std::vector<OpenSection> sections;
  for (SpanId id = oldest_; id != kNone && sections.size() < PendingRecords::kMaxOpen; id = spans_[id].next) {
    if (spans_[id].path != kNoPath) sections.push_back({spans_[id].path, spans_[id].start.time, id});
  }
  return sections;
}

void SpanTracker::peek(SpanId id, Measurement& out) const {
  measure(spans_[id].start, now_, channels_, intervalSeconds_, out);
  revise(out);
}

double SpanTracker::value(size_t channel, double time) const {
  if (isInHistory(channel)) return cards_[gpuOf(channel)].valueAt(withinGpu(channel), time);
  return channels_[channel].gauge.at(time).value;
}

double SpanTracker::settledUntil() const {
  double time = INFINITY;
  for (const CardHistory& card : cards_) time = std::min(time, card.settledUntil());
  return time;
}

void SpanTracker::revise(Measurement& measurement) const {
  const double minPolledSeconds = std::max(kMinMeasuredSeconds, kMinMeasuredTicks * intervalSeconds_);
  for (size_t gpu = 0; gpu < cards_.size(); ++gpu)
    cards_[gpu].measure(measurement.start, measurement.end, minPolledSeconds, &measurement.figures[figureOf(gpu, 0)]);
}

void SpanTracker::revise(Row& row) const {
  for (size_t channel = kHostChannels; channel < row.values.size(); ++channel) {
    if (isInHistory(channel))
      row.values[channel] = cards_[gpuOf(channel)].meanOver(withinGpu(channel), row.start, row.start + row.seconds);
  }
}

void SpanTracker::close(SpanId id, int path, Measurement& out) {
  peek(id, out);
  Span& span = spans_[id];
  (span.previous == kNone ? oldest_ : spans_[span.previous].next) = span.next;
  (span.next == kNone ? newest_ : spans_[span.next].previous) = span.previous;
  span.open = false;
  unused_.push_back(id);
  if (path <= kNoPath) return;
  if (static_cast<size_t>(path) >= countedTimes_.size()) countedTimes_.resize(path + 1);
  const auto cpuAt = [](const Edge& edge) { return edge.channels[kCpu].integral + edge.channels[kChildCpu].integral; };
  first_.assign({span.start.time, cpuAt(span.start)});
  last_.assign({now_.time, cpuAt(now_)});
  countedTimes_[path].add(first_, last_, out.uncounted);
  prune(countedTimes_[path]);
  if (out.uncounted.empty()) return;
  const double seconds = std::max(out.uncounted[0], 0.0);
  // CPU time is read late and then corrected, so only its sum over a path is sure to be positive.
  out.uncounted[1] = seconds > 0 ? out.uncounted[1] / seconds : 0;
  out.uncounted[0] = seconds;
  for (size_t gpu = 0; gpu < cards_.size(); ++gpu)
    out.uncounted.push_back(seconds * std::fmax(out.figures[figureOf(gpu, kPowerMeanWatts)].value, 0));
  for (double& amount : out.uncounted) amount = roundTo<kDurationDecimals>(amount);
}

void SpanTracker::startRows(double time) {
  rowStart_.time = time;
  for (size_t index = 0; index < channels_.size(); ++index) {
    rowStart_.channels[index] = {channels_[index].gauge.at(time)};
    channels_[index].inRow = {};
  }
}

Row SpanTracker::takeRow(double time) {
  Row row{rowStart_.time, time - rowStart_.time, std::vector<double>(channels_.size())};
  for (size_t index = 0; index < channels_.size(); ++index) {
    const Channel& channel = channels_[index];
    const GaugeMark &first = rowStart_.channels[index], last = channel.gauge.at(time);
    const RowRule rule = channelSpecAt(index).rows;
    Range range = channel.inRow;
    double& value = row.values[index];
    if (range.empty()) {
      value = last.value;
    } else if (rule == RowRule::kBits) {
      value = channel.extremes.bitsSince(rowStart_.time) | static_cast<uint32_t>(range.max);
    } else if (rule == RowRule::kPeak || last.covered <= first.covered) {
      value = range.max;
    } else {
      range.add(first.value);
      value = std::clamp((last.integral - first.integral) / (last.covered - first.covered), range.min, range.max);
    }
  }
  startRows(time);
  revise(row);
  return row;
}

}  // namespace tensorglass
