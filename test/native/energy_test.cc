#include <doctest/doctest.h>

#include <random>

#include "doubles/machine.h"
#include "native/tracker_bench.h"

using namespace tensorglass;
using doctest::Approx;

namespace {

// A card whose polled sensors step every 100 ms. Its power is polled as often, and its counter every two seconds.
struct MeteredCard : TrackerBench {
  static constexpr double kPhase = 0.037;  // of the card's clock against the sampler's
  static constexpr double kSampleSeconds = 0.02;

  explicit MeteredCard(double powerWindowSeconds = 1) : windowSeconds(powerWindowSeconds) {
    tracker.card(0).addBuffered(kPower, {}, 0);
  }

  void readBuffer(double time) {
    BufferedMeans read;
    for (; sampledUntil + kSampleSeconds <= time; sampledUntil += kSampleSeconds) {
      const double to = sampledUntil + kSampleSeconds;
      read.means.push_back({sampledUntil, to, card.power.mean(sampledUntil + kPhase, to + kPhase)});
    }
    read.settledUntil = sampledUntil;
    tracker.card(0).addBuffered(kPower, read, 0.35);
  }

  void runTo(double time) {
    for (; poll < time; poll += 0.1 + jitter(random), ++polls) {
      if (silent) continue;
      const double step = std::floor((poll + kPhase) * 10) / 10;
      if (hasPower) tracker.card(0).addSample(kPower, poll, card.power.mean(step - windowSeconds, step), 0.35);
      if (hasBuffer && polls % 10 == 0) readBuffer(poll);
      if (hasCounter && polls % 20 == 0) tracker.card(0).addCounter({poll, card.energyCounter(poll + kPhase), 1}, 7);
      tracker.pruneCards([] { return std::vector<double>(); });
    }
    now = time;
  }

  Figure section(double seconds, double watts) {
    card.power.set(now + kPhase, watts);
    const auto span = open(now);
    runTo(now + seconds);
    return close(span, now, kEnergyJoules);
  }

  double truthSince(double from) const {
    return card.power.integral(now + kPhase) - card.power.integral(from + kPhase);
  }

  const double windowSeconds;
  doubles::Device card;
  double now = 10, poll = 10, sampledUntil = 10;
  long polls = 0;
  bool silent = false, hasPower = true, hasCounter = true, hasBuffer = false;
  std::mt19937 random{5};
  std::uniform_real_distribution<> jitter{0, 0.002};
};

}  // namespace

TEST_CASE("energies of consecutive sections of any length add up to the card's, within 1%") {
  for (const double window : {0.1, 1.0}) {
    for (const double longest : {0.005, 0.05, 0.5, 5.0}) {
      MeteredCard bench(window);
      bench.section(2, 200);
      const double from = bench.now;
      double sum = 0;
      while (bench.now < from + 60) {
        const double seconds = longest * static_cast<double>(1 + bench.random() % 100) / 100;
        const Figure energy = bench.section(seconds, static_cast<double>(60 + bench.random() % 340));
        REQUIRE(energy.value / seconds >= 25);
        REQUIRE(energy.value / seconds <= 560);
        sum += energy.value;
      }
      CHECK(sum == Approx(bench.truthSince(from)).epsilon(0.01));
    }
  }
}

TEST_CASE("energy that is called measured is within 10%, nearly always within 5%, and never disputed on a sound card") {
  for (const auto& [window, hasBuffer] : {std::pair{0.1, false}, {1.0, false}, {1.0, true}}) {
    MeteredCard bench(window);
    bench.hasBuffer = hasBuffer;
    bench.section(2, 200);
    int measured = 0, close = 0;
    for (int i = 0; i < 2000; ++i) {
      const double from = bench.now, seconds = 0.05 * std::pow(1000, static_cast<double>(bench.random() % 1000) / 1000);
      const Figure energy = bench.section(seconds, static_cast<double>(60 + bench.random() % 340));
      REQUIRE(energy.grade != kDisputed);
      if (energy.grade != kMeasured) continue;
      REQUIRE(energy.value == Approx(bench.truthSince(from)).epsilon(0.1));
      ++measured;
      if (energy.value == Approx(bench.truthSince(from)).epsilon(0.05)) ++close;
    }
    CHECK(measured > 400);
    CHECK(close > 0.99 * measured);
  }
}

TEST_CASE("a long idle section is not charged for the busy one before it") {
  MeteredCard bench(0.1);
  bench.section(1, 60);
  CHECK(bench.section(30, 400).value == Approx(30 * 400).epsilon(0.01));
  CHECK(bench.section(30, 60).value == Approx(30 * 60).epsilon(0.04));
}

TEST_CASE("a counter that is more than a tenth off power is disputed, and power is believed") {
  for (const double gain : {0.2, 0.57, 0.8, 0.96, 1.0, 1.05, 1.2}) {
    CAPTURE(gain);
    MeteredCard bench;
    bench.card.counterGain = gain;
    bench.section(3, 400);
    const Figure energy = bench.section(60, 400);
    const bool agrees = std::abs(gain - 1) < 0.1;
    CHECK(energy.grade == (agrees ? kMeasured : kDisputed));
    CHECK(energy.value == Approx(60 * 400).epsilon(0.001));
  }
}

TEST_CASE("either sensor alone gives the energy, and power alone says that it is an estimate") {
  for (const bool hasCounter : {true, false}) {
    MeteredCard bench;
    bench.hasCounter = hasCounter;
    bench.hasPower = !hasCounter;
    bench.section(4, 250);
    const Figure energy = bench.section(30, 250);
    CHECK(energy.value == Approx(30 * 250).epsilon(0.01));
    CHECK(energy.grade == (hasCounter ? kMeasured : kFromPower));
  }
}

TEST_CASE("a counter that resets or leaps adds no energy") {
  for (const double leap : {-50000.0, 1e9}) {
    MeteredCard bench;
    bench.section(2, 200);
    const auto whole = bench.open(bench.now);
    bench.section(2, 200);
    bench.card.energyOffset = leap;
    bench.section(4, 200);
    CHECK(bench.close(whole, bench.now, kEnergyJoules).value == Approx(1200).epsilon(0.02));
  }
}

TEST_CASE("energy used while the driver was silent is not handed to the next section") {
  MeteredCard bench;
  bench.section(2, 200);
  bench.silent = true;
  CHECK(bench.section(10, 200).grade == kPartial);
  bench.silent = false;
  CHECK(bench.section(4, 200).value == Approx(800).epsilon(0.03));
}

TEST_CASE("spans of any age and length get the buffered samples' own integral and peak, while the history is pruned") {
  MeteredCard bench;
  bench.hasBuffer = true;
  bench.section(2, 200);
  struct Open {
    SpanTracker::SpanId id;
    double from, peak;
  };
  std::vector<Open> open;
  for (int step = 0; step < 3000; ++step) {
    const auto watts = static_cast<double>(60 + bench.random() % 640);
    if (bench.random() % 2 == 0) open.push_back({bench.open(bench.now), bench.now, 0});
    bench.section(0.2, watts);
    for (Open& each : open) each.peak = std::max(each.peak, watts);
    if (open.empty() || bench.random() % 2 == 0) continue;
    const auto each = open.begin() + static_cast<long>(bench.random() % open.size());
    bench.readBuffer(bench.now + 1e-6);
    const Figure energy = bench.close(each->id, bench.now, kEnergyJoules);
    REQUIRE(energy.value == Approx(bench.truthSince(each->from)).epsilon(1e-4));
    REQUIRE(bench.last.figures[figureOf(0, kPowerPeakWatts)].value == Approx(each->peak));
    open.erase(each);
  }
}
