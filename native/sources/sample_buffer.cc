// The driver's own timestamped samples of power or utilization. Each is the mean since the one before, so it lands on
// the time that it describes, where a polled value lags by a window.
#include <algorithm>

#include "sources/nvml_polling.h"
#include "sources/sources.h"

namespace tensorglass {
namespace {

// A read costs an H100 up to 1.4 ms of CPU, and its buffer of power holds 2.4 s.
constexpr double kPeriodSeconds = 1;
constexpr double kMinOverdueSeconds = 0.25;
constexpr double kOverduePeriods = 1.25;
constexpr double kMaxClockSkewSeconds = 0.05;
constexpr double kNewestLifeSeconds = 0.35;

class SampleBufferSource : public Source {
 public:
  SampleBufferSource(const GpuTarget& gpu, int type, GpuChannel channel)
      : nvml_(gpu.drivers->nvml), card_(gpu.card), type_(type), channel_(channel) {}

  Schedule schedule() const override {
    Schedule schedule{Thread::kSlow, kPeriodSeconds, Demand::kBuffers};
    schedule.ignoresInterval = true;
    return schedule;
  }

  Outcome read(Readings& out, double /*lifeSeconds*/) override {
    const auto samples = nvml_.samples(card_, type_, newestMicros_, scratch_);
    const double now = monotonicSeconds(), unixSeconds = readClock(CLOCK_REALTIME);
    BufferedMeans read;
    for (const BufferedSample& sample : samples.value) {
      const double age = unixSeconds - static_cast<double>(sample.unixMicros) * 1e-6;
      if (age < -kMaxClockSkewSeconds) break;  // from the future: the wall clock was set back
      const double time = now - std::max(age, 0.0);
      const double gap = static_cast<double>(sample.unixMicros - newestMicros_) * 1e-6;
      if (gap > 0) periodSeconds_ = std::min(periodSeconds_, gap);
      // A sample begins exactly where the last one ended, though the two clocks are compared anew at each read.
      const double from = gap <= 2 * overdueSeconds() ? newestTime_ : time - periodSeconds_;
      if (time > since_) read.means.push_back({std::max(from, since_), time, sample.value});
      newestMicros_ = sample.unixMicros;
      newestTime_ = time;
    }
    // The buffer of utilization runs dry on an idle card, where the polled values stand.
    if (!samples.fault || isNotReady(samples.fault)) read.settledUntil = std::max(newestTime_, now - overdueSeconds());
    out.addBuffered(channel_, read, kNewestLifeSeconds);
    return outcomeOf(samples.fault);
  }

 private:
  double overdueSeconds() const { return std::max(kMinOverdueSeconds, kOverduePeriods * periodSeconds_); }

  const Nvml& nvml_;
  const NvmlDevice card_;
  const int type_;
  const GpuChannel channel_;
  // The buffer reaches back to before the sampler began.
  const double since_ = monotonicSeconds();

  unsigned long long newestMicros_ = 0;
  double newestTime_ = -INFINITY;
  double periodSeconds_ = 1;  // the shortest seen; no card's is longer than this
  std::vector<abi::nvmlSample_t> scratch_;
};

}  // namespace

void addBufferSources(Sources& sources, const GpuTarget& gpu) {
  sources.scheduled.push_back(std::make_shared<SampleBufferSource>(gpu, abi::kUtilizationSamples, kUtilization));
  sources.scheduled.push_back(std::make_shared<SampleBufferSource>(gpu, abi::kPowerSamples, kPower));
}

}  // namespace tensorglass
