// libnvidia-ml.so.1. With OLD_DRIVER it lacks the symbols that a driver of 2020 lacks.
#include <cmath>
#include <cstdio>
#include <utility>

#include "headers.h"
#include "machine.h"

using doubles::Device;
using doubles::garble;
using doubles::machine;
using doubles::now;

#define NVML_CALL DOUBLE_CALL(nvmlReturn_t, true)

namespace {

const auto kSuccess = nvmlReturn_t(0), kInvalidArgument = nvmlReturn_t(2), kNotSupported = nvmlReturn_t(3),
           kNoPermission = nvmlReturn_t(4), kNotFound = nvmlReturn_t(6), kInsufficientSize = nvmlReturn_t(7);

Device& of(nvmlDevice_t handle) { return *reinterpret_cast<Device*>(handle); }
bool usesMig(nvmlDevice_t handle) { return of(handle).parent || !of(handle).instances.empty(); }

nvmlReturn_t copy(const std::string& text, char* buffer, unsigned length) {
  return snprintf(buffer, length, "%s", text.c_str()) < static_cast<int>(length) ? kSuccess : kInsufficientSize;
}

// A sensor of the whole card, which a MIG instance's handle does not have.
template <class Out>
nvmlReturn_t sensor(nvmlDevice_t handle, Out* out, double value) {
  if (of(handle).parent) return kInvalidArgument;
  *out = static_cast<Out>(garble(std::llround(value)));
  return kSuccess;
}

// As `sensor`, for one that gives stray errors and zeros when it is asked too soon.
template <class Out>
nvmlReturn_t touchySensor(const char* function, nvmlDevice_t handle, Out* out, double value) {
  Device& device = of(handle);
  const double last = std::exchange(device.askedAt.try_emplace(function, -1).first->second, now());
  if (now() - last >= device.strayWithin) return sensor(handle, out, value);
  const long turn = device.strays++ % 3;
  return turn == 0 ? kNotSupported : sensor(handle, out, turn == 1 ? 0 : value);
}

double steppedMean(const doubles::Trace& trace, double period, double window) {
  if (period == 0) return trace.at(now());
  const double end = std::floor(now() / period) * period;
  return trace.mean(end - window, end);
}

nvmlReturn_t listProcesses(nvmlDevice_t handle, unsigned* count, nvmlProcessInfo_v2_t* out) {
  const unsigned room = *count;
  *count = static_cast<unsigned>(of(handle).processes.size());
  if (*count > room) return kInsufficientSize;
  for (const auto& [pid, bytes] : of(handle).processes) *out++ = {pid, bytes, ~0u, ~0u};
  return kSuccess;
}

}  // namespace

