// Memory that all profilers of a process tree share. Its first profiler holds it as a memfd, and descendants
// find it among their ancestors' descriptors, so it needs no variable in the job's environment and leaves no file.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "base/catalogue.h"

namespace tensorglass {

// The latest reading of one sensor.
struct ReadingSlot {
  std::atomic<double> claimedAt;  // when a process last set out to read it
  std::atomic<uint32_t> version;  // odd while the rest is being written
  std::atomic<int> reader;
  std::atomic<double> time, value;
};

// The latest values that one source of `tensorglass run` has read from a card.
struct SourceLog {
  static constexpr size_t kCapacity = 32;

  struct Entry {
    std::atomic<uint32_t> channel;
    std::atomic<bool> isMean;
    std::atomic<double> from, to, value, lifeSeconds;  // of a sample, `to` is when its read ended
  };

  std::atomic<double> intervalSeconds, readAt;
  std::atomic<uint64_t> count;
  Entry entries[kCapacity];
};

// All zeros is a free one.
struct CardSlots {
  static constexpr size_t kMaxSources = 8;

  std::atomic<uint64_t> card;  // a hash of its UUID
  ReadingSlot energy, power;
  SourceLog sources[kMaxSources];
};

struct TreeMemory {
  std::atomic<uint64_t> descendantProfilerMicros;  // CPU time of profilers' threads, in all processes but the holder
  CardSlots cards[kMaxGpus];
};

// An ancestor's, else this process's own, which it makes on the first call.
TreeMemory& treeMemory();
// Those of the card or the MIG instance with this UUID, in treeMemory().
CardSlots& slotsOf(const std::string& uuid);
// Null unless an ancestor holds one.
TreeMemory* ancestorsTreeMemory();
// Null unless this process has made one.
TreeMemory* heldTreeMemory();

}  // namespace tensorglass
