// The high-water marks of a device's default CUDA memory pool. There is one pair per process, so
// whoever resets it first credits every subscriber with what it held.
#pragma once

#include "driver/cuda_gateway.h"

namespace tensorglass {

struct PoolBytes {
  double used = 0, reserved = 0;
};

class PoolSubscription {
 public:
  PoolSubscription(const Cuda& cuda, abi::CUdevice device) : cuda_(cuda), device_(device) {}
  ~PoolSubscription();
  PoolSubscription(const PoolSubscription&) = delete;
  PoolSubscription& operator=(const PoolSubscription&) = delete;

  // Makes each pool call once, so run it on a background thread: a driver that hangs, hangs there.
  Fault join();
  bool joined() const { return joined_; }

  // These two need join() to have succeeded.
  Result<PoolBytes> current() const;
  // The peaks since the last call, or since join().
  Result<PoolBytes> takePeaks();

 private:
  struct Shared;
  static Shared& sharedFor(abi::CUdevice device);

  const Cuda& cuda_;
  const abi::CUdevice device_;
  abi::CUmemoryPool pool_ = nullptr;
  Shared* shared_ = nullptr;
  PoolBytes peaks_;  // guarded by shared_->mutex
  std::atomic<bool> joined_{false};
};

}  // namespace tensorglass
