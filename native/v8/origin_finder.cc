#include "v8/origin_finder.h"

#include <algorithm>

namespace tensorglass {
namespace {

constexpr double kSpellSeconds = 2;
// A spell begins once landings with no known origin have taken this long within a window.
constexpr double kWindowSeconds = 2, kMinUnknownSeconds = 0.2;
// A call that does not repeat would be over before the spell began.
constexpr int kMinLandings = 2;
// V8 walks the whole heap as its profiler starts, and the job stands still meanwhile.
constexpr double kMaxHeapBytes = 256 << 20;
constexpr double kFirstPauseSeconds = 2;
// An interrupt that was asked for later than this after V8's sample may belong to the next call.
constexpr double kMaxRequestDelaySeconds = 200e-6;

}  // namespace

void OriginFinder::add(const Landing& landing, double runningSeconds) {
  if (profile_) landings_.push_back(landing);
  Seen& seen = seen_[landing.stack];
  if (seen.hasOrigin || ++seen.landings < kMinLandings) return;
  seen.landings = kMinLandings;
  if (landing.requestedAt > windowStart_ + kWindowSeconds) {
    windowStart_ = landing.requestedAt;
    unknownSeconds_ = 0;
  }
  unknownSeconds_ += runningSeconds;
}

bool OriginFinder::isDueToStart(double now) const {
  return !profile_ && now >= allowedAt_ && unknownSeconds_ >= kMinUnknownSeconds &&
         now < windowStart_ + 2 * kWindowSeconds + unknownSeconds_;
}

bool OriginFinder::isDueToStop(double now) const {
  return profile_ && (now >= stopAt_ || RunningProfile::hasYielded());
}

void OriginFinder::start(Signal& sampled) {
  if (isolate_.heap().usedBytes <= kMaxHeapBytes) profile_ = RunningProfile::start(isolate_, sampled);
  isProfiling_ = profile_ != nullptr;
  stopAt_ = monotonicSeconds() + kSpellSeconds;
  // Spells come ever less often, so that a job whose landings never repeat does not pay for them again and again.
  pauseSeconds_ = std::max(kFirstPauseSeconds, 2 * pauseSeconds_);
  allowedAt_ = stopAt_ + pauseSeconds_;
  unknownSeconds_ = 0;
}

std::vector<OriginFinder::Origin> OriginFinder::stop(const std::vector<double>& wakings) {
  std::vector<Origin> origins;
  if (!profile_) return origins;
  for (CpuSample& sample : profile_->stop()) {
    // Whether a sample counts must not depend on its call's length, so it does not help that an interrupt was pending.
    const auto waking = std::lower_bound(wakings.begin(), wakings.end(), sample.seconds);
    if (waking == wakings.end() || *waking > sample.seconds + kMaxRequestDelaySeconds) continue;
    const auto next = std::partition_point(landings_.begin(), landings_.end(),
                                           [&](const Landing& each) { return each.servedAt < sample.seconds; });
    if (next == landings_.end() || next->requestedAt > sample.seconds + kMaxRequestDelaySeconds) continue;
    seen_[next->stack].hasOrigin = true;
    origins.push_back({*next, std::move(sample.frames)});
  }
  profile_.reset();
  isProfiling_ = false;
  landings_ = {};
  unknownSeconds_ = 0;
  return origins;
}

}  // namespace tensorglass
