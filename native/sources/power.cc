// A card's power, and its energy counter.
#include <algorithm>

#include "sources/nvml_polling.h"
#include "sources/sample_buffer.h"
#include "sources/shared_reading.h"
#include "sources/sources.h"

namespace tensorglass {
namespace {

// Long enough for a failed read, and for another process to take over.
constexpr double kCounterLifeSeconds = 3.5;

// Each read of the counter may take energy off it. Another process takes over only when the last reader has fallen
// silent, so that readings come from one process.
constexpr SharedReading::Turns kCounterTurns{1, 1.5};
// A little under the schedule's period, so that a tick that comes early still has its turn.
constexpr SharedReading::Turns kPowerTurns{0.8 * kCardRefreshSeconds, 0};

// These two sensors refuse now and then while another program polls them, so a first refusal proves nothing.
constexpr Schedule kSchedule = [] {
  Schedule schedule{Thread::kFast, kCardRefreshSeconds};
  schedule.maxRefusals = 5;
  return schedule;
}();

class EnergyCounterSource : public Source {
 public:
  explicit EnergyCounterSource(const GpuTarget& gpu) : nvml_(gpu.drivers->nvml), card_(gpu.card), uuid_(gpu.cardUuid) {}

  // Most reads only look at what another profiler has published.
  Schedule schedule() const override { return kSchedule; }

  Outcome read(Readings& out, double lifeSeconds) override {
    // Not in the constructor, which runs on the JS thread, since it searches /proc.
    if (!shared_) shared_.emplace(uuid_, &CardSlots::energy, kCounterTurns);
    if (const double before = monotonicSeconds(); shared_->takeTurn(before)) {
      const auto joules = nvml_.energy(card_);
      isMissing_ = !shared_->hasGivenAny() && isUnsupported(joules.fault);
      if (joules.fault) return outcomeOf(joules.fault);
      shared_->publish((before + monotonicSeconds()) / 2, joules.value);
    }
    const double life = std::max(lifeSeconds, kCounterLifeSeconds);
    const auto reading = shared_->takeNew(life);
    if (!reading) return {Outcome::kNothingNew};
    out.addEnergyCounter({reading->time, reading->value, reading->reader}, life);
    return {};
  }

  bool isMissing() const { return isMissing_; }

 private:
  const Nvml& nvml_;
  const NvmlDevice card_;
  const std::string uuid_;
  std::optional<SharedReading> shared_;
  std::atomic<bool> isMissing_{false};
};

class PowerSource : public Source {
 public:
  PowerSource(const GpuTarget& gpu, std::shared_ptr<const EnergyCounterSource> counter)
      : nvml_(gpu.drivers->nvml),
        card_(gpu.card),
        uuid_(gpu.cardUuid),
        counter_(std::move(counter)),
        buffer_(nvml_, card_, abi::kPowerSamples, kPower) {}

  Schedule schedule() const override { return kSchedule; }

  Outcome read(Readings& out, double lifeSeconds) override {
    // The driver's 20 ms samples miss less. What reading them does to a counter is unknown, so they serve only where
    // there is none.
    if (counter_->isMissing() && buffer_.read(out, lifeSeconds)) return {};
    if (!shared_) shared_.emplace(uuid_, &CardSlots::power, kPowerTurns);
    const double time = monotonicSeconds();
    if (shared_->takeTurn(time)) {
      const auto watts = nvml_.power(card_);
      if (watts.fault) {
        out.explain(kPower, watts.fault);
        return outcomeOf(watts.fault);
      }
      shared_->publish(time, watts.value);
    }
    const auto reading = shared_->takeNew(lifeSeconds + monotonicSeconds() - time);
    if (!reading) return {Outcome::kNothingNew};
    out.addSample(kPower, time, reading->value, lifeSeconds);
    return {};
  }

 private:
  const Nvml& nvml_;
  const NvmlDevice card_;
  const std::string uuid_;
  const std::shared_ptr<const EnergyCounterSource> counter_;
  SampleBuffer buffer_;
  std::optional<SharedReading> shared_;
};

}  // namespace

std::pair<std::shared_ptr<Source>, std::shared_ptr<Source>> powerSources(const GpuTarget& gpu) {
  const auto counter = std::make_shared<EnergyCounterSource>(gpu);
  return {std::make_shared<PowerSource>(gpu, counter), counter};
}

}  // namespace tensorglass
