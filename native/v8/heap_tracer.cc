#include "v8/heap_tracer.h"

#include <algorithm>

#include "record/json_text.h"

namespace tensorglass {
namespace {

constexpr double kMinGrowthBytes = 8 << 20, kMinGrowthShare = 0.2;
// What a job loads in this time is no growth to look into, unless a collection shows it by then.
constexpr double kStartUpSeconds = 2;
// V8 frees dead buffers on another thread, a little after the collection.
constexpr double kSettleSeconds = 0.05;
// The least time between two records of a kind. The shares are of the run's time so far.
constexpr double kMinRecordShare = 0.005, kMinScavengeShare = 0.02, kMinScavengeSeconds = 0.1;

constexpr double kCoarseBytes = 256 << 10;
// The profiler sees only the small object that stands for a buffer, so it samples finely for a spell. Each sample costs
// some microseconds, and a spell has about this many, spread over at least this long.
constexpr double kFineSamples = 30'000, kMinFineSeconds = 4, kFinestBytes = 256;
constexpr size_t kMaxStacks = 100, kMaxUntaken = 4;

constexpr double kMinForcePeriodSeconds = 0.5, kForcePeriodShare = 0.05, kForcePeriodPerCost = 10;

thread_local HeapTracer* samplingTracer = nullptr;
thread_local bool hasYielded = false;

}  // namespace

HeapTracer::HeapTracer(Options options) : options_(std::move(options)), levels_(options_.isolate.heap()) {
  usedAfterBytes_ = levels_.usedBytes;
  base_ = {startedAt_, levels_.usedBytes, levels_.bufferBytes};
}

HeapTracer::~HeapTracer() {
  settle();
  stopSampling();
}

void HeapTracer::yieldToJob() {
  hasYielded = true;
  if (samplingTracer) samplingTracer->stopSampling();
}

void HeapTracer::onReading(const HeapLevels& levels) {
  levels_ = levels;
  if (latest_) latest_->bufferBytes = std::min(latest_->bufferBytes, levels.bufferBytes);
  if (sampling_ || isStartingUp_) checkGrowth();
}

// Sampling slows the job, and a healthy one may have no full collection for hours. No collection keeps more than is
// there now, so any reading can tell that growth has ended, or was only garbage.
void HeapTracer::checkGrowth() {
  const double now = monotonicSeconds();
  if (isStartingUp_ && now >= startedAt_ + kStartUpSeconds) {
    isStartingUp_ = false;
    if (!sampling_) base_.heapBytes = usedAfterBytes_;
  }
  const auto isNear = [&](const Collection& base, double heapRiseBytes) {
    return usedAfterBytes_ - base.heapBytes < std::max(kMinGrowthBytes, heapRiseBytes) &&
           levels_.bufferBytes - base.bufferBytes < kMinGrowthBytes;
  };
  // A steady leak repeats its last rise well within twice the time.
  const bool isOverdue = now - base_.at > 2 * lastRiseSeconds_ + kMinFineSeconds;
  hasGrowthEnded_ |= sampling_ && (isNear(beforeSampling_, 0) || (isOverdue && isNear(base_, lastRiseBytes_)));
}

void HeapTracer::onCollection(bool isFull, double usedBeforeBytes) {
  allocatedBytes_ += std::max(0.0, usedBeforeBytes - usedAfterBytes_);
  usedAfterBytes_ = levels_.usedBytes;
  if (!isFull) return writeScavenge();
  // A forced collection is several in a row, of which the last counts.
  if (!isForcing_) settle();
  latest_ = {monotonicSeconds(), levels_.usedBytes, levels_.bufferBytes,
             std::max(0.0, usedBeforeBytes - levels_.usedBytes)};
  isLatestRead_ = false;
}

void HeapTracer::writeScavenge() {
  const double now = monotonicSeconds();
  if (now - scavengeWrittenAt_ < std::max(kMinScavengeSeconds, kMinScavengeShare * (now - startedAt_))) return;
  scavengeWrittenAt_ = now;
  std::string text;
  beginRecord(text, "scavenged", now - options_.file->origin());
  appendNumber(text, ",\"heapBytes\":", levels_.usedBytes);
  options_.file->append(text + "}\n");
}

void HeapTracer::onInterrupt() {
  if (options_.forcesCollections && monotonicSeconds() >= forceAt_) force(monotonicSeconds());
  if (!std::exchange(isLatestRead_, true) && sampling_ && latest_) readSurvivors();
  if (latest_ && monotonicSeconds() >= latest_->at + kSettleSeconds) settle();
  if (std::exchange(hasGrowthEnded_, false)) stopSampling();
  if (!std::exchange(isSteered_, true)) steer();
  // The job may have come to allocate much faster than the spell was planned for.
  if (isFine() && samplesTaken() > 2 * kFineSamples) startSampling(kCoarseBytes);
}

void HeapTracer::force(double now) {
  settle();
  isForcing_ = true;
  collectAllGarbage(options_.isolate);
  isForcing_ = false;
  forceAt_ = now + std::max({kMinForcePeriodSeconds, kForcePeriodShare * (now - startedAt_),
                             kForcePeriodPerCost * (monotonicSeconds() - now)});
}

void HeapTracer::settle() {
  if (!latest_) return;
  settled_ = *std::exchange(latest_, std::nullopt);
  isSteered_ = false;
  if (settled_.at - writtenAt_ < kMinRecordShare * (settled_.at - startedAt_)) return;
  writtenAt_ = settled_.at;
  std::string text;
  beginRecord(text, "collected", settled_.at - options_.file->origin());
  appendNumber(text, ",\"heapBytes\":", settled_.heapBytes);
  appendNumber(text, ",\"bufferBytes\":", settled_.bufferBytes);
  appendNumber(text, ",\"freedBytes\":", settled_.freedBytes);
  options_.file->append(text + "}\n");
}

void HeapTracer::steer() {
  base_.heapBytes = std::min(base_.heapBytes, settled_.heapBytes);
  base_.bufferBytes = std::min(base_.bufferBytes, settled_.bufferBytes);
  const bool haveBuffersGrown = settled_.bufferBytes - base_.bufferBytes >= kMinGrowthBytes;
  const double seconds = settled_.at - base_.at;
  if (isFine() && samplesTaken() >= kFineSamples) startSampling(kCoarseBytes);
  if (!haveBuffersGrown && settled_.heapBytes - base_.heapBytes < kMinGrowthBytes) return;
  if (!sampling_) beforeSampling_ = base_;
  const double spellBytes = (allocatedBytes_ - allocatedAtBase_) / seconds * std::max(kMinFineSeconds, 1.5 * seconds);
  const double fineBytes = std::clamp(spellBytes / kFineSamples, kFinestBytes, kCoarseBytes);
  // Spells come ever less often. But one that was planned while the job allocated far more, as at its start, begins
  // anew.
  if (haveBuffersGrown && (isFine() ? fineBytes < sampling_->intervalBytes / 2 : settled_.at >= fineAllowedAt_)) {
    startSampling(fineBytes);
    fineAllowedAt_ = settled_.at + 3 * (settled_.at - startedAt_);
  } else if (!sampling_) {
    startSampling(kCoarseBytes);
  }
  lastRiseBytes_ = settled_.heapBytes - base_.heapBytes;
  base_ = settled_;
  allocatedAtBase_ = allocatedBytes_;
  lastRiseSeconds_ = seconds;
}

bool HeapTracer::isFine() const { return sampling_ && sampling_->intervalBytes < kCoarseBytes; }

void HeapTracer::startSampling(double intervalBytes) {
  stopSampling();
  if (!options_.samples || hasYielded || !startHeapSampling(options_.isolate, intervalBytes)) return;
  sampling_ = {intervalBytes, allocatedBytes_, settled_, 0, {}};
  samplingTracer = this;
}

void HeapTracer::stopSampling() {
  if (!sampling_) return;
  stopHeapSampling(options_.isolate);
  sampling_.reset();
  samplingTracer = nullptr;
}

double HeapTracer::samplesTaken() const {
  const double sinceCollection = std::max(0.0, levels_.usedBytes - usedAfterBytes_);
  return (allocatedBytes_ + sinceCollection - sampling_->allocatedAtStart) / sampling_->intervalBytes;
}

void HeapTracer::readSurvivors() {
  Collection& last = sampling_->lastRead;
  const Collection now{latest_->at, latest_->heapBytes, settled_.bufferBytes};
  const auto hasGrown = [](double from, double to) {
    return to - from >= std::max(kMinGrowthBytes, kMinGrowthShare * from);
  };
  const bool wantsBuffers = isFine() && (sampling_->reads == 0 || hasGrown(last.bufferBytes, now.bufferBytes));
  if (!wantsBuffers && !hasGrown(last.heapBytes, now.heapBytes)) return;

  CallTree tree(options_.rules);
  std::string text;
  beginRecord(text, "survivors", now.at - options_.file->origin());
  appendNumber(text, ",\"intervalBytes\":", sampling_->intervalBytes);
  appendNumber(text, ",\"grownBytes\":", std::max(0.0, now.heapBytes - last.heapBytes));
  text += ",\"bytes\":[";
  std::unordered_map<uint32_t, double> bytesRead;
  std::vector<StackId> stacks;
  for (const LiveAllocations& live : readHeapSamples(options_.isolate, kMaxStacks)) {
    appendNumber(text, separatorIn(text), stacks.emplace_back(tree.add(live.frames, kEmptyStack)));
    appendNumber(text, ",", bytesRead[live.id] = live.bytes);
    appendNumber(text, ",", sampling_->bytesRead[live.id]);
  }
  CallTree::Told told;
  tree.writeDefinitions(text += "],", stacks, told);
  text += "}\n";
  last = now;
  sampling_->bytesRead = std::move(bytesRead);
  ++sampling_->reads;

  if (!options_.file->isSummarizing()) options_.file->append(text);
  if (untaken_.size() == kMaxUntaken) untaken_.erase(untaken_.begin());
  untaken_.push_back(std::move(text));
}

}  // namespace tensorglass
