#include "driver/cuda_gateway.h"

#include <cstdint>

namespace tensorglass {
namespace {

constexpr double kMaxPlausiblePoolBytes = 0x1p44;

std::string format(const abi::CUuuid& uuid) {
  std::string text;
  for (int i = 0; i < 16; ++i) {
    if (i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    const auto byte = static_cast<unsigned char>(uuid.bytes[i]);
    text += "0123456789abcdef"[byte >> 4];
    text += "0123456789abcdef"[byte & 15];
  }
  return text;
}

}  // namespace

Result<std::vector<CudaDevice>> Cuda::devices() const {
  int count = 0;
  if (const Fault fault = cuDeviceGetCount(&count)) return {{}, fault};
  std::vector<CudaDevice> devices;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    abi::CUdevice device = 0;
    abi::CUuuid uuid{};
    if (const Fault fault = cuDeviceGet(&device, ordinal)) return {{}, fault};
    Fault fault = cuDeviceGetUuid_v2(&uuid, device);
    if (fault.code == kNoSymbol) fault = cuDeviceGetUuid(&uuid, device);
    if (fault) return {{}, fault};
    devices.push_back({device, format(uuid)});
  }
  return {devices, {}};
}

Result<abi::CUmemoryPool> Cuda::defaultPool(abi::CUdevice device) const {
  Result<abi::CUmemoryPool> pool;
  pool.fault = cuDeviceGetDefaultMemPool(&pool.value, device);
  return pool;
}

Result<double> Cuda::poolBytes(abi::CUmemoryPool pool, int attribute) const {
  uint64_t bytes = 0;
  Fault fault = cuMemPoolGetAttribute(pool, attribute, &bytes);
  if (!fault && static_cast<double>(bytes) > kMaxPlausiblePoolBytes) fault.code = kImplausible;
  return {static_cast<double>(bytes), fault};
}

Fault Cuda::resetPoolPeak(abi::CUmemoryPool pool, int attribute) const {
  uint64_t zero = 0;
  return cuMemPoolSetAttribute(pool, attribute, &zero);
}

bool Cuda::hasContext(abi::CUdevice device) const {
  unsigned flags = 0;
  int active = 0;
  return !cuDevicePrimaryCtxGetState(device, &flags, &active) && active != 0;
}

Fault Cuda::makeContext(abi::CUdevice device) const {
  abi::CUcontext context = nullptr;
  return cuDevicePrimaryCtxRetain(&context, device);
}

Fault Cuda::synchronize(abi::CUdevice device) const {
  unsigned flags = 0;
  int active = 0;
  Fault fault = cuDevicePrimaryCtxGetState(device, &flags, &active);
  if (fault || !active) return fault;  // retaining an inactive context would create it

  abi::CUcontext context = nullptr;
  if ((fault = cuDevicePrimaryCtxRetain(&context, device))) return fault;
  if (!(fault = cuCtxPushCurrent_v2(context))) {
    fault = cuCtxSynchronize();
    cuCtxPopCurrent_v2(&context);
  }
  cuDevicePrimaryCtxRelease_v2(device);
  return fault;
}

}  // namespace tensorglass
