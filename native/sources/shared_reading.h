// A sensor that suffers from being asked often. The profilers of a process tree take turns at it, and share its answer.
#pragma once

#include <optional>
#include <string>

#include "base/tree_memory.h"

namespace tensorglass {

class SharedReading {
 public:
  struct Turns {
    double periodSeconds;
    // Until this long after a turn, the next belongs to the process that last got an answer.
    double takeOverSeconds;
  };

  struct Reading {
    double time, value;
    int reader;
  };

  SharedReading(const std::string& cardUuid, ReadingSlot CardSlots::* sensor);

  // True for one caller in the tree, once a period. That caller reads the driver, and publishes what it got.
  bool takeTurn(double now, Turns turns);
  void publish(double time, double value);
  // The latest reading, unless this object has given it already or it is older than `maxAgeSeconds`.
  std::optional<Reading> takeNew(double maxAgeSeconds);

 private:
  ReadingSlot& slot_;
  double givenTime_ = 0;
};

}  // namespace tensorglass
