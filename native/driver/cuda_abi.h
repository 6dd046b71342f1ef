// The part of the CUDA driver's binary interface that the addon uses.
// test/native/abi_check.cc holds every line of it against NVIDIA's cuda.h.
#pragma once

namespace tensorglass::abi {

using CUresult = int;
using CUdevice = int;
using CUcontext = struct CUctx_st*;
using CUmemoryPool = struct CUmemPoolHandle_st*;
using CUmemPool_attribute = int;

struct CUuuid {
  char bytes[16];
};

constexpr int kCudaNotInitialized = 3;
constexpr int kCudaNotSupported = 801;

constexpr int kPoolReserved = 5;
constexpr int kPoolReservedPeak = 6;
constexpr int kPoolUsed = 7;
constexpr int kPoolUsedPeak = 8;

}  // namespace tensorglass::abi

// X(exported symbol, parameter types...)
#define TENSORGLASS_CUDA_FUNCTIONS(X)                                          \
  X(cuInit, unsigned)                                                          \
  X(cuDeviceGetCount, int*)                                                    \
  X(cuDeviceGet, abi::CUdevice*, int)                                          \
  X(cuDeviceGetUuid_v2, abi::CUuuid*, abi::CUdevice)                           \
  X(cuDeviceGetUuid, abi::CUuuid*, abi::CUdevice)                              \
  X(cuDevicePrimaryCtxGetState, abi::CUdevice, unsigned*, int*)                \
  X(cuDevicePrimaryCtxRetain, abi::CUcontext*, abi::CUdevice)                  \
  X(cuDevicePrimaryCtxRelease_v2, abi::CUdevice)                               \
  X(cuCtxPushCurrent_v2, abi::CUcontext)                                       \
  X(cuCtxPopCurrent_v2, abi::CUcontext*)                                       \
  X(cuCtxSynchronize, void)                                                    \
  X(cuDeviceGetDefaultMemPool, abi::CUmemoryPool*, abi::CUdevice)              \
  X(cuMemPoolGetAttribute, abi::CUmemoryPool, abi::CUmemPool_attribute, void*) \
  X(cuMemPoolSetAttribute, abi::CUmemoryPool, abi::CUmemPool_attribute, void*)
