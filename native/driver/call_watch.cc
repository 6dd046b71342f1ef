#include "driver/call_watch.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <vector>

#include "base/threads.h"

namespace tensorglass {
namespace {

constexpr double kExitGraceSeconds = 0.2;

struct Registry {
  std::mutex mutex;
  std::vector<CallWatch*> watches;
};

// Never destroyed: detached threads outlive static destructors.
Registry& registry() {
  static auto* instance = new Registry;
  return *instance;
}

std::atomic<bool> exiting{false};
thread_local CallWatch* current = nullptr;

}  // namespace

CallWatch::CallWatch(bool patient) : patient_(patient) {
  std::lock_guard lock(registry().mutex);
  registry().watches.push_back(this);
  current = this;
}

CallWatch::~CallWatch() {
  std::lock_guard lock(registry().mutex);
  auto& watches = registry().watches;
  watches.erase(std::find(watches.begin(), watches.end(), this));
  current = nullptr;
}

bool CallWatch::enter(const char* name) {
  if (CallWatch* watch = current) {
    watch->since_.store(monotonicSeconds(), std::memory_order_relaxed);
    watch->name_ = name;  // before `exiting` is read, so either we see the exit or it sees us
  }
  if (!exiting) return true;
  leave();
  return false;
}

void CallWatch::leave() {
  if (CallWatch* watch = current) watch->name_.store(nullptr, std::memory_order_release);
}

PendingCall CallWatch::oldest() {
  const double now = monotonicSeconds();
  PendingCall oldest;
  std::lock_guard lock(registry().mutex);
  for (const CallWatch* watch : registry().watches) {
    const char* name = watch->name_;
    const double seconds = now - watch->since_;
    if (name && !watch->patient_ && seconds > oldest.seconds) oldest = {name, seconds};
  }
  return oldest;
}

void CallWatch::drainAtExit() {
  std::atexit([] {
    exiting = true;
    const auto busy = [] {
      std::lock_guard lock(registry().mutex);
      const double givenUpBefore = monotonicSeconds() - kExitGraceSeconds;
      const auto& watches = registry().watches;
      return std::any_of(watches.begin(), watches.end(),
                         [&](const CallWatch* watch) { return watch->name_ && watch->since_ > givenUpBefore; });
    };
    while (busy()) usleep(500);
  });
}

}  // namespace tensorglass
