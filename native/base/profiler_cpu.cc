#include "base/profiler_cpu.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <vector>

#include "base/clock.h"

namespace tensorglass {
namespace {

struct CountedThread {
  clockid_t clock = 0;
  double seconds = 0;
  std::atomic<bool> asleep{false}, hasRun{true};
};

struct Registry {
  std::mutex mutex;
  std::vector<CountedThread*> threads;
  double endedSeconds = 0;
};

// Never destroyed: detached threads outlive static destructors.
Registry& registry() {
  static auto* instance = new Registry;
  return *instance;
}

thread_local CountedThread* current = nullptr;

void onThreadEnd(void* data) {
  auto* thread = static_cast<CountedThread*>(data);
  const std::lock_guard lock(registry().mutex);
  auto& threads = registry().threads;
  threads.erase(std::find(threads.begin(), threads.end(), thread));
  registry().endedSeconds += readClock(CLOCK_THREAD_CPUTIME_ID);
  delete thread;
}

}  // namespace

void countAsProfilerThread() {
  static const pthread_key_t key = [] {
    pthread_key_t created{};
    pthread_key_create(&created, onThreadEnd);
    return created;
  }();
  if (current) return;
  current = new CountedThread;
  pthread_getcpuclockid(pthread_self(), &current->clock);
  const std::lock_guard lock(registry().mutex);
  registry().threads.push_back(current);
  pthread_setspecific(key, current);
}

void noteThreadAsleep(bool asleep) {
  CountedThread* thread = current;
  if (!thread) return;
  thread->hasRun.store(true, std::memory_order_relaxed);
  thread->asleep.store(asleep, std::memory_order_release);
}

double profilerCpuSeconds() {
  const std::lock_guard lock(registry().mutex);
  double seconds = registry().endedSeconds;
  for (CountedThread* thread : registry().threads) {
    if (!thread->asleep || thread->hasRun.exchange(false)) thread->seconds = readClock(thread->clock);
    seconds += thread->seconds;
  }
  return seconds;
}

}  // namespace tensorglass
