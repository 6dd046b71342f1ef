#include "sampler/shared_state.h"

namespace tensorglass {
namespace {

// Sections that come faster than this would fill the disk, and are only counted.
constexpr size_t kMaxRecordedSections = 50000;
constexpr double kRecordedSectionsSeconds = 0.2;
constexpr size_t kTextBytesPerFigure = 14;

}  // namespace

std::unique_lock<std::mutex> SharedState::lock(double until) {
  std::unique_lock held(mutex_);
  notes.take(until, [this](const Note& note) { replay(note); });
  release(spans.settledUntil());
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
  if (path > kNoPath) hostPeaks.add(path, note.time, measurement_.figures[kHostMemoryPeakBytes]);
  const bool isWanted = note.second != 0, isRecorded = path > kNoPath && sink && hasRoomToRecord(note.time);
  if (isRecorded || spans.gpuCount() > 0) return hold({EndedSection{path, measurement_}, isWanted, isRecorded});
  if (isWanted) readings.add(measurement_);
}

bool SharedState::hasRoomToRecord(double time) {
  if (time >= roomRenewsAt_) {
    roomRenewsAt_ = time + kRecordedSectionsSeconds;
    roomForSections_ = kMaxRecordedSections;
  }
  if (roomForSections_ == 0) {
    ++pending.dropped;
    return false;
  }
  --roomForSections_;
  return true;
}

void SharedState::addRow(double time) { hold({spans.takeRow(time), false, sink != nullptr}); }

void SharedState::hold(HeldRecords::Entry entry) {
  if (spans.gpuCount() == 0) return passOn(std::move(entry));
  if (entry.isRecorded) pending.newlyHeld.push_back(entry.measured);
  held.add(std::move(entry));
  // The last state has room for only so many. Sections this brief are far shorter than a sample anyway.
  if (held.size() * kTextBytesPerFigure * figureOf(spans.gpuCount(), 0) > kHeldTextBytes)
    release(held.endAt(held.size() / 2));
}

void SharedState::release(double time) {
  while (!held.empty() && held.endAt(0) <= time) {
    HeldRecords::Entry entry = held.take(spans);
    pending.releasedCount += entry.isRecorded;
    passOn(std::move(entry));
  }
  readings.publish();
  spans.pruneCards([this] { return held.starts(); });
}

void SharedState::passOn(HeldRecords::Entry entry) {
  if (const Row* row = std::get_if<Row>(&entry.measured)) timeline.add(*row);
  if (entry.isWanted) readings.add(std::get<EndedSection>(entry.measured).measurement);
  if (entry.isRecorded && sink) pending.measured.push_back(std::move(entry.measured));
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
