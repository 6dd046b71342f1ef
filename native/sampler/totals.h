// All ended sections of one path, in bounded memory.
#pragma once

#include "sampler/channels.h"

namespace tensorglass {

// Counts durations in buckets 1/64 of an octave wide, so a quantile is off by less than 0.8%.
class Histogram {
 public:
  void add(double seconds);
  // The duration of the given rank, counted from 1.
  double atRank(double rank) const;

 private:
  int firstBucket_ = 0;
  std::vector<double> counts_;
};

class Totals {
 public:
  void add(const Measurement& section);

  double count() const { return count_; }
  double minSeconds() const { return minSeconds_; }
  double maxSeconds() const { return maxSeconds_; }
  // Nearest rank.
  double quantile(double share) const;
  // The sections as if they were one.
  Measurement combined() const;

 private:
  struct Sum {
    double value = NAN;
    double seconds = 0;  // of the sections that had this figure
    Grade grade = kMissing;

    [[gnu::always_inline]] inline void add(Figure figure, double sectionSeconds, Combine combine);
  };

  double count_ = 0, seconds_ = 0, ticks_ = 0;
  double minSeconds_ = INFINITY, maxSeconds_ = 0;
  bool unsynchronized_ = false;
  Histogram durations_;
  std::vector<Sum> sums_;
};

}  // namespace tensorglass
