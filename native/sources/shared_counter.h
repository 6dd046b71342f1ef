// A card's energy counter, read at most once a second by the whole process tree, since each read may spoil it.
#pragma once

#include <optional>
#include <string>

#include "base/tree_memory.h"
#include "sources/source.h"

namespace tensorglass {

class SharedCounter {
 public:
  static constexpr double kPeriodSeconds = 1;

  explicit SharedCounter(const std::string& cardUuid);

  // True for one caller in the tree, once a period. That caller reads the driver, and publishes what it got.
  bool takeTurn(double now);
  void publish(double time, double joules);
  // Empty before the first reading, and during a write.
  std::optional<CounterReading> latest() const;

 private:
  CounterSlot& slot_;
};

}  // namespace tensorglass
