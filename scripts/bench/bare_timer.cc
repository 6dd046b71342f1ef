// The floor under any sampler: a thread that wakes every 10 ms and does nothing. Prints its CPU µs per tick.
#include <time.h>

#include <cstdio>

int main() {
  constexpr int kTicks = 200;
  timespec next, before, after;
  clock_gettime(CLOCK_MONOTONIC, &next);
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &before);
  for (int tick = 0; tick < kTicks; ++tick) {
    next.tv_sec += (next.tv_nsec + 10'000'000) / 1'000'000'000;
    next.tv_nsec = (next.tv_nsec + 10'000'000) % 1'000'000'000;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, nullptr);
  }
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &after);
  printf("%f\n", ((after.tv_sec - before.tv_sec) * 1e6 + (after.tv_nsec - before.tv_nsec) / 1e3) / kTicks);
}
