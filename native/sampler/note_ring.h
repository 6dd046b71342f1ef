// What the JS thread notes as it goes, for another thread to work out later. Noting takes no lock.
#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "base/catalogue.h"
#include "base/fault.h"

namespace tensorglass {

//   kind              id               first            second
//   begin             the span's slot  its path         which repeat it is
//   backdate          the span's slot  seconds
//   end               the span's slot  its path         whether JS wants its reading
//   call, failedCall  what was called  its seconds      the seconds that it waited before `time`, or NaN
//   peak, total       its position     its value        its channel
//   peakCount         how many
//   highWater                          bytes
struct Note {
  NoteKind kind{};
  Unwaited unwaited = Unwaited::kNo;
  int id = 0;
  double time = 0, first = 0, second = 0;
  Fault fault{};  // of a peak
};

// One thread adds notes, and one at a time takes them.
class NoteRing {
 public:
  uint64_t addedCount() const { return added_.load(std::memory_order_acquire); }
  uint64_t takenCount() const { return taken_.load(std::memory_order_acquire); }

  // From now on each note also goes into these cells of a last state. They are only written, never trusted.
  void copyTo(std::shared_ptr<double> stateCells) { stateCells_ = std::move(stateCells); }

  // False where the ring is full.
  bool add(const Note& note) {
    const uint64_t position = added_.load(std::memory_order_relaxed);
    if (position - knownTaken_ == kNoteCapacity) knownTaken_ = takenCount();
    if (position - knownTaken_ == kNoteCapacity) return false;
    notes_[position % kNoteCapacity] = note;
    if (stateCells_) copy(position, note);
    added_.store(position + 1, std::memory_order_release);
    return true;
  }

  // Hands over the notes in order, up to the first whose time is after `until`.
  template <class Take>
  void take(double until, const Take& take) {
    uint64_t position = taken_.load(std::memory_order_relaxed);
    const uint64_t first = position, end = addedCount();
    while (position < end && notes_[position % kNoteCapacity].time <= until) take(notes_[position++ % kNoteCapacity]);
    if (position > first) taken_.store(position, std::memory_order_release);
  }

 private:
  void copy(uint64_t position, const Note& note) {
    double* cells = stateCells_.get() + kStateNotes + kNoteCells * (position % kNoteCapacity);
    const auto number = [](auto value) { return static_cast<double>(value); };
    for (const double cell :
         {number(note.kind), number(note.unwaited), number(note.id), note.time, note.first, note.second})
      *cells++ = cell;
    // A kill may come between any two stores, so the count must be the last.
    std::atomic_signal_fence(std::memory_order_release);
    stateCells_.get()[kStateNoteCount] = number(position + 1);
  }

  static constexpr size_t kCacheLine = 64;

  std::array<Note, kNoteCapacity> notes_;
  alignas(kCacheLine) std::atomic<uint64_t> added_{0};
  uint64_t knownTaken_ = 0;  // spares the adding thread the other's cache line
  std::shared_ptr<double> stateCells_;
  alignas(kCacheLine) std::atomic<uint64_t> taken_{0};
};

}  // namespace tensorglass
