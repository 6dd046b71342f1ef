#include "sampler/window.h"

namespace tensorglass {
namespace {

// Utilization refreshes every 200 ms and energy every 100 ms, so in a shorter span than this the
// unknown parts at the two ends weigh too much.
constexpr double kMinMeasuredSeconds = 1;
constexpr double kMinMeasuredTicks = 5;
constexpr double kMinCoveredShare = 0.98;
constexpr double kMinCountedShare = 0.8;
constexpr double kMaxUnsettledShare = 0.03;

class Span {
 public:
  Span(const Edge& start, const Edge& end, const Extremes& inside, const std::vector<Gauge>& gauges, double interval)
      : start_(start),
        end_(end),
        inside_(inside),
        gauges_(gauges),
        seconds_(end.time - start.time),
        slowSensorGrade_(seconds_ >= std::max(kMinMeasuredSeconds, kMinMeasuredTicks * interval) ? kMeasured : kShort),
        fastSensorGrade_(seconds_ >= kMinMeasuredTicks * interval ? kMeasured : kShort) {}

  Figure fastMean(size_t channel) const { return mean(channel, fastSensorGrade_); }
  Figure slowMean(size_t channel) const { return mean(channel, slowSensorGrade_); }

  // Only samples taken inside count, so that a spike never shows in the section after it.
  Figure peak(size_t channel) const {
    const Range& range = inside_.ranges[channel];
    if (!range.empty()) return {range.max, coverageGrade(covered(channel), kMeasured)};
    const double held = end_.gauges[channel].value;
    return std::isnan(held) ? Figure{} : Figure{held, kHeld};
  }

  // For a channel whose high-water mark is folded in at every edge.
  Figure exactPeak(size_t channel, bool readAtBothEdges) const {
    const Range& range = inside_.ranges[channel];
    return range.empty() ? Figure{} : Figure{range.max, readAtBothEdges ? kMeasured : kPartial};
  }

  Figure cpu() const {
    const Figure own = slowMean(kOwnCpu), children = slowMean(kChildCpu);
    return children.grade == kMissing ? own : Figure{own.value + children.value, own.grade};
  }

  void gpu(size_t gpu, Figure* out) const {
    const GpuMark &first = start_.gpus[gpu], &last = end_.gpus[gpu];
    const auto channel = [gpu](GpuChannel name) { return channelOf(gpu, name); };
    out[kSamples] = {last.samples - first.samples, kMeasured};

    const Figure utilization = out[kUtilizationMean] = slowMean(channel(kUtilization));
    Range range = inside_.ranges[channel(kUtilization)];
    range.add(utilization.value);
    out[kUtilizationMin] = {range.min, utilization.grade};
    out[kUtilizationMax] = {range.max, utilization.grade};

    out[kMemoryUsedMean] = fastMean(channel(kMemoryUsed));
    out[kMemoryUsedPeak] = peak(channel(kMemoryUsed));
    out[kProcessMemoryPeak] = peak(channel(kProcessMemory));
    out[kPoolReservedPeak] = exactPeak(channel(kPoolReserved), first.poolRead && last.poolRead);
    out[kPoolUsedPeak] = exactPeak(channel(kPoolUsed), first.poolRead && last.poolRead);
    out[kSmClockMean] = slowMean(channel(kSmClock));
    out[kMemoryClockMean] = slowMean(channel(kMemoryClock));
    out[kTemperaturePeak] = peak(channel(kTemperature));

    out[kPowerPeak] = peak(channel(kPower));
    out[kPowerPeak].grade = std::max(out[kPowerPeak].grade, slowSensorGrade_);

    out[kThrottleReasons] = peak(channel(kThrottle));
    if (out[kThrottleReasons].grade != kHeld) out[kThrottleReasons].value = inside_.throttleBits[gpu];

    energy(first.energy, last.energy, out);
  }

 private:
  double covered(size_t channel) const { return end_.gauges[channel].covered - start_.gauges[channel].covered; }

  Grade coverageGrade(double coveredSeconds, Grade otherwise) const {
    // The microsecond absorbs rounding, in spans not much longer than that.
    return coveredSeconds + 1e-6 < kMinCoveredShare * seconds_ ? kPartial : otherwise;
  }

  Figure mean(size_t channel, Grade best) const {
    const GaugeMark &first = start_.gauges[channel], &last = end_.gauges[channel];
    // A late reading corrects the integral for time before the span, so the quotient is kept
    // within what the sensor showed.
    Range bounds = inside_.ranges[channel];
    if (bounds.empty()) best = std::max(best, kShort);
    if (bounds.empty() || gauges_[channel].retroactive()) {
      bounds.add(first.value);
      bounds.add(last.value);
    }
    if (bounds.empty()) return {};
    const double seconds = covered(channel);
    const double mean =
        seconds > 0 && bounds.min < bounds.max ? (last.integral - first.integral) / seconds : bounds.max;
    return {std::clamp(mean, bounds.min, bounds.max), coverageGrade(seconds, best)};
  }

  void energy(const EnergyMark& first, const EnergyMark& last, Figure* out) const {
    const double joules = last.joules - first.joules, seconds = last.covered - first.covered;
    if (seconds <= 0) {
      const bool known = !std::isnan(last.watts);
      out[kEnergy] = known ? Figure{joules, kShort} : Figure{};
      out[kPowerMean] = known ? Figure{last.watts, kShort} : Figure{};
      return;
    }
    Grade grade = slowSensorGrade_;
    if (grade == kMeasured && first.unsettled + last.unsettled > kMaxUnsettledShare * joules) grade = kShort;
    if (grade == kMeasured && last.uncounted - first.uncounted > (1 - kMinCountedShare) * seconds) grade = kFromPower;
    grade = coverageGrade(seconds, grade);
    out[kEnergy] = {joules, grade};
    out[kPowerMean] = {joules / seconds, grade};
  }

  const Edge &start_, &end_;
  const Extremes& inside_;
  const std::vector<Gauge>& gauges_;
  const double seconds_;
  const Grade slowSensorGrade_, fastSensorGrade_;
};

}  // namespace

void measure(const Edge& start, const Edge& end, const Extremes& inside, const std::vector<Gauge>& gauges,
             double intervalSeconds, Measurement& out) {
  const Span span(start, end, inside, gauges, intervalSeconds);
  out.start = start.time;
  out.seconds = end.time - start.time;
  out.ticks = end.ticks - start.ticks;
  out.unsynchronized = start.unsynchronized || end.unsynchronized;
  out.figures.resize(kHostFigures + end.gpus.size() * kGpuFigures);
  out.figures[kCpuMean] = span.cpu();
  out.figures[kResidentPeak] = span.peak(kResident);
  out.figures[kTensorPeak] = span.exactPeak(kTensors, true);
  for (size_t gpu = 0; gpu < end.gpus.size(); ++gpu) span.gpu(gpu, &out.figures[figureOf(gpu, kSamples)]);
}

}  // namespace tensorglass
