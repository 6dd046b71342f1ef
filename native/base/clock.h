#pragma once

#include <ctime>

namespace tensorglass {

// In seconds. 0 for the clock of a thread that has ended.
inline double readClock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

inline double monotonicSeconds() { return readClock(CLOCK_MONOTONIC); }

// The same clock, as of the kernel's last tick, some milliseconds ago.
inline double coarseSeconds() { return readClock(CLOCK_MONOTONIC_COARSE); }

}  // namespace tensorglass
