// A card's power, and its energy counter.
#include <algorithm>

#include "sources/nvml_polling.h"
#include "sources/sample_buffer.h"
#include "sources/shared_counter.h"
#include "sources/sources.h"

namespace tensorglass {
namespace {

// Long enough for a failed read, and for another process to take over.
constexpr double kCounterLifeSeconds = 3.5;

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
    if (!counter_) counter_.emplace(uuid_);  // not on the JS thread, since it searches /proc
    if (const double before = monotonicSeconds(); counter_->takeTurn(before)) {
      const auto joules = nvml_.energy(card_);
      isMissing_ = newestTime_ == 0 && isUnsupported(joules.fault);
      if (joules.fault) return outcomeOf(joules.fault);
      counter_->publish((before + monotonicSeconds()) / 2, joules.value);
    }
    const auto reading = counter_->latest();
    const double life = std::max(lifeSeconds, kCounterLifeSeconds);
    if (!reading || reading->time == newestTime_ || monotonicSeconds() - reading->time > life) {
      return {Outcome::kNothingNew};
    }
    newestTime_ = reading->time;
    out.addEnergyCounter(*reading, life);
    return {};
  }

  bool isMissing() const { return isMissing_; }

 private:
  const Nvml& nvml_;
  const NvmlDevice card_;
  const std::string uuid_;
  std::optional<SharedCounter> counter_;
  double newestTime_ = 0;
  std::atomic<bool> isMissing_{false};
};

class PowerSource : public Source {
 public:
  PowerSource(const GpuTarget& gpu, std::shared_ptr<const EnergyCounterSource> counter)
      : nvml_(gpu.drivers->nvml),
        card_(gpu.card),
        counter_(std::move(counter)),
        buffer_(nvml_, card_, abi::kPowerSamples, kPower) {}

  Schedule schedule() const override { return kSchedule; }

  Outcome read(Readings& out, double lifeSeconds) override {
    // The driver's 20 ms samples miss less. What reading them does to a counter is unknown, so they serve only where
    // there is none.
    if (counter_->isMissing() && buffer_.read(out, lifeSeconds)) return {};
    return poll(out, kPower, lifeSeconds, [&] { return nvml_.power(card_); });
  }

 private:
  const Nvml& nvml_;
  const NvmlDevice card_;
  const std::shared_ptr<const EnergyCounterSource> counter_;
  SampleBuffer buffer_;
};

}  // namespace

void addPowerSources(Sources& sources, const GpuTarget& gpu) {
  const auto counter = std::make_shared<EnergyCounterSource>(gpu);
  // Power first, so that a counter's reading is held against the power of the same moment.
  sources.scheduled.push_back(std::make_shared<PowerSource>(gpu, counter));
  sources.scheduled.push_back(counter);
}

}  // namespace tensorglass
