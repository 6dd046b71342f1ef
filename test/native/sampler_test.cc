// The real threads on the driver doubles, for the sanitizers to watch.
#include "sampler/sampler.h"

#include <doctest/doctest.h>
#include <fcntl.h>
#include <unistd.h>

#include <random>
#include <thread>

#include "doubles/machine.h"
#include "record/run_writer.h"
#include "sampler/lanes.h"

using namespace tensorglass;

namespace {

constexpr double kPoolBytes = 0x1p25;

// One profiler's life, in random order. False if a figure is not what the steady card shows.
bool runSequence(const Drivers& drivers, unsigned seed) {
  std::mt19937 random(seed);
  TensorCells tensors{0, 0};
  SamplerOptions options;
  options.intervalSeconds = 0.001;
  options.syncTimeoutSeconds = 0.005;
  options.tensors = &tensors;
  Sampler sampler(options);
  const NvmlDevice card = drivers.cards.value[0].handle;

  const auto lanes = Lanes::find(sampler.id());
  if (seed % 3 == 0) {
    const int file = ::open(seed % 2 ? "/dev/full" : "/dev/null", O_WRONLY | O_CLOEXEC);
    lanes->recordTo(std::make_shared<RunWriter>(std::make_shared<Appender>(file, 0.001), 0));
    close(file);
  }

  std::vector<Sampler::WindowId> open{sampler.beginRun()};
  bool right = true;
  for (int step = 0; step < 30; ++step) {
    if (step == static_cast<int>(seed % 4))
      sampler.attach(drivers, {{card, card, drivers.cudaDevices.value[0].handle}});
    const auto choice = random() % 8;
    if (choice < 3) open.push_back(sampler.begin(choice == 0, step % 3));
    if (choice == 3) usleep(random() % 2000);
    if (choice == 4) sampler.refresh(0.001, 0);
    if (choice < 5 || open.empty()) continue;
    std::swap(open[random() % open.size()], open.back());
    const auto& figures = sampler.end(open.back(), step % 3, choice == 5)->figures;
    open.pop_back();
    if (figures.size() == kHostFigures) continue;
    for (const auto& [figure, truth] : {std::pair<GpuFigure, double>{kUtilizationMean, 70},
                                        {kMemoryUsedPeak, kPoolBytes},
                                        {kPoolReservedPeak, kPoolBytes},
                                        {kPowerPeak, 250},
                                        {kTemperaturePeak, 40}}) {
      const Figure& found = figures[figureOf(0, figure)];
      right &= found.grade == kMissing || found.value == truth;
    }
    sampler.state();
    sampler.timeline();
    sampler.flushJournal();
  }
  return right;
}

}  // namespace

TEST_CASE("profilers on several threads survive random driver faults, and show no wrong figure") {
  doubles::command("utilization 0 70 -5; power 0 250 -5; allocate 0 1000");
  const Drivers* drivers = openDrivers(30);
  REQUIRE(drivers);
  REQUIRE(drivers->version == "0.0.0-double");

  const char* asked = getenv("STRESS_SEQUENCES");
  const unsigned sequences = asked ? std::stoul(asked) : 600;
  constexpr unsigned kThreads = 4;
  std::atomic<unsigned> wrong{0};
  for (unsigned seed = 0; seed < sequences; seed += kThreads) {
    doubles::command("chaos " + std::to_string(seed % 5 * 0.05) + " " + std::to_string(seed));
    doubles::command("set 0 energyOffset " + std::to_string(seed % 7 * 1e4));
    if (seed % 100 == 40) doubles::command("delay nvmlDeviceGetMemoryInfo_v2 1.5 3 1");
    std::vector<std::thread> threads;
    for (unsigned i = 0; i < kThreads; ++i) threads.emplace_back([&, i] { wrong += !runSequence(*drivers, seed + i); });
    for (std::thread& thread : threads) thread.join();
  }
  CHECK(wrong == 0);
}
