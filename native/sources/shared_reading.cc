#include "sources/shared_reading.h"

#include <unistd.h>

#include <cmath>

#include "base/clock.h"

namespace tensorglass {

SharedReading::SharedReading(const std::string& cardUuid, ReadingSlot CardSlots::* sensor)
    : slot_(slotsOf(cardUuid).*sensor) {}

bool SharedReading::takeTurn(double now, Turns turns) {
  double last = slot_.claimedAt;
  if (std::abs(now - last) < turns.periodSeconds) return false;
  if (std::abs(now - last) < turns.takeOverSeconds && slot_.reader != getpid()) return false;
  return slot_.claimedAt.compare_exchange_strong(last, now);
}

void SharedReading::publish(double time, double value) {
  const uint32_t writing = slot_.version | 1;  // a writer that was killed has left it odd
  slot_.version = writing;
  slot_.reader = getpid();
  slot_.time = time;
  slot_.value = value;
  slot_.version = writing + 1;
}

std::optional<SharedReading::Reading> SharedReading::takeNew(double maxAgeSeconds) {
  const uint32_t version = slot_.version;
  const Reading reading{slot_.time, slot_.value, slot_.reader};
  if (version == 0 || version % 2 == 1 || version != slot_.version) return std::nullopt;
  if (reading.time <= givenTime_ || monotonicSeconds() - reading.time > maxAgeSeconds) return std::nullopt;
  givenTime_ = reading.time;
  return reading;
}

}  // namespace tensorglass
