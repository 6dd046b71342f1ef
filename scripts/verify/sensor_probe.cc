// Prints, as JSON, what each NVML call costs on one card and how often its value changes.
// Arguments: the card's index, and the seconds to spend on each sensor.
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "driver/nvml_gateway.h"
#include "driver/threads.h"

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

}  // namespace

int main(int count, char** arguments) {
  const Nvml nvml;
  if (count != 3 || nvml.init()) return 1;
  const NvmlDevice card = nvml.cards().value.at(std::stoul(arguments[1])).handle;
  const double seconds = std::stod(arguments[2]);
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
