#include "sampler/shared_state.h"

namespace tensorglass {
namespace {

// Sections that come faster than this would fill the disk, and are only counted.
constexpr size_t kMaxRecordedSections = 50000;
constexpr double kRecordedSectionsSeconds = 0.2;

}  // namespace

std::unique_lock<std::mutex> SharedState::lock(double until) {
  std::unique_lock held(mutex_);
  notes.take(until, [this](const Note& note) { replay(note); });
  readings.publish();
  publishFaultVersion();
  return held;
}

void SharedState::publishFaultVersion() {
  if (faultVersion() != spans.faultVersion()) faultVersion_.store(spans.faultVersion(), std::memory_order_relaxed);
}

SharedState::Slot& SharedState::slotAt(int slot) {
  if (static_cast<size_t>(slot) >= slots_.size()) slots_.resize(slot + 1);
  return slots_[slot];
}

void SharedState::replay(const Note& note) {
  switch (note.kind) {
    case NoteKind::kBegin: {
      takeEdge(note.time, note.unwaited);
      const SpanTracker::SpanId span = spans.open(static_cast<int>(note.first));
      slotAt(note.id) = {span, note.second};
      if (static_cast<size_t>(span) >= slotsBySpan_.size()) slotsBySpan_.resize(span + 1);
      slotsBySpan_[span] = note.id;
      return;
    }
    case NoteKind::kBackdate: return spans.backdate(slots_[note.id].span, note.first);
    case NoteKind::kEnd: return close(note);
    case NoteKind::kCall:
    case NoteKind::kFailedCall:
      if (sink) pending.calls.push_back({note.id, note.time, note.first, note.second, note.kind != NoteKind::kCall});
      return;
    case NoteKind::kPeak:
    case NoteKind::kTotal:
      peaks_[note.id] = {static_cast<size_t>(note.second), note.first, note.fault, note.kind == NoteKind::kTotal};
      return;
    case NoteKind::kPeakCount: return peaks_.resize(note.id);
    case NoteKind::kHighWater: return spans.addHostHighWater(note.time, note.first);
  }
}

void SharedState::takeEdge(double time, Unwaited unwaited) {
  for (const Peak& peak : peaks_) spans.addPeak(peak);
  spans.takeEdge(time, unwaited);
}

void SharedState::close(const Note& note) {
  const auto path = static_cast<int>(note.first);
  takeEdge(note.time, note.unwaited);
  spans.close(slots_[note.id].span, path, measurement_);
  if (note.second != 0) readings.add(measurement_);
  if (path <= kNoPath) return;
  hostPeaks.add(path, note.time, measurement_.figures[kHostMemoryPeakBytes]);
  if (sink) record(path, note.time);
}

void SharedState::record(int path, double time) {
  if (time >= roomRenewsAt_) {
    roomRenewsAt_ = time + kRecordedSectionsSeconds;
    roomForSections_ = kMaxRecordedSections;
  }
  if (roomForSections_ == 0) {
    ++pending.dropped;
    return;
  }
  --roomForSections_;
  pending.ended.push_back({path, measurement_});
}

void SharedState::openWithPast(int slot, double time) {
  takeEdge(time, Unwaited::kNo);
  slotAt(slot) = {spans.openWithPast()};
  publishFaultVersion();
}

const Measurement& SharedState::peek(int slot, double time, Unwaited unwaited) {
  takeEdge(time, unwaited);
  publishFaultVersion();
  spans.peek(slots_[slot].span, measurement_);
  return measurement_;
}

std::vector<OpenSection> SharedState::openSections() const {
  std::vector<OpenSection> sections = spans.openSections();
  for (OpenSection& section : sections) {
    section.id = slotsBySpan_[section.id];
    section.repeat = slots_[section.id].repeat;
  }
  return sections;
}

}  // namespace tensorglass
