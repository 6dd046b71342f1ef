// The time that the ended sections of one path have counted, so that repeats that overlap count it once.
#pragma once

#include <cstddef>
#include <vector>

namespace tensorglass {

class CountedTime {
 public:
  // The time, and then any running totals.
  using Amounts = std::vector<double>;

  // Adds the span, which ends last of all so far. Where it overlaps others, `uncounted` gets what it adds to theirs.
  // Otherwise that is left empty.
  void add(const Amounts& first, const Amounts& last, Amounts& uncounted);

  size_t size() const { return size_; }
  // Keeps what add() needs for spans that began at `starts`, which rise, or that have yet to begin.
  void keepFor(const std::vector<double>& starts);

 private:
  // Stretches are apart and in order. One may have holes, but only where no open span begins inside it.
  struct Stretch {
    double start = 0;
    Amounts atEnd, counted;
  };

  std::vector<Stretch> stretches_;  // those past size_ are spare, so that an edge allocates nothing
  size_t size_ = 0;
};

}  // namespace tensorglass
