#include "sources/sample_buffer.h"

#include <algorithm>
#include <utility>

namespace tensorglass {
namespace {

constexpr double kMinOverdueSeconds = 0.25;
constexpr double kOverduePeriods = 1.25;
constexpr double kMaxClockSkewSeconds = 0.05;

}  // namespace

double SampleBuffer::overdueSeconds() const { return std::max(kMinOverdueSeconds, kOverduePeriods * periodSeconds_); }

bool SampleBuffer::read(Readings& out, double lifeSeconds) {
  if (isUnsupported_) return false;
  const auto samples = nvml_.samples(card_, type_, newestMicros_, scratch_);
  hasAnswered_ |= !samples.fault;
  isUnsupported_ = !hasAnswered_ && isUnsupported(samples.fault);
  isFailing_ = samples.fault && !isNotReady(samples.fault);
  if (isFailing_) return false;

  const double now = monotonicSeconds(), unixSeconds = readClock(CLOCK_REALTIME);
  for (const BufferedSample& sample : samples.value) {
    const double age = unixSeconds - static_cast<double>(sample.unixMicros) * 1e-6;
    if (age < -kMaxClockSkewSeconds) break;  // from the future: the wall clock was set back
    const double time = now - std::max(age, 0.0);
    const double gap = static_cast<double>(sample.unixMicros - newestMicros_) * 1e-6;
    if (gap > 0) periodSeconds_ = std::min(periodSeconds_, gap);
    // The buffer reaches back seconds before the sampler began. Of that, only the newest value counts, if fresh.
    if (time > since_ || (&sample == &samples.value.back() && age < overdueSeconds())) {
      const double from = gap <= 2 * overdueSeconds() ? time - gap : time - periodSeconds_;
      coveredUntil_ = std::max(time, since_);
      out.addMean(channel_, std::max(from, since_), coveredUntil_, sample.value, lifeSeconds + overdueSeconds());
    }
    newestMicros_ = sample.unixMicros;
    newestTime_ = time;
  }
  return now - newestTime_ < overdueSeconds();
}

void SampleBuffer::addPolled(Readings& out, double time, double value, double lifeSeconds) {
  const double life = lifeSeconds + overdueSeconds();
  if (isFailing_ || time - coveredUntil_ > life) return out.addSample(channel_, time, value, lifeSeconds);
  // It replaces the last buffered value from the moment that the buffer ran dry, and leaves the latest period to the
  // buffered sample that may yet describe it.
  const double from = std::exchange(coveredUntil_, std::max(coveredUntil_, time - periodSeconds_));
  out.addMean(channel_, from, coveredUntil_, value, life);
}

}  // namespace tensorglass
