#include "sampler/pool_watch.h"

#include <sched.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "driver/threads.h"

namespace tensorglass {
namespace {

constexpr double kMaxWaitSeconds = 0.05;

}  // namespace

struct PoolSubscription::Shared {
  // One thread at a time reads and resets. It is held across driver calls, so nobody blocks on it.
  std::atomic<double> busySince{0};
  // Never held across a driver call.
  std::mutex mutex;
  std::vector<PoolSubscription*> subscribers;

  bool acquire() {
    for (;;) {
      double since = 0;
      const double now = monotonicSeconds();
      if (busySince.compare_exchange_strong(since, now)) return true;
      if (now - since > kMaxWaitSeconds) return false;
      sched_yield();
    }
  }
  void release() { busySince.store(0, std::memory_order_release); }
};

PoolSubscription::Shared& PoolSubscription::sharedFor(abi::CUdevice device) {
  static auto* mutex = new std::mutex;
  static auto* byDevice = new std::map<abi::CUdevice, Shared>;
  std::lock_guard lock(*mutex);
  return (*byDevice)[device];
}

PoolSubscription::~PoolSubscription() {
  if (!joined_) return;
  std::lock_guard lock(shared_->mutex);
  auto& subscribers = shared_->subscribers;
  subscribers.erase(std::find(subscribers.begin(), subscribers.end(), this));
}

Result<PoolBytes> PoolSubscription::current() const {
  const auto used = cuda_.poolBytes(pool_, abi::kPoolUsed);
  if (used.fault) return {{}, used.fault};
  const auto reserved = cuda_.poolBytes(pool_, abi::kPoolReserved);
  return {{used.value, reserved.value}, reserved.fault};
}

Result<PoolBytes> PoolSubscription::takePeaks() {
  if (!shared_->acquire()) return {{}, {"cuMemPoolGetAttribute", kUnreadable}};
  Fault fault;
  PoolBytes now, peak;
  const auto exchange = [&](int currentAttribute, int peakAttribute, double PoolBytes::*bytes) {
    const auto high = cuda_.poolBytes(pool_, peakAttribute);
    const auto present = high.fault ? high : cuda_.poolBytes(pool_, currentAttribute);
    if ((fault = present.fault)) return;
    now.*bytes = present.value;
    peak.*bytes = std::max(high.value, present.value);
    if (high.value > present.value || !joined_) fault = cuda_.resetPoolPeak(pool_, peakAttribute);
  };
  exchange(abi::kPoolUsed, abi::kPoolUsedPeak, &PoolBytes::used);
  if (!fault) exchange(abi::kPoolReserved, abi::kPoolReservedPeak, &PoolBytes::reserved);

  std::lock_guard lock(shared_->mutex);
  for (PoolSubscription* subscriber : shared_->subscribers) {
    subscriber->peaks_.used = std::max(subscriber->peaks_.used, peak.used);
    subscriber->peaks_.reserved = std::max(subscriber->peaks_.reserved, peak.reserved);
  }
  shared_->release();
  if (fault) return {{}, fault};
  if (!joined_) {
    shared_->subscribers.push_back(this);
    joined_ = true;
  }
  return {std::exchange(peaks_, now), {}};
}

Fault PoolSubscription::join() {
  const auto pool = cuda_.defaultPool(device_);
  if (pool.fault) return pool.fault;
  pool_ = pool.value;
  shared_ = &sharedFor(device_);
  return takePeaks().fault;
}

}  // namespace tensorglass
