// What the JS thread and the sampling threads share, and the replay of the one's notes among the others' samples.
#pragma once

#include <memory>
#include <mutex>

#include "sampler/held_records.h"
#include "sampler/host_peaks.h"
#include "sampler/note_ring.h"
#include "sampler/reading_queue.h"
#include "sampler/span_tracker.h"

namespace tensorglass {

class SharedState {
 public:
  explicit SharedState(double intervalSeconds) : spans(intervalSeconds) {}

  // The one way to the members that it guards. It first replays the notes up to `until`, since edges and samples must
  // reach `spans` in the order of their arrival. Never hold it across a driver call or a read of /proc.
  std::unique_lock<std::mutex> lock(double until = INFINITY);
  // Call it after a change to `spans`, with the lock.
  void publishFaultVersion();
  uint32_t faultVersion() const { return faultVersion_.load(std::memory_order_relaxed); }

  // These need the lock.
  const Measurement& peek(int slot, double time, Unwaited unwaited);
  // Those that have a path, oldest first.
  std::vector<OpenSection> openSections() const;
  // Opens a span that also owns the samples so far.
  void openWithPast(int slot, double time);
  void addRow(double time);
  // Passes on the held spans and rows that ended by `time`, whatever has come of their samples.
  void release(double time);

  NoteRing notes;
  ReadingQueue readings;
  HostPeaks hostPeaks;

  // Guarded by the lock.
  SpanTracker spans;
  HeldRecords held;
  Timeline timeline;
  std::vector<Fault> lost;  // by GPU
  std::shared_ptr<RecordSink> sink;
  PendingRecords pending;  // kept only while there is a sink

 private:
  // The JS thread names each open span by a slot of its own choice.
  struct Slot {
    SpanTracker::SpanId span = -1;
    double repeat = 0;
  };

  Slot& slotAt(int slot);
  void replay(const Note& note);
  void takeEdge(double time, Unwaited unwaited);
  void close(const Note& note);
  bool hasRoomToRecord(double time);
  void hold(HeldRecords::Entry entry);
  void passOn(HeldRecords::Entry entry);

  std::mutex mutex_;
  std::atomic<uint32_t> faultVersion_{0};
  std::vector<Slot> slots_;
  std::vector<int> slotsBySpan_;
  std::vector<Peak> peaks_;  // of the coming edge; a note tells only of one that differs from the last edge's
  Measurement measurement_;
  double roomRenewsAt_ = 0;
  size_t roomForSections_ = 0;
};

}  // namespace tensorglass
