// Temperature, clocks, and the reasons for lowered clocks.
#include "sources/nvml_polling.h"
#include "sources/sources.h"

namespace tensorglass {

void addHealthSources(Sources& sources, const GpuTarget& gpu) {
  constexpr Schedule kSchedule{Thread::kSlow, 2 * kCardRefreshSeconds};
  const Nvml* nvml = &gpu.drivers->nvml;
  const NvmlDevice card = gpu.card;
  const auto add = [&](GpuChannel channel, auto call) {
    sources.scheduled.push_back(polledSource(channel, kSchedule, call));
  };
  add(kTemperature, [=] { return nvml->temperature(card); });
  add(kSmClock, [=] { return nvml->clock(card, abi::kSmClock); });
  add(kMemoryClock, [=] { return nvml->clock(card, abi::kMemoryClock); });
  add(kThrottle, [=] { return nvml->throttleReasons(card); });
}

}  // namespace tensorglass
