// A card's power, and its energy counter.
#include <algorithm>

#include "sources/nvml_polling.h"
#include "sources/shared_reading.h"
#include "sources/sources.h"

namespace tensorglass {
namespace {

// Long enough for a failed read, and for another process to take over.
constexpr double kCounterLifeSeconds = 13;

// A read of the counter costs an H100 3 ms of CPU, and takes energy off that of other cards. Another process takes
// over only when the last reader has fallen silent, so that readings come from one process.
constexpr double kFirstCounterPeriodSeconds = 1.1, kCounterPeriodSeconds = 3.9, kCounterTakeOverSeconds = 5;
// A little under the schedule's period, so that a tick that comes early still has its turn.
constexpr SharedReading::Turns kPowerTurns{0.8 * kCardRefreshSeconds, 0};

// These two sensors refuse now and then while another program polls them, so a first refusal proves nothing.
constexpr int kMaxRefusals = 5;

class EnergyCounterSource : public Source {
 public:
  explicit EnergyCounterSource(const GpuTarget& gpu) : nvml_(gpu.drivers->nvml), card_(gpu.card), uuid_(gpu.cardUuid) {}

  // Most reads only look at what another profiler has published.
  Schedule schedule() const override {
    Schedule schedule{Thread::kSlow, 4 * kCardRefreshSeconds};
    schedule.maxRefusals = kMaxRefusals;
    schedule.ignoresInterval = true;
    return schedule;
  }

  Outcome read(Readings& out, double /*lifeSeconds*/) override {
    // Not in the constructor, which runs on the JS thread, since it searches /proc.
    if (!shared_) shared_.emplace(uuid_, &CardSlots::energy);
    const double before = monotonicSeconds();
    // The first readings come sooner, so that a short run is checked too.
    const double period = std::clamp((before - since_) / 2, kFirstCounterPeriodSeconds, kCounterPeriodSeconds);
    if (shared_->takeTurn(before, {period, kCounterTakeOverSeconds})) {
      const auto joules = nvml_.energy(card_);
      if (joules.fault) return outcomeOf(joules.fault);
      shared_->publish((before + monotonicSeconds()) / 2, joules.value);
    }
    const auto reading = shared_->takeNew(kCounterLifeSeconds);
    if (!reading) return {Outcome::kNothingNew};
    out.addEnergyCounter({reading->time, reading->value, reading->reader}, kCounterLifeSeconds);
    return {};
  }

 private:
  const Nvml& nvml_;
  const NvmlDevice card_;
  const std::string uuid_;
  const double since_ = monotonicSeconds();
  std::optional<SharedReading> shared_;
};

class PowerSource : public Source {
 public:
  explicit PowerSource(const GpuTarget& gpu) : nvml_(gpu.drivers->nvml), card_(gpu.card), uuid_(gpu.cardUuid) {}

  Schedule schedule() const override {
    Schedule schedule{Thread::kFast, kCardRefreshSeconds};
    schedule.maxRefusals = kMaxRefusals;
    return schedule;
  }

  Outcome read(Readings& out, double lifeSeconds) override {
    if (!shared_) shared_.emplace(uuid_, &CardSlots::power);
    const double time = monotonicSeconds();
    if (shared_->takeTurn(time, kPowerTurns)) {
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
  std::optional<SharedReading> shared_;
};

}  // namespace

std::shared_ptr<Source> powerSource(const GpuTarget& gpu) { return std::make_shared<PowerSource>(gpu); }

std::shared_ptr<Source> energyCounterSource(const GpuTarget& gpu) { return std::make_shared<EnergyCounterSource>(gpu); }

}  // namespace tensorglass
