#include "sources/pool_subscription.h"

#include <sched.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "base/threads.h"

namespace tensorglass {
namespace {

constexpr double kMaxWaitSeconds = 0.05;

}  // namespace

// One thread at a time reads, resets and credits. That spans driver calls, so nobody blocks on it.
struct PoolSubscription::Shared {
  std::atomic<bool> busy{false}, givenUp{false}, everUsed{false};
  std::vector<std::shared_ptr<PoolBytes>> credits;  // one for each subscriber

  bool tryAcquire() { return !busy.exchange(true, std::memory_order_acquire); }

  bool acquire() {
    if (tryAcquire()) return true;
    for (const double deadline = monotonicSeconds() + kMaxWaitSeconds; !givenUp; sched_yield()) {
      if (tryAcquire()) return true;
      if (monotonicSeconds() > deadline) givenUp = true;
    }
    return false;
  }

  void release() {
    givenUp.store(false, std::memory_order_relaxed);
    busy.store(false, std::memory_order_release);
  }
};

PoolSubscription::Shared& PoolSubscription::sharedFor(abi::CUdevice device) {
  static auto* mutex = new std::mutex;
  static auto* byDevice = new std::map<abi::CUdevice, Shared>;
  std::lock_guard lock(*mutex);
  return (*byDevice)[device];
}

Result<PoolBytes> PoolSubscription::current() const {
  const auto used = cuda_.poolBytes(pool_, abi::kPoolUsed);
  if (used.fault) return {{}, used.fault};
  const auto reserved = cuda_.poolBytes(pool_, abi::kPoolReserved);
  return {{used.value, reserved.value}, reserved.fault};
}

Fault PoolSubscription::readAndReset(int currentAttribute, int peakAttribute, double& current, double& peak) const {
  const auto high = cuda_.poolBytes(pool_, peakAttribute);
  if (high.fault) return high.fault;
  peak = high.value;
  const auto present = cuda_.poolBytes(pool_, currentAttribute);
  if (present.fault) return present.fault;
  current = present.value;
  peak = std::max(peak, current);
  return peak > current || !joined_ ? cuda_.resetPoolPeak(pool_, peakAttribute) : Fault{};
}

Result<PoolBytes> PoolSubscription::takePeaks() {
  // Most jobs never use the pool, and one call shows that.
  if (joined_ && !shared_->everUsed) {
    const auto reserved = cuda_.poolBytes(pool_, abi::kPoolReservedPeak);
    if (reserved.fault || (reserved.value == 0 && !shared_->everUsed)) return {{}, reserved.fault};
    shared_->everUsed = true;
  }
  if (!shared_->acquire()) return {{}, {"cuMemPoolGetAttribute", kUnreadable}};
  PoolBytes now, peak;
  Result<PoolBytes> taken;
  taken.fault = readAndReset(abi::kPoolUsed, abi::kPoolUsedPeak, now.used, peak.used);
  // Before the reserved mark is reset, or it could pass for one that never moved.
  if (peak.used > 0) shared_->everUsed.store(true, std::memory_order_release);
  if (!taken.fault) taken.fault = readAndReset(abi::kPoolReserved, abi::kPoolReservedPeak, now.reserved, peak.reserved);
  if (peak.reserved > 0) shared_->everUsed.store(true, std::memory_order_release);

  auto& credits = shared_->credits;
  for (const auto& credit : credits)
    *credit = {std::max(credit->used, peak.used), std::max(credit->reserved, peak.reserved)};
  if (!taken.fault) taken.value = std::exchange(*credit_, now);
  if (!taken.fault && !joined_) {
    const auto departed = [](const auto& credit) { return credit.use_count() == 1; };
    credits.erase(std::remove_if(credits.begin(), credits.end(), departed), credits.end());
    credits.push_back(credit_);
    joined_ = true;
  }
  shared_->release();
  return taken;
}

Fault PoolSubscription::join() {
  const auto pool = cuda_.defaultPool(device_);
  if (pool.fault) return pool.fault;
  pool_ = pool.value;
  shared_ = &sharedFor(device_);
  return takePeaks().fault;
}

}  // namespace tensorglass
