#include "driver/nvml_gateway.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/catalogue.h"

namespace tensorglass {
namespace {

constexpr double kMaxPlausibleBytes = 0x1p44;
constexpr double kMaxPlausibleCelsius = 200;
constexpr double kMaxPlausibleHertz = 5e10;
constexpr unsigned kMaxListLength = 1 << 16;
constexpr unsigned kMaxCards = kMaxGpus;

Result<double> checked(Fault fault, double value, double limit) {
  if (!fault && !(value >= 0 && value <= limit)) fault.code = kImplausible;
  return {value, fault};
}

// A driver that is asked too soon after its last answer may give 0, which no running card draws or has used.
Result<double> checkedNotZero(Fault fault, double value, double limit) {
  if (!fault && value == 0) fault.code = kImplausible;
  return checked(fault, value, limit);
}

double decode(abi::nvmlValueType_t type, const abi::nvmlValue_t& value) {
  switch (type) {
    case abi::kDouble: return value.dVal;
    case abi::kUnsigned: return value.uiVal;
    case abi::kUnsignedLong: return static_cast<double>(value.ulVal);
    case abi::kUnsignedLongLong: return static_cast<double>(value.ullVal);
    case abi::kLongLong: return static_cast<double>(value.sllVal);
    case abi::kInt: return value.siVal;
    case abi::kUnsignedShort: return value.usVal;
    default: return NAN;
  }
}

template <size_t Size>
std::string text(const char (&buffer)[Size]) {
  return {buffer, strnlen(buffer, Size)};
}

// The driver predates this version of the call, so the older one is worth trying.
bool isTooNew(Fault fault) {
  return fault.code == kNoSymbol || fault.code == abi::kNvmlFunctionNotFound || fault.code == abi::kNvmlVersionMismatch;
}

}  // namespace

bool isUnsupported(Fault fault) {
  return isTooNew(fault) || fault.code == abi::kNvmlNotSupported || fault.code == abi::kNvmlNoPermission ||
         fault.code == kNoActivity;
}

bool isLost(Fault fault) { return fault.code == abi::kNvmlGpuLost || fault.code == abi::kNvmlResetRequired; }

bool isNotReady(Fault fault) {
  return fault.code == abi::kNvmlNotFound || fault.code == abi::kNvmlNoData || fault.code == abi::kNvmlNotReady;
}

std::string Nvml::driverVersion() const {
  char version[abi::kTextBufferSize] = {};
  return nvmlSystemGetDriverVersion(version, sizeof version) ? "" : text(version);
}

template <class Identified>
Fault Nvml::identify(Identified& device) const {
  char buffer[abi::kTextBufferSize] = {};
  if (const Fault fault = nvmlDeviceGetUUID(device.handle, buffer, sizeof buffer)) return fault;
  device.uuid = text(buffer);
  if (!nvmlDeviceGetName(device.handle, buffer, sizeof buffer)) device.name = text(buffer);
  const auto reading = memory(device.handle);
  device.totalBytes = {reading.value.totalBytes, reading.fault};
  return {};
}

Result<std::vector<Card>> Nvml::cards() const {
  unsigned count = 0;
  if (const Fault fault = nvmlDeviceGetCount_v2(&count)) return {{}, fault};
  std::vector<Card> cards(std::min(count, kMaxCards));
  for (unsigned index = 0; index < cards.size(); ++index) {
    Card& card = cards[index];
    card.index = index;
    card.fault = nvmlDeviceGetHandleByIndex_v2(index, &card.handle);
    if (!card.fault) card.fault = identify(card);
    if (card.fault) continue;
    abi::nvmlPciInfo_t pci{};
    if (!nvmlDeviceGetPciInfo_v3(card.handle, &pci)) card.pciBusId = text(pci.busId);
    card.instances = instancesOf(card.handle);
  }
  return {cards, {}};
}

std::vector<MigInstance> Nvml::instancesOf(NvmlDevice card) const {
  std::vector<MigInstance> instances;
  unsigned mode = 0, pendingMode = 0, slots = 0;
  if (nvmlDeviceGetMigMode(card, &mode, &pendingMode) || mode != abi::kMigEnabled) return instances;
  if (nvmlDeviceGetMaxMigDeviceCount(card, &slots)) return instances;
  for (unsigned slot = 0; slot < std::min(slots, kMaxCards); ++slot) {
    MigInstance instance;
    if (nvmlDeviceGetMigDeviceHandleByIndex(card, slot, &instance.handle) || identify(instance)) continue;
    if (nvmlDeviceGetGpuInstanceId(instance.handle, &instance.gpuInstance)) continue;
    if (nvmlDeviceGetComputeInstanceId(instance.handle, &instance.computeInstance)) continue;
    instances.push_back(instance);
  }
  return instances;
}

Result<MemoryReading> Nvml::memory(NvmlDevice device) const {
  // v2 leaves the driver's own reservation out of `used`, as nvidia-smi does, though nvml.h says otherwise.
  abi::nvmlMemory_v2_t memory{abi::kMemoryV2Version, 0, 0, 0, 0};
  Fault fault = nvmlDeviceGetMemoryInfo_v2(device, &memory);
  if (!fault) hasMemoryV2_.store(true, std::memory_order_relaxed);
  if (isTooNew(fault) && !hasMemoryV2_) {  // the two differ, so they must not mix in one run
    abi::nvmlMemory_t older{};
    fault = nvmlDeviceGetMemoryInfo(device, &older);
    memory.total = older.total;
    memory.used = older.used;
  }
  const MemoryReading reading{static_cast<double>(memory.total), static_cast<double>(memory.used)};
  const bool plausible = memory.total > 0 && memory.used <= memory.total && reading.totalBytes <= kMaxPlausibleBytes;
  if (!fault && !plausible) fault.code = kImplausible;
  return {reading, fault};
}

Result<std::vector<GpuProcess>> Nvml::processes(NvmlDevice device) const {
  std::vector<abi::nvmlProcessInfo_v2_t> entries;
  unsigned capacity = 32, count = 0;
  Fault fault;
  for (int attempt = 0; attempt < 4; ++attempt) {
    // Twice the room, and v2 first: early 535 drivers write wider entries from v3.
    entries.assign(2 * capacity, {});
    count = capacity;
    fault = nvmlDeviceGetComputeRunningProcesses_v2(device, &count, entries.data());
    if (isTooNew(fault)) fault = nvmlDeviceGetComputeRunningProcesses_v3(device, &count, entries.data());
    if (fault.code != abi::kNvmlInsufficientSize) break;
    capacity = std::min(count, kMaxListLength) + 16;
  }
  if (!fault && count > capacity) fault.code = kImplausible;
  if (fault) return {{}, fault};

  std::vector<GpuProcess> processes;
  for (unsigned i = 0; i < count; ++i) {
    const auto bytes = static_cast<double>(entries[i].usedGpuMemory);
    const bool known = entries[i].usedGpuMemory != abi::kValueNotAvailable && bytes <= kMaxPlausibleBytes;
    processes.push_back({static_cast<int>(entries[i].pid), known ? bytes : NAN});
  }
  return {processes, fault};
}

UtilizationRates Nvml::rates(NvmlDevice device) const {
  abi::nvmlUtilization_t rates{};
  const Fault fault = nvmlDeviceGetUtilizationRates(device, &rates);
  return {checked(fault, rates.gpu, 100), checked(fault, rates.memory, 100)};
}

Result<double> Nvml::instantPower(NvmlDevice device) const {
  abi::nvmlFieldValue_t field{};
  field.fieldId = abi::kInstantPowerField;
  Fault fault = nvmlDeviceGetFieldValues(device, 1, &field);
  if (!fault) fault.code = field.nvmlReturn;
  return checked(fault, decode(field.valueType, field.value) / 1000, kMaxPlausibleWatts);
}

Result<double> Nvml::power(NvmlDevice device) const {
  unsigned milliwatts = 0;
  const Fault fault = nvmlDeviceGetPowerUsage(device, &milliwatts);
  return checkedNotZero(fault, milliwatts / 1000.0, kMaxPlausibleWatts);
}

Result<double> Nvml::energy(NvmlDevice device) const {
  unsigned long long millijoules = 0;
  const Fault fault = nvmlDeviceGetTotalEnergyConsumption(device, &millijoules);
  return checkedNotZero(fault, static_cast<double>(millijoules) / 1000, 0x1p53 / 1000);
}

Result<double> Nvml::temperature(NvmlDevice device) const {
  abi::nvmlTemperature_t reading{abi::kTemperatureV1Version, abi::kGpuTemperature, 0};
  Fault fault = nvmlDeviceGetTemperatureV(device, &reading);
  if (!isTooNew(fault)) return checked(fault, reading.temperature, kMaxPlausibleCelsius);
  unsigned celsius = 0;
  fault = nvmlDeviceGetTemperature(device, abi::kGpuTemperature, &celsius);
  return checked(fault, celsius, kMaxPlausibleCelsius);
}

Result<double> Nvml::clock(NvmlDevice device, int type) const {
  unsigned megahertz = 0;
  const Fault fault = nvmlDeviceGetClockInfo(device, type, &megahertz);
  return checked(fault, megahertz * 1e6, kMaxPlausibleHertz);
}

Result<double> Nvml::throttleReasons(NvmlDevice device) const {
  unsigned long long mask = 0;
  Fault fault = nvmlDeviceGetCurrentClocksEventReasons(device, &mask);
  if (isTooNew(fault)) fault = nvmlDeviceGetCurrentClocksThrottleReasons(device, &mask);
  return checked(fault, static_cast<double>(mask), 0x1p31 - 1);
}

Result<std::vector<BufferedSample>> Nvml::samples(NvmlDevice device, int type, unsigned long long afterMicros,
                                                  std::vector<abi::nvmlSample_t>& scratch) const {
  abi::nvmlValueType_t valueType = abi::kUnsigned;
  unsigned count = 0;
  if (scratch.empty()) {
    if (const Fault fault = nvmlDeviceGetSamples(device, type, 0, &valueType, &count, nullptr)) return {{}, fault};
    scratch.resize(std::clamp(count, 128u, kMaxListLength));
  }
  count = static_cast<unsigned>(scratch.size());
  if (const Fault fault = nvmlDeviceGetSamples(device, type, afterMicros, &valueType, &count, scratch.data())) {
    return {{}, fault};
  }
  const bool isPower = type == abi::kPowerSamples;
  std::vector<BufferedSample> samples;
  for (size_t i = 0; i < std::min<size_t>(count, scratch.size()); ++i) {
    const double raw = decode(valueType, scratch[i].sampleValue);
    const auto sample = isPower ? checked({}, raw / 1000, kMaxPlausibleWatts) : checked({}, raw, 100);
    if (!sample.fault && scratch[i].timeStamp > afterMicros) samples.push_back({scratch[i].timeStamp, sample.value});
  }
  // The driver's buffer is a ring, and its documentation promises no order.
  std::sort(samples.begin(), samples.end(), [](const auto& a, const auto& b) { return a.unixMicros < b.unixMicros; });
  return {samples, {}};
}

Fault Nvml::supportsActivity(NvmlDevice card) const {
  abi::nvmlGpmSupport_t support{abi::kGpmVersion, 0};
  const Fault fault = nvmlGpmQueryDeviceSupport(card, &support);
  return fault || support.isSupportedDevice ? fault : Fault{fault.call, kNoActivity};
}

Fault Nvml::sampleActivity(NvmlDevice card, std::optional<unsigned> gpuInstance, abi::nvmlGpmSample_t& sample) const {
  if (const std::lock_guard lock(spareSamplesMutex_); !sample && !spareSamples_.empty()) {
    sample = spareSamples_.back();
    spareSamples_.pop_back();
  }
  if (const Fault fault = sample ? Fault{} : nvmlGpmSampleAlloc(&sample)) return fault;
  return gpuInstance ? nvmlGpmMigSampleGet(card, *gpuInstance, sample) : nvmlGpmSampleGet(card, sample);
}

std::array<Result<double>, 3> Nvml::activity(abi::nvmlGpmSample_t earlier, abi::nvmlGpmSample_t later) const {
  abi::nvmlGpmMetricsGet_t request{abi::kGpmVersion, 3, earlier, later, {}};
  request.metrics[0].metricId = abi::kGpmSm;
  request.metrics[1].metricId = abi::kGpmTensor;
  request.metrics[2].metricId = abi::kGpmDram;
  const Fault fault = nvmlGpmMetricsGet(&request);
  std::array<Result<double>, 3> percents;
  for (size_t index = 0; index < percents.size(); ++index) {
    const abi::nvmlGpmMetric_t& metric = request.metrics[index];
    const int ownCode = metric.value >= 0 && metric.value <= 101 ? 0 : kImplausible;
    const int code = fault ? fault.code : metric.nvmlReturn ? metric.nvmlReturn : ownCode;
    percents[index] = {std::min(metric.value, 100.0), {fault.call, code}};
  }
  return percents;
}

void Nvml::keepActivitySample(abi::nvmlGpmSample_t sample) const {
  const std::lock_guard lock(spareSamplesMutex_);
  if (sample) spareSamples_.push_back(sample);
}

}  // namespace tensorglass
