#include "sampler/counted_time.h"

namespace tensorglass {

void CountedTime::read(const Edge& edge, Amounts& out) {
  out.resize(2 + edge.gpus.size());
  out[0] = edge.time;
  out[1] = edge.channels[kCpu].integral + edge.channels[kChildCpu].integral;
  for (size_t gpu = 0; gpu < edge.gpus.size(); ++gpu) out[2 + gpu] = edge.gpus[gpu].energy.joules;
}

void CountedTime::add(const Edge& start, const Edge& end, std::vector<double>& uncounted) {
  read(start, first_);
  read(end, last_);
  const size_t count = last_.size();
  if (stretches_.size() == size_) stretches_.emplace_back();
  Stretch* merged = &stretches_[size_];
  merged->start = start.time;
  merged->counted.resize(count);
  for (size_t i = 0; i < count; ++i) merged->counted[i] = last_[i] - first_[i];

  if (size_ > 0 && stretches_[size_ - 1].atEnd[0] > start.time) uncounted = merged->counted;
  for (; size_ > 0 && stretches_[size_ - 1].atEnd[0] > start.time; --size_) {
    Stretch& earlier = stretches_[size_ - 1];
    earlier.atEnd.resize(count);  // GPUs may have attached since
    earlier.counted.resize(count);
    for (size_t i = 0; i < count; ++i) {
      const double inside = earlier.start < start.time ? earlier.atEnd[i] - first_[i] : earlier.counted[i];
      uncounted[i] -= inside;
      earlier.counted[i] += merged->counted[i] - inside;
    }
    earlier.start = std::min(earlier.start, start.time);
    merged = &earlier;
  }
  merged->atEnd = last_;
  ++size_;

  if (uncounted.empty()) return;
  uncounted[1] = uncounted[0] > 0 ? uncounted[1] / uncounted[0] : 0;
  for (size_t i = 0; i < count; ++i) {
    // CPU time is read late and then corrected, so only its sum over a path is sure to be positive.
    uncounted[i] = roundTo<kDurationDecimals>(i == 1 ? uncounted[i] : std::max(uncounted[i], 0.0));
  }
}

void CountedTime::keepFor(const std::vector<double>& starts) {
  size_t kept = 0;
  for (size_t index = 0; index < size_; ++index) {
    Stretch& stretch = stretches_[index];
    const double end = stretch.atEnd[0];
    if (starts.empty() || end <= starts.front()) continue;
    Stretch* previous = kept > 0 ? &stretches_[kept - 1] : nullptr;
    const auto next = previous ? std::upper_bound(starts.begin(), starts.end(), previous->start) : starts.begin();
    if (!previous || (next != starts.end() && *next < end)) {
      if (kept != index) std::swap(stretches_[kept], stretch);
      ++kept;
      continue;
    }
    previous->counted.resize(stretch.counted.size());
    for (size_t i = 0; i < stretch.counted.size(); ++i) previous->counted[i] += stretch.counted[i];
    previous->atEnd = stretch.atEnd;
  }
  size_ = kept;
}

}  // namespace tensorglass