extern "C" {

nvmlReturn_t nvmlInit_v2() {
  NVML_CALL;
  return kSuccess;
}

// These two are for nvidia-ml-py.
nvmlReturn_t nvmlInitWithFlags(unsigned) { return nvmlInit_v2(); }
nvmlReturn_t nvmlShutdown() { return kSuccess; }

nvmlReturn_t nvmlSystemGetDriverVersion(char* version, unsigned length) {
  NVML_CALL;
  return copy("0.0.0-double", version, length);
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* count) {
  NVML_CALL;
  *count = static_cast<unsigned>(machine().cardCount);
  return kSuccess;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t* handle) {
  NVML_CALL;
  if (index >= machine().cardCount) return kInvalidArgument;
  if (machine().devices[index].forbidden) return kNoPermission;
  *handle = reinterpret_cast<nvmlDevice_t>(&machine().devices[index]);
  return kSuccess;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t handle, char* name, unsigned length) {
  NVML_CALL;
  return copy(of(handle).name, name, length);
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t handle, char* uuid, unsigned length) {
  NVML_CALL;
  return copy(of(handle).uuid, uuid, length);
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t handle, nvmlPciInfo_t* pci) {
  NVML_CALL;
  *pci = {};
  pci->bus = static_cast<unsigned>(of(handle).bus);
  snprintf(pci->busId, sizeof pci->busId, "00000000:%02X:00.0", pci->bus);
  return kSuccess;
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t handle, unsigned* current, unsigned* pending) {
  NVML_CALL;
  *current = *pending = usesMig(handle);
  return kSuccess;
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t, unsigned* count) {
  NVML_CALL;
  *count = 7;
  return kSuccess;
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t handle, unsigned index, nvmlDevice_t* instance) {
  NVML_CALL;
  if (index >= of(handle).instances.size()) return kNotFound;
  *instance = reinterpret_cast<nvmlDevice_t>(of(handle).instances[index]);
  return kSuccess;
}

nvmlReturn_t nvmlDeviceGetGpuInstanceId(nvmlDevice_t handle, unsigned* id) {
  NVML_CALL;
  *id = static_cast<unsigned>(of(handle).gpuInstance);
  return kSuccess;
}

nvmlReturn_t nvmlDeviceGetComputeInstanceId(nvmlDevice_t, unsigned* id) {
  NVML_CALL;
  *id = 0;
  return kSuccess;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t handle, nvmlUtilization_t* rates) {
  NVML_CALL;
  if (usesMig(handle)) return kNotSupported;
  const double period = of(handle).utilizationPeriod;
  sensor(handle, &rates->memory, steppedMean(of(handle).memoryUtilization, period, period));
  return sensor(handle, &rates->gpu, steppedMean(of(handle).utilization, period, period));
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t handle, nvmlMemory_t* memory) {
  NVML_CALL;
  if (!of(handle).instances.empty()) return kNoPermission;
  memory->total = std::llround(of(handle).total);
  memory->used = garble(std::llround(of(handle).used + of(handle).driverReserved));
  memory->free = memory->total - memory->used;
  return kSuccess;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v2(nvmlDevice_t handle, unsigned* count, nvmlProcessInfo_v2_t* out) {
  NVML_CALL;
  return listProcesses(handle, count, out);
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t handle, unsigned* milliwatts) {
  NVML_CALL;
#ifdef OLD_DRIVER
  constexpr double window = 0.1;
#else
  constexpr double window = 1;
#endif
  if (!of(handle).powerSamples.empty()) return sensor(handle, milliwatts, 1000 * of(handle).polledPower.at(now()));
  return touchySensor(__func__, handle, milliwatts,
                      1000 * steppedMean(of(handle).power, of(handle).energyPeriod, window));
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t handle, int count, nvmlFieldValue_t* fields) {
  NVML_CALL;
  for (nvmlFieldValue_t* field = fields; field < fields + count; ++field) {
    field->valueType = nvmlValueType_t(1);
    const double watts = steppedMean(of(handle).power, of(handle).energyPeriod, 0.025);
    if (field->fieldId == 186) of(handle).wearCounter();
    field->nvmlReturn = field->fieldId == 186 ? sensor(handle, &field->value.uiVal, 1000 * watts) : kNotSupported;
#ifdef OLD_DRIVER
    field->nvmlReturn = kNotSupported;
#endif
  }
  return kSuccess;
}

nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t handle, unsigned long long* millijoules) {
  NVML_CALL;
  const double joules = of(handle).energyCounter(now());
  of(handle).wearCounter();
  return touchySensor(__func__, handle, millijoules, 1000 * joules);
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t handle, nvmlTemperatureSensors_t, unsigned* celsius) {
  NVML_CALL;
  return sensor(handle, celsius, of(handle).temperature);
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t handle, nvmlClockType_t type, unsigned* megahertz) {
  NVML_CALL;
  return sensor(handle, megahertz, type == 2 ? of(handle).memoryClock : of(handle).smClock);
}

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t handle, unsigned long long* mask) {
  NVML_CALL;
  return sensor(handle, mask, of(handle).throttle);
}

