// What the sources that ask NVML have in common.
#pragma once

#include <memory>
#include <utility>

#include "base/clock.h"
#include "driver/nvml_gateway.h"
#include "sources/source.h"

namespace tensorglass {

// Power and energy step every 100 ms, and utilization no more often. Asking within 50 ms brings stray errors and zeros.
constexpr double kCardRefreshSeconds = 0.1;

inline Outcome outcomeOf(Fault fault) {
  if (!fault) return {};
  if (isLost(fault)) return {Outcome::kLost, fault};
  if (isUnsupported(fault)) return {Outcome::kRefused, fault};
  return {isNotReady(fault) ? Outcome::kNothingNew : Outcome::kFailed, fault};
}

inline Outcome addPolled(Readings& out, size_t channel, double time, const Result<double>& reading,
                         double lifeSeconds) {
  if (reading.fault) {
    out.explain(channel, reading.fault);
  } else {
    out.addSample(channel, time, reading.value, lifeSeconds);
  }
  return outcomeOf(reading.fault);
}

// A source that is one call for one channel. `call` returns a Result<double>.
template <class Call>
std::shared_ptr<Source> polledSource(GpuChannel channel, Schedule schedule, Call call) {
  class Polled : public Source {
   public:
    Polled(GpuChannel channel, Schedule schedule, Call call)
        : channel_(channel), schedule_(schedule), call_(std::move(call)) {}
    Schedule schedule() const override { return schedule_; }
    Outcome read(Readings& out, double lifeSeconds) override {
      const double time = monotonicSeconds();
      return addPolled(out, channel_, time, call_(), lifeSeconds);
    }

   private:
    const GpuChannel channel_;
    const Schedule schedule_;
    const Call call_;
  };
  return std::make_shared<Polled>(channel, schedule, std::move(call));
}

}  // namespace tensorglass
