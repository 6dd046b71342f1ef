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
  Result<std::vector<CudaDevice>> cudaDevices;
};

// Starts opening the drivers, and waits until `patienceSeconds` after the first such call.
// Null while they are still opening; the result never changes afterwards.
const Drivers* openDrivers(double patienceSeconds);

// As above, but neither starts nor waits.
const Drivers* openedDrivers();

}  // namespace tensorglass
