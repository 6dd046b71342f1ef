// Compiles only if the project's declarations agree with NVIDIA's real nvml.h and cuda.h.
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <cuda.h>
#include <nvml.h>

#include <cstddef>
#include <type_traits>

#include "driver/cuda_abi.h"
#include "driver/nvml_abi.h"
#include "our_types.h"

// cuda.h points the old name at the new function; its own type is in cudaTypedefs.h.
#include <cudaTypedefs.h>
#undef cuDeviceGetUuid
#if CUDA_VERSION >= 13000
static std::remove_pointer_t<PFN_cuDeviceGetUuid_v9020> cuDeviceGetUuid;
#endif

namespace abi = tensorglass::abi;

#define SAME_HANDLE(name)   \
  template <>               \
  struct Ours<name> {       \
    using Type = abi::name; \
  }
#define SAME_STRUCT(name) \
  SAME_HANDLE(name);      \
  static_assert(sizeof(name) == sizeof(abi::name) && alignof(name) == alignof(abi::name))
#define SAME_FIELD(name, field)                                        \
  static_assert(offsetof(name, field) == offsetof(abi::name, field) && \
                std::is_same_v<Ours<decltype(name::field)>::Type, decltype(abi::name::field)>)
#define SAME_FUNCTION(name, ...) static_assert(std::is_same_v<Ours<decltype(name)>::Type, int(__VA_ARGS__)>, #name);
#define SAME_VALUE(ours, real) static_assert(static_cast<long long>(abi::ours) == static_cast<long long>(real))

SAME_HANDLE(nvmlDevice_t);
SAME_HANDLE(CUcontext);
SAME_HANDLE(CUmemoryPool);

SAME_STRUCT(CUuuid);
SAME_FIELD(CUuuid, bytes);

SAME_STRUCT(nvmlValue_t);
SAME_FIELD(nvmlValue_t, dVal);
SAME_FIELD(nvmlValue_t, siVal);
SAME_FIELD(nvmlValue_t, uiVal);
SAME_FIELD(nvmlValue_t, ulVal);
SAME_FIELD(nvmlValue_t, ullVal);
SAME_FIELD(nvmlValue_t, sllVal);
SAME_FIELD(nvmlValue_t, usVal);

SAME_STRUCT(nvmlUtilization_t);
SAME_FIELD(nvmlUtilization_t, gpu);
SAME_FIELD(nvmlUtilization_t, memory);

SAME_STRUCT(nvmlMemory_t);
SAME_FIELD(nvmlMemory_t, total);
SAME_FIELD(nvmlMemory_t, free);
SAME_FIELD(nvmlMemory_t, used);

SAME_STRUCT(nvmlMemory_v2_t);
SAME_FIELD(nvmlMemory_v2_t, version);
SAME_FIELD(nvmlMemory_v2_t, total);
SAME_FIELD(nvmlMemory_v2_t, reserved);
SAME_FIELD(nvmlMemory_v2_t, free);
SAME_FIELD(nvmlMemory_v2_t, used);

SAME_STRUCT(nvmlProcessInfo_v2_t);
SAME_FIELD(nvmlProcessInfo_v2_t, pid);
SAME_FIELD(nvmlProcessInfo_v2_t, usedGpuMemory);
SAME_FIELD(nvmlProcessInfo_v2_t, gpuInstanceId);
SAME_FIELD(nvmlProcessInfo_v2_t, computeInstanceId);

SAME_STRUCT(nvmlFieldValue_t);
SAME_FIELD(nvmlFieldValue_t, fieldId);
SAME_FIELD(nvmlFieldValue_t, scopeId);
SAME_FIELD(nvmlFieldValue_t, timestamp);
SAME_FIELD(nvmlFieldValue_t, latencyUsec);
SAME_FIELD(nvmlFieldValue_t, valueType);
SAME_FIELD(nvmlFieldValue_t, nvmlReturn);
SAME_FIELD(nvmlFieldValue_t, value);

SAME_STRUCT(nvmlSample_t);
SAME_FIELD(nvmlSample_t, timeStamp);
SAME_FIELD(nvmlSample_t, sampleValue);

SAME_STRUCT(nvmlTemperature_t);
SAME_FIELD(nvmlTemperature_t, version);
SAME_FIELD(nvmlTemperature_t, sensorType);
SAME_FIELD(nvmlTemperature_t, temperature);

SAME_STRUCT(nvmlPciInfo_t);
SAME_FIELD(nvmlPciInfo_t, busIdLegacy);
SAME_FIELD(nvmlPciInfo_t, domain);
SAME_FIELD(nvmlPciInfo_t, bus);
SAME_FIELD(nvmlPciInfo_t, device);
SAME_FIELD(nvmlPciInfo_t, pciDeviceId);
SAME_FIELD(nvmlPciInfo_t, pciSubSystemId);
SAME_FIELD(nvmlPciInfo_t, busId);

SAME_HANDLE(nvmlGpmSample_t);
SAME_STRUCT(nvmlGpmSupport_t);
SAME_FIELD(nvmlGpmSupport_t, isSupportedDevice);
SAME_STRUCT(nvmlGpmMetric_t);
SAME_FIELD(nvmlGpmMetric_t, metricId);
SAME_FIELD(nvmlGpmMetric_t, nvmlReturn);
SAME_FIELD(nvmlGpmMetric_t, value);
SAME_HANDLE(nvmlGpmMetricsGet_t);
SAME_FIELD(nvmlGpmMetricsGet_t, numMetrics);
SAME_FIELD(nvmlGpmMetricsGet_t, sample1);
SAME_FIELD(nvmlGpmMetricsGet_t, sample2);
static_assert(offsetof(nvmlGpmMetricsGet_t, metrics) == offsetof(abi::nvmlGpmMetricsGet_t, metrics) &&
              sizeof(nvmlGpmMetricsGet_t) <= sizeof(abi::nvmlGpmMetricsGet_t));
