// The time that the ended sections of one path have counted, so that repeats that overlap count it once.
#pragma once

#include "sampler/span_figures.h"

namespace tensorglass {

class CountedTime {
 public:
  // Adds the span, which ends last of all so far. Fills `uncounted`, as Measurement has it, if it overlaps others.
  void add(const Edge& start, const Edge& end, std::vector<double>& uncounted);

  size_t size() const { return size_; }
  // Keeps what add() needs for spans that began at `starts`, which rise, or that have yet to begin.
  void keepFor(const std::vector<double>& starts);

 private:
  // Seconds, CPU seconds in percent, and the joules of each GPU.
  using Amounts = std::vector<double>;

  // Stretches are apart and in order. One may have holes, but only where no open span begins inside it.
  struct Stretch {
    double start = 0;
    Amounts atEnd, counted;
  };

  static void read(const Edge& edge, Amounts& out);

  std::vector<Stretch> stretches_;  // those past size_ are spare, so that an edge allocates nothing
  size_t size_ = 0;
  Amounts first_, last_;
};

}  // namespace tensorglass
