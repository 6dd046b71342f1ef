// Ended spans and rows wait here, in order, until the drivers' buffered samples cover their time.
#pragma once

#include <deque>

#include "sampler/span_tracker.h"

namespace tensorglass {

class HeldRecords {
 public:
  struct Entry {
    Measured measured;
    bool isWanted = false;    // by JS
    bool isRecorded = false;  // the sink has been told of it

    double end() const;
  };

  bool empty() const { return entries_.empty(); }
  size_t size() const { return entries_.size(); }
  double endAt(size_t index) const { return entries_[index].end(); }
  void add(Entry entry) { entries_.push_back(std::move(entry)); }
  // The oldest, with the figures that it keeps.
  Entry take(SpanTracker& spans);
  // The figures so far of the span that ended at `time`. Null where it is not held.
  const Measurement* find(double time, const SpanTracker& spans);
  std::vector<double> starts() const;
  void forgetGpus() { countedJoules_.clear(); }

 private:
  void countJoulesOnce(EndedSection& section, SpanTracker& spans);

  std::deque<Entry> entries_;
  std::vector<CountedTime> countedJoules_;  // by path
  CountedTime::Amounts first_, last_, uncounted_;
};

}  // namespace tensorglass