SAME_VALUE(kGpmVersion, NVML_GPM_METRICS_GET_VERSION);
SAME_VALUE(kGpmVersion, NVML_GPM_SUPPORT_VERSION);
SAME_VALUE(kGpmSm, NVML_GPM_METRIC_SM_UTIL);
SAME_VALUE(kGpmTensor, NVML_GPM_METRIC_ANY_TENSOR_UTIL);
SAME_VALUE(kGpmDram, NVML_GPM_METRIC_DRAM_BW_UTIL);

TENSORGLASS_NVML_FUNCTIONS(SAME_FUNCTION)
TENSORGLASS_CUDA_FUNCTIONS(SAME_FUNCTION)

SAME_VALUE(kNvmlNotSupported, NVML_ERROR_NOT_SUPPORTED);
SAME_VALUE(kNvmlNoPermission, NVML_ERROR_NO_PERMISSION);
SAME_VALUE(kNvmlNotFound, NVML_ERROR_NOT_FOUND);
SAME_VALUE(kNvmlInsufficientSize, NVML_ERROR_INSUFFICIENT_SIZE);
SAME_VALUE(kNvmlFunctionNotFound, NVML_ERROR_FUNCTION_NOT_FOUND);
SAME_VALUE(kNvmlGpuLost, NVML_ERROR_GPU_IS_LOST);
SAME_VALUE(kNvmlResetRequired, NVML_ERROR_RESET_REQUIRED);
SAME_VALUE(kNvmlNoData, NVML_ERROR_NO_DATA);
SAME_VALUE(kNvmlVersionMismatch, NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
SAME_VALUE(kNvmlNotReady, NVML_ERROR_NOT_READY);
SAME_VALUE(kPowerSamples, NVML_TOTAL_POWER_SAMPLES);
SAME_VALUE(kUtilizationSamples, NVML_GPU_UTILIZATION_SAMPLES);
SAME_VALUE(kSmClock, NVML_CLOCK_SM);
SAME_VALUE(kMemoryClock, NVML_CLOCK_MEM);
SAME_VALUE(kGpuTemperature, NVML_TEMPERATURE_GPU);
SAME_VALUE(kInstantPowerField, NVML_FI_DEV_POWER_INSTANT);
SAME_VALUE(kMigEnabled, NVML_DEVICE_MIG_ENABLE);
SAME_VALUE(kTextBufferSize, NVML_DEVICE_UUID_V2_BUFFER_SIZE);
SAME_VALUE(kTextBufferSize, NVML_DEVICE_NAME_V2_BUFFER_SIZE);
SAME_VALUE(kMemoryV2Version, nvmlMemory_v2);
SAME_VALUE(kTemperatureV1Version, nvmlTemperature_v1);
SAME_VALUE(kValueNotAvailable, NVML_VALUE_NOT_AVAILABLE);
SAME_VALUE(kDouble, NVML_VALUE_TYPE_DOUBLE);
SAME_VALUE(kUnsigned, NVML_VALUE_TYPE_UNSIGNED_INT);
SAME_VALUE(kUnsignedLong, NVML_VALUE_TYPE_UNSIGNED_LONG);
SAME_VALUE(kUnsignedLongLong, NVML_VALUE_TYPE_UNSIGNED_LONG_LONG);
SAME_VALUE(kLongLong, NVML_VALUE_TYPE_SIGNED_LONG_LONG);
SAME_VALUE(kInt, NVML_VALUE_TYPE_SIGNED_INT);
SAME_VALUE(kUnsignedShort, NVML_VALUE_TYPE_UNSIGNED_SHORT);
SAME_VALUE(kCudaNotSupported, CUDA_ERROR_NOT_SUPPORTED);
SAME_VALUE(kPoolReserved, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
SAME_VALUE(kPoolReservedPeak, CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH);
SAME_VALUE(kPoolUsed, CU_MEMPOOL_ATTR_USED_MEM_CURRENT);
SAME_VALUE(kPoolUsedPeak, CU_MEMPOOL_ATTR_USED_MEM_HIGH);
static_assert(abi::kTextBufferSize >= NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE);

// The codes and bits that src/probe/devices explains by number.
static_assert(NVML_ERROR_DRIVER_NOT_LOADED == 9);
static_assert(NVML_ERROR_OPERATING_SYSTEM == 17);
static_assert(NVML_ERROR_LIB_RM_VERSION_MISMATCH == 18);
static_assert(NVML_ERROR_GPU_NOT_FOUND == 28);
static_assert(CUDA_ERROR_STUB_LIBRARY == 34);
static_assert(CUDA_ERROR_NO_DEVICE == 100);
static_assert(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH == 803);
static_assert(nvmlClocksEventReasonGpuIdle == 0x1);
static_assert(nvmlClocksEventReasonApplicationsClocksSetting == 0x2);
static_assert(nvmlClocksEventReasonSwPowerCap == 0x4);
static_assert(nvmlClocksThrottleReasonHwSlowdown == 0x8);
static_assert(nvmlClocksEventReasonSyncBoost == 0x10);
static_assert(nvmlClocksEventReasonSwThermalSlowdown == 0x20);
static_assert(nvmlClocksThrottleReasonHwThermalSlowdown == 0x40);
static_assert(nvmlClocksThrottleReasonHwPowerBrakeSlowdown == 0x80);
static_assert(nvmlClocksEventReasonDisplayClockSetting == 0x100);
