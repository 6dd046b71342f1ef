// Prints JSON lines about one card. Arguments: its index, a mode, and the seconds to spend on each line.
//   sensors   what each NVML call costs, and how often its value changes
//   counter   the share of energy that the counter keeps while a sensor is polled
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "base/clock.h"
#include "driver/nvml_gateway.h"

using namespace tensorglass;

namespace {

void printMedian(const char* key, std::vector<double> values) {
  std::sort(values.begin(), values.end());
  if (values.empty()) {
    printf("\"%s\":null", key);
  } else {
    printf("\"%s\":%g", key, values[values.size() / 2]);
  }
}

template <class Read>
void probe(const char* name, double seconds, Read read) {
  std::vector<double> costs, periods;
  double last = 0, lastChange = 0;
  for (const double end = monotonicSeconds() + seconds; monotonicSeconds() < end; usleep(1000)) {
    const double before = monotonicSeconds();
    const Result<double> reading = read();
    if (reading.fault) continue;
    costs.push_back(monotonicSeconds() - before);
    if (costs.size() > 1 && reading.value != last) {
      if (lastChange > 0) periods.push_back(before - lastChange);
      lastChange = before;
    }
    last = reading.value;
  }
  printf("{\"sensor\":\"%s\",", name);
  printMedian("costSeconds", costs);
  printf(",");
  printMedian("refreshSeconds", periods);
  printf("}\n");
}

void probeCounter(const Nvml& nvml, NvmlDevice card, double seconds) {
  constexpr useconds_t kPause = 100000;  // a sensor that is asked again sooner may refuse
  const auto wattsWhile = [&](int hertz, const auto& read) {
    usleep(kPause);
    const double start = monotonicSeconds();
    const Result<double> first = nvml.energy(card);
    for (double due = start + 1.0 / hertz; due < start + seconds; due += 1.0 / hertz) {
      usleep(static_cast<useconds_t>(1e6 * std::max(0.0, due - monotonicSeconds())));
      read();
    }
    usleep(kPause);
    const Result<double> last = nvml.energy(card);
    return first.fault || last.fault ? NAN : (last.value - first.value) / (monotonicSeconds() - start);
  };
  const double undisturbed = wattsWhile(100, [] {});
  const auto print = [&](const char* name, int hertz, const auto& read) {
    const double share = wattsWhile(hertz, read) / undisturbed;
    printf("{\"sensor\":\"%s\",\"hertz\":%d,", name, hertz);
    printMedian("keptShare", std::isfinite(share) ? std::vector{share} : std::vector<double>{});
    printf("}\n");
  };
  for (const int hertz : {10, 50}) print("itself", hertz, [&] { nvml.energy(card); });
  print("instant power", 50, [&] { nvml.instantPower(card); });
  print("power", 50, [&] { nvml.power(card); });
}

void probeSensors(const Nvml& nvml, NvmlDevice card, double seconds) {
  std::vector<abi::nvmlSample_t> scratch;

  probe("utilization", seconds, [&] { return nvml.utilization(card); });
  probe("buffered utilization", seconds, [&] {
    const auto samples = nvml.samples(card, abi::kUtilizationSamples, 0, scratch);
    return Result<double>{samples.value.empty() ? 0 : static_cast<double>(samples.value.back().unixMicros),
                          samples.fault};
  });
  probe("memory", seconds, [&] {
    const auto memory = nvml.memory(card);
    return Result<double>{memory.value.usedBytes, memory.fault};
  });
  probe("energy", seconds, [&] { return nvml.energy(card); });
  probe("instant power", seconds, [&] { return nvml.instantPower(card); });
  probe("power", seconds, [&] { return nvml.power(card); });
  probe("temperature", seconds, [&] { return nvml.temperature(card); });
  probe("clock", seconds, [&] { return nvml.clock(card, abi::kSmClock); });
  probe("throttle reasons", seconds, [&] { return nvml.throttleReasons(card); });
  probe("process list", seconds, [&] { return Result<double>{0, nvml.processes(card).fault}; });
}

}  // namespace

int main(int count, char** arguments) {
  const Nvml nvml;
  if (count != 4 || nvml.init()) return 1;
  const NvmlDevice card = nvml.cards().value.at(std::stoul(arguments[1])).handle;
  (std::string(arguments[2]) == "counter" ? probeCounter : probeSensors)(nvml, card, std::stod(arguments[3]));
}
