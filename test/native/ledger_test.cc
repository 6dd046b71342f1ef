// The sampler's arithmetic, on a clock that the test owns.
#include "sampler/ledger.h"

#include <doctest/doctest.h>

#include <random>

#include "doubles/machine.h"
#include "sampler/totals.h"

using namespace tensorglass;
using doctest::Approx;

namespace {

constexpr size_t kMemory = channelOf(0, kMemoryUsed);

struct Bench {
  Bench() { ledger.setGpuCount(1); }

  Ledger::WindowId open(double time) {
    ledger.takeEdge(time, false);
    return ledger.open();
  }
  Figure close(Ledger::WindowId window, double time, GpuFigure figure) {
    ledger.takeEdge(time, false);
    ledger.close(window, last);
    return last.figures[figureOf(0, figure)];
  }

  Ledger ledger{0.01};
  Measurement last;
};

// A card whose counter steps every 100 ms, polled every 10 ms with some jitter.
struct MeteredCard : Bench {
  void runTo(double time) {
    for (; poll < time; poll += 0.01) {
      const double at = std::min(poll + jitter(random), time);
      if (silent) continue;
      ledger.energy(0).onCounter(at, card.energyCounter(at + 0.037), 0.35);
      ledger.energy(0).onPower(at, at, card.power.at(at), 0.35);
    }
    now = time;
  }
  Figure section(double seconds, double watts) {
    card.power.set(now + 0.037, watts);
    const auto window = open(now);
    runTo(now + seconds);
    return close(window, now, kEnergy);
  }

  doubles::Device card;
  double now = 10, poll = 10;
  bool silent = false;
  std::mt19937 random{5};
  std::uniform_real_distribution<> jitter{0, 0.002};
};

}  // namespace

TEST_CASE("a mean is weighted by time, not by samples") {
  Bench bench;
  bench.ledger.hold(kMemory, 1, 10, 100);
  const auto window = bench.open(1);
  bench.ledger.hold(kMemory, 1, 10, 100);
  for (int i = 0; i < 100; ++i) bench.ledger.hold(kMemory, 4 + i * 0.01, 50, 100);
  CHECK(bench.close(window, 5, kMemoryUsedMean).value == Approx((3 * 10 + 1 * 50) / 4.0));
}

TEST_CASE("a sample whose call began before a section belongs to the section around it") {
  Bench bench;
  const auto outer = bench.open(1), inner = bench.open(2);
  bench.ledger.hold(kMemory, 1.999, 900, 100);
  bench.ledger.hold(kMemory, 2.01, 5, 100);
  CHECK(bench.close(inner, 3, kMemoryUsedPeak).value == 5);
  CHECK(bench.close(outer, 3, kMemoryUsedPeak).value == 900);
}

TEST_CASE("a section with no sample borrows the last one, and that never becomes its path's peak") {
  Bench bench;
  Totals totals;
  bench.ledger.hold(kMemory, 1, 900, 100);
  CHECK(bench.close(bench.open(2), 2.001, kMemoryUsedPeak).grade == kHeld);
  totals.add(bench.last);
  const auto window = bench.open(3);
  bench.ledger.hold(kMemory, 3.1, 5, 100);
  bench.close(window, 4, kMemoryUsedPeak);
  totals.add(bench.last);
  const Figure peak = totals.combined().figures[figureOf(0, kMemoryUsedPeak)];
  CHECK(peak.value == 5);
  CHECK(peak.grade == kMeasured);
}

TEST_CASE("peaks of nested and overlapping windows equal a naive model's") {
  std::mt19937 random(1);
  Bench bench;
  std::vector<std::pair<Ledger::WindowId, double>> open;
  for (double time = 1; time < 20000; ++time) {
    if (const auto choice = random() % 3; choice == 0) {
      open.emplace_back(bench.open(time), -1);
    } else if (choice == 1 && !open.empty()) {
      const auto each = open.begin() + random() % open.size();
      const Figure peak = bench.close(each->first, time, kMemoryUsedPeak);
      REQUIRE((peak.grade == kHeld || peak.grade == kMissing ? -1 : peak.value) == each->second);
      open.erase(each);
    } else {
      const double bytes = random() % 100000;
      bench.ledger.hold(kMemory, time, bytes, INFINITY);
      for (auto& each : open) each.second = std::max(each.second, bytes);
    }
  }
}

TEST_CASE("energies of consecutive sections of any length add up to the card's, within 1%") {
  for (const double longest : {0.005, 0.05, 0.5, 5.0}) {
    MeteredCard bench;
    bench.section(1, 200);
    const double from = bench.now;
    double sum = 0;
    while (bench.now < from + 60) {
      const double seconds = longest * (1 + bench.random() % 100) / 100;
      const Figure energy = bench.section(seconds, 60 + bench.random() % 340);
      REQUIRE(energy.value / seconds >= 25);
      REQUIRE(energy.value / seconds <= 560);
      sum += energy.value;
    }
    const double truth = bench.card.power.integral(bench.now + 0.037) - bench.card.power.integral(from + 0.037);
    CHECK(sum == Approx(truth).epsilon(0.01));
  }
}

TEST_CASE("a long idle section is not charged for the busy one before it") {
  MeteredCard bench;
  bench.section(1, 60);
  CHECK(bench.section(3.03, 400).value == Approx(3.03 * 400).epsilon(0.01));
  const Figure idle = bench.section(3.03, 60);
  CHECK(idle.value == Approx(3.03 * 60).epsilon(0.04));
  CHECK(idle.grade == kMeasured);
}

TEST_CASE("a counter that resets or leaps adds no energy") {
  for (const double leap : {-50000.0, 1e9}) {
    MeteredCard bench;
    bench.section(1, 200);
    const auto whole = bench.open(bench.now);
    bench.section(2, 200);
    bench.card.energyOffset = leap;
    bench.section(2, 200);
    CHECK(bench.close(whole, bench.now, kEnergy).value == Approx(800).epsilon(0.02));
  }
}

TEST_CASE("energy used while the driver was silent is not handed to the next section") {
  MeteredCard bench;
  bench.section(1, 200);
  bench.silent = true;
  CHECK(bench.section(10, 200).grade == kPartial);
  bench.silent = false;
  CHECK(bench.section(2, 200).value == Approx(400).epsilon(0.03));
}

TEST_CASE("the timeline stays bounded, and keeps a peak and the mean") {
  Timeline timeline;
  for (int i = 0; i < 100000; ++i) {
    Row row{i * 0.2, 0.2, std::vector<double>(kHostChannels, i % 2 * 100)};
    row.values[kResident] = i == 4321 ? 999 : 1;
    timeline.add(row);
  }
  double peak = 0, seconds = 0;
  for (const Row& row : timeline.rows()) {
    peak = std::max(peak, row.values[kResident]);
    seconds += row.seconds;
    REQUIRE(row.values[kOwnCpu] == Approx(50));
  }
  CHECK(timeline.rows().size() <= Timeline::kCapacity);
  CHECK(peak == 999);
  CHECK(seconds == Approx(20000));
}
