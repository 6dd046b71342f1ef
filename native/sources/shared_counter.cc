#include "sources/shared_counter.h"

#include <unistd.h>

namespace tensorglass {
namespace {

// Another process takes over only when the last reader has fallen silent, so that readings come from one process.
constexpr double kTakeOverSeconds = 1.5;

// FNV-1a, which is the same in every build, unlike std::hash.
uint64_t hashOf(const std::string& text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char letter : text) hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
  return hash | 1;
}

CounterSlot& slotOf(uint64_t card) {
  for (CounterSlot& slot : treeMemory().counters) {
    uint64_t owner = 0;
    if (slot.card.compare_exchange_strong(owner, card) || owner == card) return slot;
  }
  return *new CounterSlot();  // more cards than any machine has
}

}  // namespace

SharedCounter::SharedCounter(const std::string& cardUuid) : slot_(slotOf(hashOf(cardUuid))) {}

bool SharedCounter::takeTurn(double now) {
  double last = slot_.claimedAt;
  if (std::abs(now - last) < kPeriodSeconds) return false;
  if (std::abs(now - last) < kTakeOverSeconds && slot_.reader != getpid()) return false;
  return slot_.claimedAt.compare_exchange_strong(last, now);
}

void SharedCounter::publish(double time, double joules) {
  const uint32_t writing = slot_.version | 1;  // a writer that was killed has left it odd
  slot_.version = writing;
  slot_.reader = getpid();
  slot_.time = time;
  slot_.joules = joules;
  slot_.version = writing + 1;
}

std::optional<CounterReading> SharedCounter::latest() const {
  const uint32_t version = slot_.version;
  const CounterReading reading{slot_.time, slot_.joules, slot_.reader};
  if (version == 0 || version % 2 == 1 || version != slot_.version) return std::nullopt;
  return reading;
}

}  // namespace tensorglass
