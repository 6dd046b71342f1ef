#include "sampler/counted_time.h"

#include <algorithm>

namespace tensorglass {

void CountedTime::add(const Amounts& first, const Amounts& last, Amounts& uncounted) {
  const size_t count = last.size();
  uncounted.clear();
  if (stretches_.size() == size_) stretches_.emplace_back();
  Stretch* merged = &stretches_[size_];
  merged->start = first[0];
  merged->counted.resize(count);
  for (size_t i = 0; i < count; ++i) merged->counted[i] = last[i] - first[i];

  if (size_ > 0 && stretches_[size_ - 1].atEnd[0] > first[0]) uncounted = merged->counted;
  for (; size_ > 0 && stretches_[size_ - 1].atEnd[0] > first[0]; --size_) {
    Stretch& earlier = stretches_[size_ - 1];
    for (size_t i = 0; i < count; ++i) {
      const double inside = earlier.start < first[0] ? earlier.atEnd[i] - first[i] : earlier.counted[i];
      uncounted[i] -= inside;
      earlier.counted[i] += merged->counted[i] - inside;
    }
    earlier.start = std::min(earlier.start, first[0]);
    merged = &earlier;
  }
  merged->atEnd = last;
  ++size_;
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
    for (size_t i = 0; i < stretch.counted.size(); ++i) previous->counted[i] += stretch.counted[i];
    previous->atEnd = stretch.atEnd;
  }
  size_ = kept;
}

}  // namespace tensorglass
