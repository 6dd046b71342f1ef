#include "sampler/totals.h"

#include <algorithm>
#include <cstring>

namespace tensorglass {
namespace {

// A positive double's bits rise with its value: the exponent and six mantissa bits name the bucket.
constexpr int kDroppedBits = 46;

int bucketOf(double seconds) {
  uint64_t bits;
  seconds = std::max(seconds, 1e-9);
  std::memcpy(&bits, &seconds, sizeof bits);
  return static_cast<int>(bits >> kDroppedBits);
}

double middleOf(int bucket) {
  const uint64_t bits = (2 * static_cast<uint64_t>(bucket) + 1) << (kDroppedBits - 1);
  double seconds;
  std::memcpy(&seconds, &bits, sizeof seconds);
  return seconds;
}

}  // namespace

void Histogram::add(double seconds) {
  const int bucket = bucketOf(seconds);
  if (counts_.empty()) firstBucket_ = bucket;
  if (bucket < firstBucket_) {
    counts_.insert(counts_.begin(), firstBucket_ - bucket, 0);
    firstBucket_ = bucket;
  }
  const auto index = static_cast<size_t>(bucket - firstBucket_);
  if (index >= counts_.size()) counts_.resize(index + 1);
  ++counts_[index];
}

double Histogram::atRank(double rank) const {
  for (size_t index = 0; index < counts_.size(); ++index) {
    if ((rank -= counts_[index]) <= 0) return middleOf(firstBucket_ + static_cast<int>(index));
  }
  return NAN;
}

void Totals::add(const Measurement& section) {
  ++count_;
  seconds_ += section.seconds;
  ticks_ += section.ticks;
  minSeconds_ = std::min(minSeconds_, section.seconds);
  maxSeconds_ = std::max(maxSeconds_, section.seconds);
  unsynchronized_ |= section.unsynchronized;
  durations_.add(section.seconds);
  sums_.resize(section.figures.size());

  for (size_t index = 0; index < sums_.size(); ++index) {
    const auto [value, grade] = section.figures[index];
    if (grade == kMissing) continue;
    Sum& sum = sums_[index];
    sum.seconds += section.seconds;
    const Combine combine = combineOf(index);
    // A held peak was sampled in some other section, so it gives way to any sampled in this one.
    const bool sampledPeak = combine == Combine::kPeak || combine == Combine::kBits;
    if (sum.grade == kMissing || (sampledPeak && sum.grade == kHeld && grade != kHeld)) {
      sum.value = value;
      sum.grade = grade;
      continue;
    }
    if (sampledPeak && grade == kHeld && sum.grade != kHeld) continue;
    sum.grade = std::max(sum.grade, grade);
    switch (combine) {
      case Combine::kMean:
        if (value != sum.value && sum.seconds > 0) sum.value += (value - sum.value) * section.seconds / sum.seconds;
        break;
      case Combine::kMin: sum.value = std::min(sum.value, value); break;
      case Combine::kMax:
      case Combine::kPeak: sum.value = std::max(sum.value, value); break;
      case Combine::kSum: sum.value += value; break;
      case Combine::kBits: sum.value = static_cast<uint32_t>(sum.value) | static_cast<uint32_t>(value); break;
    }
  }
}

double Totals::quantile(double share) const {
  if (count_ == 0) return NAN;
  const double rank = std::ceil(share * count_);
  if (rank <= 1) return minSeconds_;
  if (rank >= count_) return maxSeconds_;
  return std::clamp(durations_.atRank(rank), minSeconds_, maxSeconds_);
}

Measurement Totals::combined() const {
  Measurement all{0, seconds_, ticks_, unsynchronized_, {}};
  for (size_t index = 0; index < sums_.size(); ++index) {
    const Sum& sum = sums_[index];
    // Where no framework was loaded yet there were no tensors to miss.
    const bool partial = sum.seconds < 0.98 * seconds_ && index != kTensorPeak;
    all.figures.push_back({sum.value, partial ? std::max(sum.grade, kPartial) : sum.grade});
  }
  return all;
}

}  // namespace tensorglass
