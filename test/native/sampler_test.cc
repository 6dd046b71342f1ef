// The real threads on the driver doubles, for the sanitizers to watch.
#include "sampler/sampler.h"

#include <doctest/doctest.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <random>
#include <thread>

#include "doubles/machine.h"
#include "record/run_writer.h"

using namespace tensorglass;

namespace {

constexpr double kPoolBytes = 0x1p25;

// What the steady card shows.
constexpr std::array<std::pair<GpuFigure, double>, 5> kTruths{{{kUtilizationMeanPercent, 70},
                                                               {kMemoryUsedPeakBytes, kPoolBytes},
                                                               {kReservedPeakBytes, kPoolBytes},
                                                               {kPowerPeakWatts, 250},
                                                               {kTemperaturePeakCelsius, 40}}};

struct Tally {
  std::atomic<unsigned> wrong{0};
  std::array<std::atomic<unsigned>, kTruths.size()> right{};
};

void judge(const std::vector<Figure>& figures, Tally& tally) {
  for (size_t i = 0; i < kTruths.size(); ++i) {
    const Figure& found = figures[figureOf(0, kTruths[i].first)];
    if (found.grade != kMissing) ++(found.value == kTruths[i].second ? tally.right[i] : tally.wrong);
  }
}

std::vector<Figure> takeFigures(SharedState& state) {
  std::array<double, kExchangeLength> cells{};
  state.lock();
  CHECK(state.readings.take(cells.data(), cells.size()) == 1);
  std::vector<Figure> figures(static_cast<size_t>(cells[kReadingFigureCount]));
  for (size_t i = 0; i < figures.size(); ++i)
    figures[i] = {cells[kReadingFigures + 2 * i], static_cast<Grade>(cells[kReadingFigures + 2 * i + 1])};
  return figures;
}

// One profiler's life, in random order.
void runSequence(const Drivers& drivers, unsigned seed, Tally& tally) {
  std::mt19937 random(seed);
  std::array<double, 2> tensorCells{};
  SamplerOptions options;
  options.intervalSeconds = 0.001;
  options.syncTimeoutSeconds = 0.005;
  options.tensorCells = tensorCells.data();
  Sampler sampler(options);
  const NvmlDevice card = drivers.cards.value[0].handle;
  const std::string& uuid = drivers.cards.value[0].uuid;

  Scheduler& scheduler = sampler.scheduler();
  if (seed % 3 == 0) {
    const int file = ::open(seed % 2 == 1 ? "/dev/full" : "/dev/null", O_WRONLY | O_CLOEXEC);
    scheduler.recordTo(std::make_shared<RunWriter>(std::make_shared<Appender>(file, 0.001), 0));
    close(file);
  }

  std::vector<Sampler::Slot> open{sampler.beginRun()};
  for (int step = 0; step < 30; ++step) {
    if (step == static_cast<int>(seed % 4)) {
      sampler.attach({{&drivers, uuid, uuid, card, card, 0}});
    }
    const auto choice = random() % 8;
    if (choice < 3) open.push_back(sampler.begin(choice == 0 ? Wait::kWatched : Wait::kNone, step % 3));
    if (choice == 3) usleep(random() % 2000);
    if (choice == 4) scheduler.refresh(0.001, 0);
    if (choice < 5 || open.empty()) continue;
    std::swap(open[random() % open.size()], open.back());
    sampler.end(open.back(), step % 3, choice == 5 ? Wait::kWatched : Wait::kNone, /*isWanted=*/true);
    scheduler.releaseHeld(/*isLast=*/false);
    const std::vector<Figure> figures = takeFigures(scheduler.state());
    open.pop_back();
    if (figures.size() == kHostFigures) continue;
    judge(figures, tally);
    readState(scheduler);
    sampler.timeline();
    scheduler.flushRecords();
  }
}

}  // namespace

TEST_CASE("profilers on several threads survive random driver faults, and show right figures and no wrong one") {
  doubles::command("utilization 0 70 -5; power 0 250 -5; allocate 0 1000");
  const Drivers* drivers = openDrivers(30);
  REQUIRE(drivers);
  REQUIRE(drivers->version == "0.0.0-double");

  const char* asked = getenv("STRESS_SEQUENCES");
  const auto sequences = static_cast<unsigned>(asked ? std::stoul(asked) : 600);
  constexpr unsigned kThreads = 4;
  Tally tally;
  for (unsigned seed = 0; seed < sequences; seed += kThreads) {
    doubles::command("chaos " + std::to_string(seed % 5 * 0.05) + " " + std::to_string(seed));
    doubles::command("set 0 energyOffset " + std::to_string(seed % 7 * 1e4));
    if (seed % 100 == 40) doubles::command("delay nvmlDeviceGetMemoryInfo_v2 1.5 3 1");
    std::vector<std::thread> threads;
    threads.reserve(kThreads);
    for (unsigned i = 0; i < kThreads; ++i) threads.emplace_back([&, i] { runSequence(*drivers, seed + i, tally); });
    for (std::thread& thread : threads) thread.join();
  }
  CHECK(tally.wrong == 0);
  // A sampler that showed nothing would show nothing wrong.
  for (const auto& right : tally.right) CHECK(right >= sequences / 4);
}