nvmlReturn_t nvmlDeviceGetSamples(nvmlDevice_t handle, nvmlSamplingType_t type, unsigned long long lastSeen,
                                  nvmlValueType_t* valueType, unsigned* count, nvmlSample_t* samples) {
  NVML_CALL;
  constexpr unsigned kBufferLength = 120;
  const bool power = type == 0;
  const double period = power ? 0.02 : of(handle).utilizationPeriod;
  const auto& recorded = power ? of(handle).powerSamples : of(handle).utilizationSamples;
  if (type > 1 || (period == 0 && recorded.empty()) || (!power && usesMig(handle))) return kNotSupported;
  *valueType = nvmlValueType_t(1);
  const unsigned room = std::exchange(*count, samples ? 0 : kBufferLength);
  if (!samples) return kSuccess;
  doubles::burn(power ? of(handle).powerBufferSeconds : of(handle).utilizationBufferSeconds);
  for (auto each = recorded.rbegin(); each != recorded.rend() && *count < std::min(room, kBufferLength); ++each) {
    const auto micros = static_cast<unsigned long long>((doubles::unixSecondsAtZero() + each->time) * 1e6);
    if (micros <= lastSeen || each->time > now()) continue;
    samples[*count].timeStamp = micros;
    sensor(handle, &samples[(*count)++].sampleValue.uiVal, each->value);
  }
  if (!recorded.empty()) return *count > 0 ? kSuccess : kNotFound;
  // Newest first, to catch a reader that relies on an order.
  const double newest = std::floor(now() / period);
  for (double step = newest; *count < room && newest - step < kBufferLength; --step) {
    const double end = step * period;
    const auto micros = static_cast<unsigned long long>((doubles::unixSecondsAtZero() + end) * 1e6);
    if (micros <= lastSeen) break;
    const double mean = (power ? of(handle).power : of(handle).utilization).mean(end - period, end);
    if (!power && mean < 0.5 && of(handle).dryAtIdle) continue;
    samples[*count].timeStamp = micros;
    sensor(handle, &samples[(*count)++].sampleValue.uiVal, power ? 1000 * mean : mean);
  }
  return *count > 0 ? kSuccess : kNotFound;
}

#ifndef OLD_DRIVER
nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t handle, nvmlMemory_v2_t* memory) {
  NVML_CALL;
  if (memory->version != (sizeof *memory | 2 << 24)) return nvmlReturn_t(25);
  if (!of(handle).instances.empty()) return kNoPermission;
  memory->total = std::llround(of(handle).total);
  memory->reserved = std::llround(of(handle).driverReserved);
  memory->used = garble(std::llround(of(handle).used));
  memory->free = memory->total - memory->reserved - memory->used;
  return kSuccess;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t handle, unsigned* count, nvmlProcessInfo_v2_t* out) {
  NVML_CALL;
  return listProcesses(handle, count, out);
}

nvmlReturn_t nvmlDeviceGetTemperatureV(nvmlDevice_t handle, nvmlTemperature_t* reading) {
  NVML_CALL;
  if (reading->version != (sizeof *reading | 1 << 24)) return nvmlReturn_t(25);
  return sensor(handle, &reading->temperature, of(handle).temperature);
}

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t handle, unsigned long long* mask) {
  NVML_CALL;
  return sensor(handle, mask, of(handle).throttle);
}

struct GpmSample {
  Device* device;
  double time;
};

nvmlReturn_t nvmlGpmQueryDeviceSupport(nvmlDevice_t handle, nvmlGpmSupport_t* support) {
  NVML_CALL;
  support->isSupportedDevice = of(handle).smActivity >= 0;
  return support->version == 1 ? kSuccess : kInvalidArgument;
}

nvmlReturn_t nvmlGpmSampleAlloc(nvmlGpmSample_t* sample) {
  NVML_CALL;
  *sample = reinterpret_cast<nvmlGpmSample_t>(new GpmSample{});
  return kSuccess;
}

nvmlReturn_t nvmlGpmSampleGet(nvmlDevice_t handle, nvmlGpmSample_t sample) {
  NVML_CALL;
  *reinterpret_cast<GpmSample*>(sample) = {&of(handle), now()};
  return usesMig(handle) ? kNotSupported : kSuccess;
}

nvmlReturn_t nvmlGpmMigSampleGet(nvmlDevice_t handle, unsigned gpuInstance, nvmlGpmSample_t sample) {
  NVML_CALL;
  for (Device* instance : of(handle).instances) {
    if (instance->gpuInstance != gpuInstance) continue;
    *reinterpret_cast<GpmSample*>(sample) = {instance, now()};
    return kSuccess;
  }
  return kInvalidArgument;
}

nvmlReturn_t nvmlGpmMetricsGet(nvmlGpmMetricsGet_t* request) {
  NVML_CALL;
  const auto &first = *reinterpret_cast<GpmSample*>(request->sample1), &second = *reinterpret_cast<GpmSample*>(request->sample2);
  if (request->version != 1 || second.time - first.time <= 0.1) return kInvalidArgument;
  const Device& device = *second.device;
  for (unsigned i = 0; i < request->numMetrics; ++i) {
    auto& metric = request->metrics[i];
    metric.value = metric.metricId == 2 ? device.smActivity : metric.metricId == 5 ? device.tensorActivity : device.dramActivity;
    metric.nvmlReturn = metric.value < 0 ? kNotSupported : kSuccess;
  }
  return kSuccess;
}
#endif
}
