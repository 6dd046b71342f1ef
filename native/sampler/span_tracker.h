// Every channel's running totals, and the spans that are open on them.
// It reads no clock and takes no lock, so tests can drive it with any timeline.
#pragma once

#include "sampler/counted_time.h"
#include "sampler/pending_records.h"
#include "sampler/span_figures.h"

namespace tensorglass {

class SpanTracker {
 public:
  using SpanId = int;

  explicit SpanTracker(double intervalSeconds);

  // May come when spans are already open. What was known of earlier GPUs is forgotten.
  void setGpuCount(size_t count);
  size_t gpuCount() const { return cards_.size(); }
  size_t channelCount() const { return channels_.size(); }

  // As Readings has them, but by a channel's position among all. A value counts towards the extremes of only those
  // spans that were open when its read, or the time that it describes, began.
  void addSample(size_t channel, double time, double value, double lifeSeconds);
  void addMean(size_t channel, double from, double to, double value, double lifeSeconds);
  void addLevel(size_t channel, double time, double value, double lifeSeconds);
  void addGap(size_t channel, double time, Fault fault);
  void explain(size_t channel, Fault fault);
  // Where this mark has risen, it is the exact peak of the time since it was last given, whatever the samples saw.
  void addHostHighWater(double time, double bytes);
  // The exact highest value since the last edge. Call it just before each edge.
  void addPeak(const Peak& peak);

  CardHistory& card(size_t gpu) { return cards_[gpu]; }
  // The drivers' buffered samples have come for all the time before this.
  double settledUntil() const;
  // These work out the figures that come from a card's history, anew.
  void revise(Measurement& measurement) const;
  void revise(Row& row) const;
  // Lets the cards' histories drop what neither an open span nor one that began at `heldStarts` needs.
  template <class Starts>
  void pruneCards(const Starts& heldStarts) {
    for (CardHistory& card : cards_) {
      if (card.needsPruning()) card.keepFor(startsWith(heldStarts()));
    }
  }
  // Those of the open spans are added, and all are sorted.
  std::vector<double> startsWith(std::vector<double> starts) const;
  size_t openCount() const { return spans_.size() - unused_.size(); }

  void countTick() { ++now_.ticks; }
  void countSample(size_t gpu) { ++now_.gpus[gpu].samples; }

  double value(size_t channel, double time) const;
  Fault fault(size_t channel) const { return channels_[channel].fault; }
  // Rises whenever a fault changes.
  uint32_t faultVersion() const { return faultVersion_; }

  // Reads the running totals at `time`, for the calls below.
  void takeEdge(double time, Unwaited unwaited = Unwaited::kNo);
  SpanId open(int path = kNoPath);
  // Counts the samples so far as its own. For the first span.
  SpanId openWithPast();
  // For a span that began before the profiler did. Its figures then cover only a part of it.
  void backdate(SpanId id, double seconds) { spans_[id].start.time -= seconds; }
  bool isOpen(SpanId id) const;
  // Those that have a path, oldest first.
  std::vector<OpenSection> openSections() const;
  void peek(SpanId id, Measurement& out) const;
  // `path` may differ from the one that it was opened with.
  void close(SpanId id, int path, Measurement& out);

  // The timeline row from the last one up to `time`.
  Row takeRow(double time);
  void startRows(double time);

 private:
  static constexpr SpanId kNone = -1;

  // Open spans form a list in order of start.
  struct Span {
    Edge start;
    SpanId previous = kNone, next = kNone;
    int path = kNoPath;
    bool open = false;
  };

  void addExtreme(size_t channel, double since, double value);
  // Drops what no open span can ask for, when there is enough of it to pay for the walk along them.
  template <class History>
  void prune(History& history);

  const double intervalSeconds_;
  std::vector<Channel> channels_;
  std::vector<CardHistory> cards_;
  uint32_t faultVersion_ = 0;
  double highWaterBytes_ = NAN, highWaterTime_ = 0;

  Edge now_;
  std::vector<Span> spans_;
  std::vector<SpanId> unused_;
  SpanId oldest_ = kNone, newest_ = kNone;
  std::vector<CountedTime> countedTimes_;  // of CPU time, by path
  CountedTime::Amounts first_, last_;

  Edge rowStart_;
};

}  // namespace tensorglass
