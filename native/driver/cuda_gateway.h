// The only way to the CUDA driver. Nothing here creates a context.
#pragma once

#include <vector>

#include "driver/cuda_abi.h"
#include "driver/library.h"

namespace tensorglass {

struct CudaDevice {
  abi::CUdevice handle;
  std::string uuid;  // 8-4-4-4-12, without NVML's "GPU-" or "MIG-"
};

class Cuda {
 public:
  const std::string& loadError() const { return library_.error; }
  Fault init() const { return cuInit(0); }
  // Whether anyone in the process has called init(), after which it takes no time.
  bool isStarted() const {
    int count = 0;
    return cuDeviceGetCount(&count).code != abi::kCudaNotInitialized;
  }
  // In the order of CUDA's ordinals.
  Result<std::vector<CudaDevice>> devices() const;

  Result<abi::CUmemoryPool> defaultPool(abi::CUdevice device) const;
  Result<double> poolBytes(abi::CUmemoryPool pool, int attribute) const;
  Fault resetPoolPeak(abi::CUmemoryPool pool, int attribute) const;

  // Waits for the work in the device's primary context. With no such context there is none.
  Fault synchronize(abi::CUdevice device) const;
  bool hasContext(abi::CUdevice device) const;
  // Only for the process that tries a CUPTI out. A job's profiler never makes a context.
  Fault makeContext(abi::CUdevice device) const;

 private:
  Library library_{"libcuda.so.1"};
  TENSORGLASS_CUDA_FUNCTIONS(TENSORGLASS_SYMBOL)
};

}  // namespace tensorglass
