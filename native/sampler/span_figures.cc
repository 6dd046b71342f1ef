#include "sampler/span_figures.h"

#include <utility>

namespace tensorglass {
namespace {

// The host, or one GPU, between two edges.
class Scope {
 public:
  Scope(const Edge& start, const Edge& end, const std::vector<Channel>& channels, double intervalSeconds)
      : start_(start),
        end_(end),
        channels_(channels),
        seconds_(end.time - start.time),
        ticksGrade_(seconds_ >= kMinMeasuredTicks * intervalSeconds ? kMeasured : kShort),
        secondGrade_(seconds_ >= kMinMeasuredSeconds ? ticksGrade_ : kShort) {}

  void select(size_t gpu) {
    gpu_ = gpu;
    firstChannel_ = channelOf(gpu, 0);
  }

  // A template, so that the catalogue's entry is known as it compiles.
  template <const FigureSpec* Specs, size_t Index>
  Figure figure() const {
    constexpr FigureSpec spec = Specs[Index];
    if (Specs == kGpuFigureSpecs && hasHistory(spec.channel)) return {};
    const size_t channel = firstChannel_ + spec.channel;
    const Grade best = spec.needs == Needs::kSecond  ? secondGrade_
                       : spec.needs == Needs::kTicks ? ticksGrade_
                                                     : kMeasured;
    Figure result = statistic<spec.statistic, spec.noGaps>(channel, best);
    if constexpr (spec.summedWhile != kNoChannel) {
      if (sampledPeak(firstChannel_ + spec.summedWhile).value > 0) result.grade = std::max(result.grade, kSummed);
    }
    result.value = roundTo<spec.decimals>(result.value);
    return result;
  }

 private:
  template <Statistic Kind, bool NoGaps>
  Figure statistic(size_t channel, Grade best) const {
    switch (Kind) {
      case Statistic::kCount:
        return {firstChannel_ == 0 ? end_.ticks - start_.ticks : end_.gpus[gpu_].samples - start_.gpus[gpu_].samples,
                kMeasured};
      case Statistic::kMean: return mean(channel, best);
      case Statistic::kSampledPeak: {
        const Figure peak = sampledPeak(channel);
        return {peak.value, std::max(peak.grade, best)};
      }
      case Statistic::kExactPeak: return exactPeak(channel, NoGaps);
      case Statistic::kIncrease: {
        const double increase = end_.channels[channel].value - start_.channels[channel].value;
        return std::isnan(increase) ? Figure{} : Figure{increase, unlessPartial(covered(channel), kMeasured)};
      }
      case Statistic::kBits: {
        const Figure peak = sampledPeak(channel);
        if (peak.grade == kHeld || peak.grade == kMissing) return peak;
        return {static_cast<double>(channels_[channel].extremes.bitsSince(start_.time)), peak.grade};
      }
      case Statistic::kCpuMean: {
        const Figure own = mean(channel, best), children = mean(kHostChannelSpecs[kCpu].plus, best);
        return children.grade == kMissing ? own : Figure{own.value + children.value, own.grade};
      }
      case Statistic::kLowest:
      case Statistic::kHighest:
      case Statistic::kEnergy:
      case Statistic::kPowerMean: break;
    }
    return {};
  }

  double covered(size_t channel) const { return end_.channels[channel].covered - start_.channels[channel].covered; }
  Grade unlessPartial(double coveredSeconds, Grade grade) const {
    return isPartial(coveredSeconds, seconds_) ? kPartial : grade;
  }

  // Only samples taken inside count, so that a spike never shows in the section after it.
  Figure sampledPeak(size_t channel) const {
    const double peak = channels_[channel].extremes.peakSince(start_.time);
    if (peak > -INFINITY) return {peak, unlessPartial(covered(channel), kMeasured)};
    const double held = end_.channels[channel].value;
    return std::isnan(held) ? Figure{} : Figure{held, kHeld};
  }

  Figure exactPeak(size_t channel, bool noGaps) const {
    const double peak = channels_[channel].extremes.peakSince(start_.time);
    const bool isWhole = noGaps || (start_.channels[channel].peakWasTaken && end_.channels[channel].peakWasTaken);
    return peak > -INFINITY ? Figure{peak, isWhole ? kMeasured : kPartial} : Figure{};
  }

  Figure mean(size_t channel, Grade best) const {
    const GaugeMark &first = start_.channels[channel], &last = end_.channels[channel];
    // A late reading corrects the integral for time before the span, so the quotient is kept within what the sensor
    // showed.
    Range bounds = channels_[channel].extremes.rangeSince(start_.time);
    if (bounds.empty()) best = std::max(best, kShort);
    if (bounds.empty() || channels_[channel].gauge.retroactive()) {
      bounds.add(first.value);
      bounds.add(last.value);
    }
    if (bounds.empty()) return {};
    const double seconds = covered(channel);
    const double mean =
        seconds > 0 && bounds.min < bounds.max ? (last.integral - first.integral) / seconds : bounds.max;
    return {std::clamp(mean, bounds.min, bounds.max), unlessPartial(seconds, best)};
  }

  const Edge &start_, &end_;
  const std::vector<Channel>& channels_;
  const double seconds_;
  const Grade ticksGrade_, secondGrade_;
  size_t gpu_ = 0, firstChannel_ = 0;
};

template <const FigureSpec* Specs, size_t... Index>
void fill(const Scope& scope, Figure* out, std::index_sequence<Index...>) {
  ((out[Index] = scope.figure<Specs, Index>()), ...);
}

}  // namespace

void measure(const Edge& start, const Edge& end, const std::vector<Channel>& channels, double intervalSeconds,
             Measurement& out) {
  out.start = start.time;
  out.end = end.time;
  out.seconds = roundTo<kDurationDecimals>(end.time - start.time);
  out.unwaited = std::max(start.unwaited, end.unwaited);
  out.uncounted.clear();
  out.figures.resize(figureOf(end.gpus.size(), 0));
  Scope scope(start, end, channels, intervalSeconds);
  fill<kHostFigureSpecs>(scope, out.figures.data(), std::make_index_sequence<kHostFigures>());
  for (size_t gpu = 0; gpu < end.gpus.size(); ++gpu) {
    scope.select(gpu);
    fill<kGpuFigureSpecs>(scope, &out.figures[figureOf(gpu, 0)], std::make_index_sequence<kGpuFigures>());
  }
}

}  // namespace tensorglass
