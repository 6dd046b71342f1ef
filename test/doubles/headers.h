// NVIDIA's real headers where they are installed, else the project's own declarations.
#pragma once

#ifdef REAL_HEADERS
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <cuda.h>
#include <nvml.h>
#else
#include "driver/cuda_abi.h"
#include "driver/nvml_abi.h"
using namespace tensorglass::abi;
#endif
