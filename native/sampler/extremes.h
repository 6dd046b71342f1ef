// The extremes of a channel since any past time, so that ending a span takes no look at the other open ones.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

namespace tensorglass {

struct Range {
  double min = INFINITY, max = -INFINITY;

  bool empty() const { return min > max; }
  // NaN leaves the range as it is.
  void add(double value) {
    min = value < min ? value : min;
    max = value > max ? value : max;
  }
};

// Keeps only the values that no later one reaches, so they fall as their times rise.
class Maxima {
 public:
  void add(double time, double value) {
    // Nearly always the end: a value is late only when two threads read one channel.
    const auto next = entries_.empty() || entries_.back().time <= time ? entries_.end() : firstSince(time);
    if (next != entries_.end() && next->value >= value) return;
    auto first = next;
    while (first != entries_.begin() && (first - 1)->value <= value) --first;
    if (first == next) return void(entries_.insert(next, {time, value}));
    *first = {time, value};
    entries_.erase(first + 1, next);
  }

  // Minus infinity where there was no value.
  double since(double time) const {
    return entries_.empty() || entries_.back().time < time ? -INFINITY : firstSince(time)->value;
  }

  size_t size() const { return entries_.size(); }

  // Keeps what since() needs for `starts`, which rise, and for any time after the last value.
  void keepFor(const std::vector<double>& starts) {
    std::vector<Entry> kept;
    for (const double start : starts) {
      const auto entry = firstSince(start);
      if (entry != entries_.end() && (kept.empty() || kept.back().time < start)) kept.push_back(*entry);
    }
    entries_ = std::move(kept);
  }

 private:
  struct Entry {
    double time, value;
  };

  static bool isBefore(const Entry& entry, double time) { return entry.time < time; }
  std::vector<Entry>::iterator firstSince(double time) {
    return std::lower_bound(entries_.begin(), entries_.end(), time, isBefore);
  }
  std::vector<Entry>::const_iterator firstSince(double time) const {
    return std::lower_bound(entries_.begin(), entries_.end(), time, isBefore);
  }

  std::vector<Entry> entries_;
};

class Extremes {
 public:
  void add(double time, double value) {
    highs_.add(time, value);
    negatedLows_.add(time, -value);
  }
  // For a channel of which only the peak is asked.
  void addPeak(double time, double value) { highs_.add(time, value); }
  void addBits(double time, uint32_t bits) {
    for (size_t bit = 0; bits >> bit != 0; ++bit) {
      if (bitTimes_.size() == bit) bitTimes_.push_back(-INFINITY);
      if (bits >> bit & 1) bitTimes_[bit] = std::max(bitTimes_[bit], time);
    }
  }

  Range rangeSince(double time) const {
    const double max = highs_.since(time);
    return {max == -INFINITY ? INFINITY : -negatedLows_.since(time), max};
  }
  double peakSince(double time) const { return highs_.since(time); }
  uint32_t bitsSince(double time) const {
    uint32_t bits = 0;
    for (size_t bit = 0; bit < bitTimes_.size(); ++bit) bits |= static_cast<uint32_t>(bitTimes_[bit] >= time) << bit;
    return bits;
  }

  size_t size() const { return std::max(highs_.size(), negatedLows_.size()); }
  void keepFor(const std::vector<double>& starts) {
    highs_.keepFor(starts);
    negatedLows_.keepFor(starts);
  }

 private:
  Maxima highs_, negatedLows_;
  std::vector<double> bitTimes_;  // when each bit was last set
};

}  // namespace tensorglass
