// The part of NVML's binary interface that the addon uses.
// test/native/abi_check.cc holds every line of it against NVIDIA's nvml.h.
#pragma once

namespace tensorglass::abi {

using nvmlDevice_t = struct nvmlDevice_st*;
using nvmlReturn_t = int;
using nvmlValueType_t = int;
using nvmlSamplingType_t = int;
using nvmlClockType_t = int;
using nvmlTemperatureSensors_t = int;

constexpr int kNvmlNotSupported = 3;
constexpr int kNvmlNoPermission = 4;
constexpr int kNvmlNotFound = 6;
constexpr int kNvmlInsufficientSize = 7;
constexpr int kNvmlFunctionNotFound = 13;
constexpr int kNvmlGpuLost = 15;
constexpr int kNvmlResetRequired = 16;
constexpr int kNvmlNoData = 21;
constexpr int kNvmlVersionMismatch = 25;
constexpr int kNvmlNotReady = 27;

constexpr int kPowerSamples = 0;
constexpr int kUtilizationSamples = 1;
constexpr int kSmClock = 1;
constexpr int kMemoryClock = 2;
constexpr int kGpuTemperature = 0;
constexpr unsigned kInstantPowerField = 186;
constexpr unsigned kMigEnabled = 1;
constexpr unsigned kTextBufferSize = 96;
constexpr unsigned kMemoryV2Version = 0x02000028;
constexpr unsigned kTemperatureV1Version = 0x0100000c;
constexpr unsigned long long kValueNotAvailable = ~0ULL;

enum ValueType { kDouble, kUnsigned, kUnsignedLong, kUnsignedLongLong, kLongLong, kInt, kUnsignedShort };

union nvmlValue_t {
  double dVal;
  int siVal;
  unsigned uiVal;
  unsigned long ulVal;
  unsigned long long ullVal;
  long long sllVal;
  unsigned short usVal;
};

struct nvmlUtilization_t {
  unsigned gpu, memory;
};

struct nvmlMemory_t {
  unsigned long long total, free, used;
};

struct nvmlMemory_v2_t {
  unsigned version;
  unsigned long long total, reserved, free, used;
};

struct nvmlProcessInfo_v2_t {
  unsigned pid;
  unsigned long long usedGpuMemory;
  unsigned gpuInstanceId, computeInstanceId;
};

struct nvmlFieldValue_t {
  unsigned fieldId, scopeId;
  long long timestamp, latencyUsec;
  nvmlValueType_t valueType;
  nvmlReturn_t nvmlReturn;
  nvmlValue_t value;
};

struct nvmlSample_t {
  unsigned long long timeStamp;
  nvmlValue_t sampleValue;
};

struct nvmlTemperature_t {
  unsigned version;
  nvmlTemperatureSensors_t sensorType;
  int temperature;
};

using nvmlGpmSample_t = struct nvmlGpmSample_st*;

constexpr unsigned kGpmVersion = 1;
constexpr unsigned kGpmSm = 2, kGpmTensor = 5, kGpmDram = 10;

struct nvmlGpmSupport_t {
  unsigned version, isSupportedDevice;
};

struct nvmlGpmMetric_t {
  unsigned metricId;
  int nvmlReturn;
  double value;
  char* metricInfo[3];
};

struct nvmlGpmMetricsGet_t {
  unsigned version, numMetrics;
  nvmlGpmSample_t sample1, sample2;
  nvmlGpmMetric_t metrics[512];  // the real array grows with each driver
};

struct nvmlPciInfo_t {
  char busIdLegacy[16];
  unsigned domain, bus, device, pciDeviceId, pciSubSystemId;
  char busId[32];
};

}  // namespace tensorglass::abi

