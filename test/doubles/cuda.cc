// libcuda.so.1. With OLD_DRIVER it has no memory pools.
#include <chrono>
#include <cstdint>
#include <thread>

#include "headers.h"
#include "machine.h"

using doubles::Device;
using doubles::machine;

#undef cuDeviceGetUuid
#define CUDA_CALL DOUBLE_CALL(CUresult, false)

namespace {

const auto kSuccess = CUresult(0), kInvalidValue = CUresult(1), kNotInitialized = CUresult(3),
           kNoDevice = CUresult(100), kInvalidContext = CUresult(201), kCaptureUnsupported = CUresult(900),
           kCaptureInvalidated = CUresult(901);

bool initialized = false, isCapturing = false, isCaptureRuined = false;
thread_local Device* currentContext = nullptr;

Device& of(CUdevice device) { return *machine().cudaOrder.at(device); }

CUresult writeUuid(CUuuid* uuid, const Device& device) {
  std::string hex;
  for (const char digit : device.uuid.substr(4)) {
    if (digit != '-') hex += digit;
  }
  for (int i = 0; i < 16; ++i) uuid->bytes[i] = static_cast<char>(std::stoi(hex.substr(2 * i, 2), nullptr, 16));
  return kSuccess;
}

}  // namespace

extern "C" {

CUresult cuInit(unsigned) {
  CUDA_CALL;
  initialized = !machine().cudaOrder.empty();
  return initialized ? kSuccess : kNoDevice;
}

CUresult cuDeviceGetCount(int* count) {
  CUDA_CALL;
  *count = static_cast<int>(machine().cudaOrder.size());
  // Unless its start takes time, the job is taken to have started CUDA itself.
  return initialized || machine().rules["cuInit"].delaySeconds == 0 ? kSuccess : kNotInitialized;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  CUDA_CALL;
  *device = ordinal;
  return kSuccess;
}

// The first version knows nothing of MIG.
CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  CUDA_CALL;
  return writeUuid(uuid, of(device).parent ? *of(device).parent : of(device));
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  CUDA_CALL;
  *flags = 0;
  *active = of(device).contextActive != 0;
  return kSuccess;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  CUDA_CALL;
  if (!of(device).contextActive) ++machine().contextsCreated;
  of(device).contextActive = 1;
  ++of(device).retains;
  *context = reinterpret_cast<CUcontext>(&of(device));
  return kSuccess;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  CUDA_CALL;
  --of(device).retains;
  return kSuccess;
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
  CUDA_CALL;
  currentContext = reinterpret_cast<Device*>(context);
  return kSuccess;
}

CUresult cuCtxPopCurrent_v2(CUcontext*) {
  CUDA_CALL;
  if (!currentContext) return kInvalidContext;
  currentContext = nullptr;
  return kSuccess;
}

CUresult cuCtxSynchronize() {
  double seconds;
  bool spins;
  {
    CUDA_CALL;
    if (!currentContext) return kInvalidContext;
    // As on an H100, whichever thread is capturing.
    if (isCapturing) return isCaptureRuined = true, kCaptureUnsupported;
    seconds = currentContext->busyUntil - doubles::now();
    spins = currentContext->spins != 0;
  }
  if (!spins) std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
  for (const double end = doubles::now() + seconds; spins && doubles::now() < end;) continue;
  return kSuccess;
}

#ifndef REAL_HEADERS
using CUstream = void*;
using CUgraph = void*;
using CUstreamCaptureMode = int;
#endif

CUresult cuStreamBeginCapture_v2(CUstream, CUstreamCaptureMode) {
  CUDA_CALL;
  isCapturing = true;
  return kSuccess;
}

CUresult cuStreamEndCapture(CUstream, CUgraph*) {
  CUDA_CALL;
  isCapturing = false;
  return isCaptureRuined ? kCaptureInvalidated : kSuccess;
}

#ifndef OLD_DRIVER
CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  CUDA_CALL;
  return writeUuid(uuid, of(device));
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* pool, CUdevice device) {
  CUDA_CALL;
  *pool = reinterpret_cast<CUmemoryPool>(&of(device).pool);
  return kSuccess;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void* value) {
  CUDA_CALL;
  const auto& pool = *reinterpret_cast<doubles::Pool*>(handle);
  if (attribute < 5 || attribute > 8) return kInvalidValue;
  const double bytes[] = {pool.reserved, pool.reservedPeak, pool.used, pool.usedPeak};
  *static_cast<uint64_t*>(value) = doubles::garble(static_cast<uint64_t>(bytes[attribute - 5]));
  return kSuccess;
}

// A mark goes to 0, not to the present bytes: the harder case for a reader.
CUresult cuMemPoolSetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void* value) {
  CUDA_CALL;
  auto& pool = *reinterpret_cast<doubles::Pool*>(handle);
  if ((attribute != 6 && attribute != 8) || *static_cast<uint64_t*>(value) != 0) return kInvalidValue;
  (attribute == 6 ? pool.reservedPeak : pool.usedPeak) = 0;
  return kSuccess;
}
#endif

#ifdef REAL_HEADERS
// What TensorFlow asks before it takes memory. It never touches that memory here, so the address is made up.
CUresult cuDriverGetVersion(int* version) { return *version = 13000, kSuccess; }
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute, CUdevice) { return *value = 8, kSuccess; }
CUresult cuDeviceGetName(char* name, int, CUdevice) { return *name = 0, kSuccess; }
CUresult cuDeviceGetPCIBusId(char* id, int, CUdevice) { return *id = 0, kSuccess; }
CUresult cuDeviceTotalMem_v2(size_t* bytes, CUdevice device) { return *bytes = of(device).total, kSuccess; }
CUresult cuCtxGetCurrent(CUcontext* context) { return *context = reinterpret_cast<CUcontext>(currentContext), kSuccess; }
CUresult cuCtxSetCurrent(CUcontext context) { return currentContext = reinterpret_cast<Device*>(context), kSuccess; }
CUresult cuDevicePrimaryCtxSetFlags_v2(CUdevice, unsigned) { return kSuccess; }

CUresult cuMemAlloc_v2(unsigned long long* address, size_t bytes) {
  CUDA_CALL;
  if (!currentContext) return kInvalidContext;
  *address = (1ULL << 44) + static_cast<unsigned long long>(currentContext->used);
  currentContext->used += static_cast<double>(bytes);
  return kSuccess;
}
#endif
}
