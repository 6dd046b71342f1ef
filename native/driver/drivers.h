// Both drivers and what they can see, opened once per process on a background thread.
#pragma once

#include "driver/cuda_gateway.h"
#include "driver/nvml_gateway.h"

namespace tensorglass {

struct Drivers {
  Nvml nvml;
  Cuda cuda;
  std::string version;
  Result<std::vector<Card>> cards;
  // CUDA takes a quarter of a second or more to start, so it opens last. Until then `cudaDevices` must not be read.
  std::atomic<bool> isCudaOpen{false};
  Result<std::vector<CudaDevice>> cudaDevices;

  // Nothing while CUDA is opening, too.
  std::optional<abi::CUdevice> cudaDevice(int ordinal) const;
};

// Starts opening the drivers, and waits until `patienceSeconds` after the first such call. Null while NVML is opening.
const Drivers* openDrivers(double patienceSeconds, bool waitsForCuda = true);
// False where CUDA is still opening after that long.
bool waitForCuda(double seconds);

// Neither starts nor waits.
const Drivers* openedDrivers();

}  // namespace tensorglass
