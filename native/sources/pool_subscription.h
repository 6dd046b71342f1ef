// The high-water marks of a device's default CUDA memory pool. There is one pair per process, so
// whoever resets it first credits every subscriber with what it held.
#pragma once

#include <memory>

#include "driver/cuda_gateway.h"

namespace tensorglass {

struct PoolBytes {
  double used = 0, reserved = 0;
};

class PoolSubscription {
 public:
  PoolSubscription(const Cuda& cuda, abi::CUdevice device) : cuda_(cuda), device_(device) {}

  // Makes each pool call once, so run it on a background thread: a driver that hangs, hangs there.
  Fault join();
  bool joined() const { return joined_; }

  // Valid only after join() has succeeded, as is takePeaks().
  Result<PoolBytes> current() const;
  // The peaks since the last call, or since join().
  Result<PoolBytes> takePeaks();

 private:
  struct Shared;
  static Shared& sharedFor(abi::CUdevice device);
  Fault readAndReset(int currentAttribute, int peakAttribute, double& current, double& peak) const;

  const Cuda& cuda_;
  const abi::CUdevice device_;
  abi::CUmemoryPool pool_ = nullptr;
  Shared* shared_ = nullptr;
  const std::shared_ptr<PoolBytes> credit_ = std::make_shared<PoolBytes>();  // guarded by shared_
  std::atomic<bool> joined_{false};
};

}  // namespace tensorglass
