// The sampler's books: every channel's running totals, and the windows that are open on them.
// It reads no clock and takes no lock, so tests can drive it with any timeline.
#pragma once

#include "driver/fault.h"
#include "sampler/journal.h"
#include "sampler/window.h"

namespace tensorglass {

class Ledger {
 public:
  using WindowId = int;
  static constexpr int kNoPath = -1;

  explicit Ledger(double intervalSeconds);

  // May come late, when windows are already open.
  void setGpuCount(size_t count);
  size_t gpuCount() const { return meters_.size(); }
  size_t channelCount() const { return gauges_.size(); }

  // A reading whose driver call began at `time`. It counts towards the extremes of only those
  // windows that were open by then.
  void hold(size_t channel, double time, double value, double lifeSeconds);
  // A reading that is the mean from `from` to `to`.
  void cover(size_t channel, double from, double to, double value, double lifeSeconds);
  // The exact highest value since the last edge. Call it just before each edge.
  void fold(size_t channel, double peak);
  // A reading of a folded channel, for the timeline alone.
  void plot(size_t channel, double time, double value, double lifeSeconds);
  // The channel has no value from `time` on.
  void drop(size_t channel, double time, Fault fault);
  // Says why a reading failed; the last one stands until it expires.
  void explain(size_t channel, Fault fault);

  EnergyMeter& energy(size_t gpu) { return meters_[gpu]; }
  void countTick() { ++now_.ticks; }
  void countSample(size_t gpu) { ++now_.gpus[gpu].samples; }
  void setPoolRead(size_t gpu, bool read) { now_.gpus[gpu].poolRead = read; }

  double value(size_t channel, double time) const { return gauges_[channel].at(time).value; }
  Fault fault(size_t channel) const { return faults_[channel]; }
  // Rises whenever a fault changes.
  uint32_t faultVersion() const { return faultVersion_; }

  // Reads the running totals at `time`, for the calls below.
  void takeEdge(double time, bool unsynchronized);
  WindowId open(int path = kNoPath);
  // Counts the samples so far as its own. For the first window.
  WindowId openWithPast();
  bool isOpen(WindowId id) const;
  // Those that have a path, oldest first.
  std::vector<OpenSection> openSections() const;
  void peek(WindowId id, Measurement& out);
  void close(WindowId id, Measurement& out);

  // The timeline row from the last one up to `time`.
  Row takeRow(double time);
  void startRows(double time);

 private:
  static constexpr WindowId kNone = -1;

  // Open windows form a list in order of start. Each holds the extremes from its own start to the
  // next one's, so a sample is written once, and closing the innermost window is constant work.
  struct Window {
    Edge start;
    Extremes extremes;
    WindowId previous = kNone, next = kNone;
    int path = kNoPath;
    bool open = false;
  };

  void note(size_t channel, double since, double value);
  void fit(Extremes& extremes) const;
  void clear(Extremes& extremes) const;

  const double intervalSeconds_;
  std::vector<Gauge> gauges_;
  std::vector<Fault> faults_;
  uint32_t faultVersion_ = 0;
  std::vector<EnergyMeter> meters_;

  Edge now_;
  std::vector<Window> windows_;
  std::vector<WindowId> unused_;
  WindowId newest_ = kNone;
  Extremes scratch_;

  Edge rowStart_;
  Extremes row_;
};

}  // namespace tensorglass
