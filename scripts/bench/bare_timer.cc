// The floor under any sampler: for two seconds, a thread wakes every argv[1] ms and does nothing.
// Prints its CPU µs per tick, and the percentage of ticks that it was awake for.
#include <time.h>

#include <cstdio>
#include <cstdlib>

static long long nanoseconds(clockid_t clock) {
  timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000LL + time.tv_nsec;
}

int main(int, char** arguments) {
  constexpr long long kLength = 2'000'000'000;
  const long long period = atoi(arguments[1]) * 1'000'000LL;
  const long long start = nanoseconds(CLOCK_MONOTONIC), cpu = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
  double ticks = 0;
  for (long long now = start; now < start + kLength; now = nanoseconds(CLOCK_MONOTONIC), ++ticks) {
    const long long next = now + period - (now - start) % period;
    const timespec until{next / 1'000'000'000, next % 1'000'000'000};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, nullptr);
  }
  printf("%f %f\n", (nanoseconds(CLOCK_THREAD_CPUTIME_ID) - cpu) / 1e3 / ticks, 100 * ticks * period / kLength);
}