// X(exported symbol, parameter types...)
#define TENSORGLASS_NVML_FUNCTIONS(X)                                                                            \
  X(nvmlInit_v2, void)                                                                                           \
  X(nvmlSystemGetDriverVersion, char*, unsigned)                                                                 \
  X(nvmlDeviceGetCount_v2, unsigned*)                                                                            \
  X(nvmlDeviceGetHandleByIndex_v2, unsigned, abi::nvmlDevice_t*)                                                 \
  X(nvmlDeviceGetName, abi::nvmlDevice_t, char*, unsigned)                                                       \
  X(nvmlDeviceGetUUID, abi::nvmlDevice_t, char*, unsigned)                                                       \
  X(nvmlDeviceGetPciInfo_v3, abi::nvmlDevice_t, abi::nvmlPciInfo_t*)                                             \
  X(nvmlDeviceGetMigMode, abi::nvmlDevice_t, unsigned*, unsigned*)                                               \
  X(nvmlDeviceGetMaxMigDeviceCount, abi::nvmlDevice_t, unsigned*)                                                \
  X(nvmlDeviceGetMigDeviceHandleByIndex, abi::nvmlDevice_t, unsigned, abi::nvmlDevice_t*)                        \
  X(nvmlDeviceGetGpuInstanceId, abi::nvmlDevice_t, unsigned*)                                                    \
  X(nvmlDeviceGetComputeInstanceId, abi::nvmlDevice_t, unsigned*)                                                \
  X(nvmlDeviceGetUtilizationRates, abi::nvmlDevice_t, abi::nvmlUtilization_t*)                                   \
  X(nvmlDeviceGetMemoryInfo, abi::nvmlDevice_t, abi::nvmlMemory_t*)                                              \
  X(nvmlDeviceGetMemoryInfo_v2, abi::nvmlDevice_t, abi::nvmlMemory_v2_t*)                                        \
  X(nvmlDeviceGetComputeRunningProcesses_v2, abi::nvmlDevice_t, unsigned*, abi::nvmlProcessInfo_v2_t*)           \
  X(nvmlDeviceGetComputeRunningProcesses_v3, abi::nvmlDevice_t, unsigned*, abi::nvmlProcessInfo_v2_t*)           \
  X(nvmlDeviceGetPowerUsage, abi::nvmlDevice_t, unsigned*)                                                       \
  X(nvmlDeviceGetFieldValues, abi::nvmlDevice_t, int, abi::nvmlFieldValue_t*)                                    \
  X(nvmlDeviceGetTotalEnergyConsumption, abi::nvmlDevice_t, unsigned long long*)                                 \
  X(nvmlDeviceGetTemperature, abi::nvmlDevice_t, abi::nvmlTemperatureSensors_t, unsigned*)                       \
  X(nvmlDeviceGetTemperatureV, abi::nvmlDevice_t, abi::nvmlTemperature_t*)                                       \
  X(nvmlDeviceGetClockInfo, abi::nvmlDevice_t, abi::nvmlClockType_t, unsigned*)                                  \
  X(nvmlDeviceGetCurrentClocksEventReasons, abi::nvmlDevice_t, unsigned long long*)                              \
  X(nvmlDeviceGetCurrentClocksThrottleReasons, abi::nvmlDevice_t, unsigned long long*)                           \
  X(nvmlGpmQueryDeviceSupport, abi::nvmlDevice_t, abi::nvmlGpmSupport_t*)                                       \
  X(nvmlGpmSampleAlloc, abi::nvmlGpmSample_t*)                                                                  \
  X(nvmlGpmSampleGet, abi::nvmlDevice_t, abi::nvmlGpmSample_t)                                                  \
  X(nvmlGpmMigSampleGet, abi::nvmlDevice_t, unsigned, abi::nvmlGpmSample_t)                                     \
  X(nvmlGpmMetricsGet, abi::nvmlGpmMetricsGet_t*)                                                               \
  X(nvmlDeviceGetSamples, abi::nvmlDevice_t, abi::nvmlSamplingType_t, unsigned long long, abi::nvmlValueType_t*, \
    unsigned*, abi::nvmlSample_t*)
