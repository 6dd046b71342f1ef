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

inline void Totals::Sum::add(Figure figure, double sectionSeconds, Combine combine) {
  if (figure.grade == kMissing) return;
  seconds += sectionSeconds;
  // A held peak was sampled in some other section, so it gives way to any sampled in this one.
  const bool sampledPeak = combine == Combine::kPeak || combine == Combine::kBits;
  if (sampledPeak && figure.grade == kHeld && grade != kHeld && grade != kMissing) return;
  if (grade == kMissing || (sampledPeak && grade == kHeld && figure.grade != kHeld)) {
    value = figure.value;
    grade = figure.grade;
    return;
  }
  grade = std::max(grade, figure.grade);
  switch (combine) {
    case Combine::kMean:
      if (figure.value != value && seconds > 0) value += (figure.value - value) * sectionSeconds / seconds;
      break;
    case Combine::kMin: value = std::min(value, figure.value); break;
    case Combine::kMax:
    case Combine::kPeak: value = std::max(value, figure.value); break;
    case Combine::kSum: value += figure.value; break;
    case Combine::kBits: value = static_cast<uint32_t>(value) | static_cast<uint32_t>(figure.value); break;
  }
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

  // Unrolled, each figure's way of combining is known at compile time.
#pragma GCC unroll 16
  for (size_t index = 0; index < kHostFigures; ++index) {
    sums_[index].add(section.figures[index], section.seconds, combineOf(index));
  }
  for (size_t first = kHostFigures; first < sums_.size(); first += kGpuFigures) {
#pragma GCC unroll 16
    for (size_t index = 0; index < kGpuFigures; ++index) {
      sums_[first + index].add(section.figures[first + index], section.seconds, combineOf(kHostFigures + index));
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
