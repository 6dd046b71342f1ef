#include <doctest/doctest.h>

#include <random>

#include "native/tracker_bench.h"
#include "sampler/timeline.h"

using namespace tensorglass;
using doctest::Approx;

namespace {

constexpr size_t kMemory = channelOf(0, kCardMemory);

}  // namespace

TEST_CASE("a mean is weighted by time, not by samples") {
  TrackerBench bench;
  bench.tracker.addSample(kMemory, 1, 10, 100);
  const auto span = bench.open(1);
  bench.tracker.addSample(kMemory, 1, 10, 100);
  for (int i = 0; i < 100; ++i) bench.tracker.addSample(kMemory, 4 + i * 0.01, 50, 100);
  CHECK(bench.close(span, 5, kMemoryUsedMeanBytes).value == Approx((3 * 10 + 1 * 50) / 4.0));
}

TEST_CASE("a sample whose call began before a section belongs to the section around it") {
  TrackerBench bench;
  const auto outer = bench.open(1), inner = bench.open(2);
  bench.tracker.addSample(kMemory, 1.999, 900, 100);
  bench.tracker.addSample(kMemory, 2.01, 5, 100);
  CHECK(bench.close(inner, 3, kMemoryUsedPeakBytes).value == 5);
  CHECK(bench.close(outer, 3, kMemoryUsedPeakBytes).value == 900);
}

TEST_CASE("a section with no sample borrows the last one, and says so") {
  TrackerBench bench;
  bench.tracker.addSample(kMemory, 1, 900, 100);
  const Figure peak = bench.close(bench.open(2), 2.001, kMemoryUsedPeakBytes);
  CHECK(peak.value == 900);
  CHECK(peak.grade == kHeld);
}

TEST_CASE("a rise of the kernel's high-water mark is the peak of the spans that were open since its last reading") {
  TrackerBench bench;
  const auto peakOf = [&](SpanTracker::SpanId span, double time) {
    bench.close(span, time, kMemoryUsedPeakBytes);
    return bench.last.figures[kHostMemoryPeakBytes].value;
  };
  const auto outer = bench.open(1);
  bench.tracker.addHostHighWater(1, 5000);
  const auto early = bench.open(2);
  bench.tracker.addSample(kHostMemory, 2.5, 100, 100);
  bench.tracker.addHostHighWater(2.5, 5000);
  CHECK(peakOf(early, 3) == 100);

  const auto late = bench.open(4);
  bench.tracker.addSample(kHostMemory, 4.5, 200, 100);
  bench.tracker.addSample(kChildResident, 4.5, 30, 100);
  bench.tracker.addHostHighWater(4.5, 6000);
  CHECK(peakOf(late, 5) == 200);
  CHECK(peakOf(outer, 6) == 6030);
}

TEST_CASE("peaks of nested and overlapping spans equal a naive model's") {
  std::mt19937 random(1);
  TrackerBench bench;
  std::vector<std::pair<SpanTracker::SpanId, double>> open;
  for (int step = 1; step < 20000; ++step) {
    const double time = step;
    if (const auto choice = random() % 3; choice == 0) {
      open.emplace_back(bench.open(time), -1);
    } else if (choice == 1 && !open.empty()) {
      const auto each = open.begin() + static_cast<long>(random() % open.size());
      const Figure peak = bench.close(each->first, time, kMemoryUsedPeakBytes);
      REQUIRE((peak.grade == kHeld || peak.grade == kMissing ? -1 : peak.value) == each->second);
      open.erase(each);
    } else {
      const auto bytes = static_cast<double>(random() % 100000);
      bench.tracker.addSample(kMemory, time, bytes, INFINITY);
      for (auto& each : open) each.second = std::max(each.second, bytes);
    }
  }
}

TEST_CASE("overlapping repeats of a path count each second once, as a naive model does") {
  constexpr int kPath = 3, kSteps = 5000;
  for (const size_t mostOpen : {2, 8, 200}) {
    std::mt19937 random(mostOpen);
    TrackerBench bench;
    std::vector<std::pair<SpanTracker::SpanId, int>> open;
    std::vector<bool> isCounted(kSteps, false);
    double counted = 0;
    for (int step = 1; step < kSteps; ++step) {
      if (random() % 2 == 0 && open.size() < mostOpen) {
        open.emplace_back(bench.open(step, kPath), step);
      } else if (!open.empty()) {
        const auto each = open.begin() + static_cast<long>(random() % open.size());
        bench.close(each->first, step, kEnergyJoules, kPath);
        std::fill(isCounted.begin() + each->second, isCounted.begin() + step, true);
        open.erase(each);
        counted += bench.last.uncounted.empty() ? bench.last.seconds : bench.last.uncounted[0];
        REQUIRE(counted == static_cast<double>(std::count(isCounted.begin(), isCounted.end(), true)));
      }
    }
  }
}

TEST_CASE("the timeline stays bounded, and keeps a peak and the mean") {
  Timeline timeline;
  for (int i = 0; i < 100000; ++i) {
    Row row{i * 0.2, 0.2, std::vector<double>(kHostChannels, i % 2 * 100)};
    row.values[kHostMemory] = i == 4321 ? 999 : 1;
    timeline.add(row);
  }
  double peak = 0, seconds = 0;
  for (const Row& row : timeline.rows()) {
    peak = std::max(peak, row.values[kHostMemory]);
    seconds += row.seconds;
    REQUIRE(row.values[kCpu] == Approx(50));
  }
  CHECK(timeline.rows().size() <= Timeline::kCapacity);
  CHECK(peak == 999);
  CHECK(seconds == Approx(20000));
}
