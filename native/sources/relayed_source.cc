// Under `tensorglass run`, the launcher reads a card's sensors, and the job's processes take its values.
#include "base/clock.h"
#include "base/tree_memory.h"
#include "sources/sources.h"

namespace tensorglass {
namespace {

// Passes a source's readings on, and adds its samples and means to a log.
class LoggedReadings final : public Readings {
 public:
  LoggedReadings(Readings& out, SourceLog& log) : out_(out), log_(log) {}

  void addPastSample(size_t channel, double time, double arrivedAt, double value, double lifeSeconds) override {
    append(channel, /*isMean=*/false, time, monotonicSeconds(), value, lifeSeconds);
    out_.addPastSample(channel, time, arrivedAt, value, lifeSeconds);
  }
  void addMean(size_t channel, double from, double to, double value, double lifeSeconds) override {
    append(channel, /*isMean=*/true, from, to, value, lifeSeconds);
    out_.addMean(channel, from, to, value, lifeSeconds);
  }
  void addBuffered(size_t channel, const BufferedMeans& means, double lifeSeconds) override {
    out_.addBuffered(channel, means, lifeSeconds);
  }
  void addLevel(size_t channel, double time, double value, double lifeSeconds) override {
    out_.addLevel(channel, time, value, lifeSeconds);
  }
  void addHostHighWater(double time, double bytes) override { out_.addHostHighWater(time, bytes); }
  void addEnergyCounter(const CounterReading& reading, double lifeSeconds) override {
    out_.addEnergyCounter(reading, lifeSeconds);
  }
  void addGap(size_t channel, Fault fault) override { out_.addGap(channel, fault); }
  void explain(size_t channel, Fault fault) override { out_.explain(channel, fault); }

 private:
  void append(size_t channel, bool isMean, double from, double to, double value, double lifeSeconds) {
    SourceLog::Entry& entry = log_.entries[log_.count % SourceLog::kCapacity];
    entry.channel = static_cast<uint32_t>(channel);
    entry.isMean = isMean;
    entry.from = from;
    entry.to = to;
    entry.value = value;
    entry.lifeSeconds = lifeSeconds;
    ++log_.count;
  }

  Readings& out_;
  SourceLog& log_;
};

class RelayedSource : public Source {
 public:
  RelayedSource(std::shared_ptr<Source> own, std::string uuid, size_t index, CardRelay relay)
      : own_(std::move(own)), uuid_(std::move(uuid)), index_(index), relay_(relay) {}

  Schedule schedule() const override { return own_->schedule(); }

  Outcome read(Readings& out, double lifeSeconds) override {
    // Not in the constructor, which runs on the JS thread, since it searches /proc.
    const bool isFirst = log_ == nullptr;
    if (isFirst) log_ = &slotsOf(uuid_).sources[index_];
    if (relay_.part == CardRelay::kLeads) return lead(out, lifeSeconds);
    // A read of its own tells this process why a sensor gives nothing, and covers for a launcher that has gone.
    const bool isFresh = std::abs(monotonicSeconds() - log_->readAt) < kFreshShareOfLife * lifeSeconds;
    if (!isFirst && isFresh && log_->intervalSeconds == relay_.intervalSeconds) return follow(out);
    const Outcome outcome = own_->read(out, lifeSeconds);
    next_ = log_->count;
    return outcome;
  }

 private:
  static constexpr double kFreshShareOfLife = 0.6;

  Outcome lead(Readings& out, double lifeSeconds) {
    LoggedReadings logged(out, *log_);
    const Outcome outcome = own_->read(logged, lifeSeconds);
    log_->intervalSeconds = relay_.intervalSeconds;
    if (outcome.kind == Outcome::kRead) log_->readAt = monotonicSeconds();
    return outcome;
  }

  Outcome follow(Readings& out) {
    const uint64_t end = log_->count;
    Outcome outcome{Outcome::kNothingNew};
    for (next_ = std::max(next_, end - std::min<uint64_t>(end, SourceLog::kCapacity)); next_ < end; ++next_) {
      const SourceLog::Entry& entry = log_->entries[next_ % SourceLog::kCapacity];
      const size_t channel = entry.channel;
      const bool isMean = entry.isMean;
      const double from = entry.from, to = entry.to, value = entry.value, lifeSeconds = entry.lifeSeconds;
      // The launcher may have begun to overwrite it.
      if (log_->count - next_ >= SourceLog::kCapacity || channel >= kGpuChannels) continue;
      if (isMean) {
        out.addMean(channel, from, to, value, lifeSeconds);
      } else {
        out.addPastSample(channel, from, to, value, lifeSeconds);
      }
      outcome = {};
    }
    return outcome;
  }

  const std::shared_ptr<Source> own_;
  const std::string uuid_;
  const size_t index_;
  const CardRelay relay_;
  SourceLog* log_ = nullptr;
  uint64_t next_ = 0;
};

}  // namespace

void relaySources(std::vector<std::shared_ptr<Source>>& sources, const GpuTarget& gpu, CardRelay relay) {
  if (relay.part == CardRelay::kNone) return;
  for (size_t index = 0; index < std::min(sources.size(), CardSlots::kMaxSources); ++index)
    sources[index] = std::make_shared<RelayedSource>(sources[index], gpu.uuid, index, relay);
}

}  // namespace tensorglass
