// The only way to NVML. Readings come back in bytes, watts, joules, °C, hertz and percent, and a
// reading that no card could give comes back as a fault.
#pragma once

#include <array>
#include <mutex>
#include <optional>
#include <vector>

#include "driver/library.h"
#include "driver/nvml_abi.h"

namespace tensorglass {

using NvmlDevice = abi::nvmlDevice_t;

constexpr double kMaxPlausibleWatts = 5000;

struct MigInstance {
  NvmlDevice handle = nullptr;
  std::string uuid, name;
  unsigned gpuInstance = 0, computeInstance = 0;
  Result<double> totalBytes;
};

struct Card {
  NvmlDevice handle = nullptr;
  unsigned index = 0;
  std::string uuid, name, pciBusId;
  Result<double> totalBytes;
  std::vector<MigInstance> instances;
  Fault fault;  // set where the card is counted but cannot be opened
};

struct MemoryReading {
  double totalBytes, usedBytes;
};

struct UtilizationRates {
  Result<double> gpu, memory;
};

struct GpuProcess {
  int pid;
  double bytes;  // NaN where the driver withholds it
};

struct BufferedSample {
  unsigned long long unixMicros;
  double value;
};

// The card lacks the sensor, or refuses it. A sensor that has answered may still do this now and then.
bool isUnsupported(Fault fault);
// The card is gone until it is reset.
bool isLost(Fault fault);
// There is nothing to read just now.
bool isNotReady(Fault fault);

class Nvml {
 public:
  const std::string& loadError() const { return library_.error; }
  Fault init() const { return nvmlInit_v2(); }
  std::string driverVersion() const;
  Result<std::vector<Card>> cards() const;

  Result<MemoryReading> memory(NvmlDevice device) const;
  Result<std::vector<GpuProcess>> processes(NvmlDevice device) const;
  UtilizationRates rates(NvmlDevice device) const;
  Result<double> utilization(NvmlDevice device) const { return rates(device).gpu; }
  Result<double> power(NvmlDevice device) const;
  // On some cards, each of these two calls takes 10 ms off the energy counter, for every reader of the card. Only the
  // hardware check calls instantPower.
  Result<double> energy(NvmlDevice device) const;
  Result<double> instantPower(NvmlDevice device) const;
  Result<double> temperature(NvmlDevice device) const;
  Result<double> clock(NvmlDevice device, int type) const;
  Result<double> throttleReasons(NvmlDevice device) const;
  // The driver's own samples newer than `afterMicros`, oldest first. `scratch` is kept between calls.
  Result<std::vector<BufferedSample>> samples(NvmlDevice device, int type, unsigned long long afterMicros,
                                              std::vector<abi::nvmlSample_t>& scratch) const;

  // NVML's GPM. A null `sample` is allocated first.
  Fault supportsActivity(NvmlDevice card) const;
  Fault sampleActivity(NvmlDevice card, std::optional<unsigned> gpuInstance, abi::nvmlGpmSample_t& sample) const;
  // In percent: the SMs, the tensor cores and DRAM.
  std::array<Result<double>, 3> activity(abi::nvmlGpmSample_t earlier, abi::nvmlGpmSample_t later) const;
  // For the next taker. Freeing it would be a driver call, on whichever thread lets go of it.
  void keepActivitySample(abi::nvmlGpmSample_t sample) const;

 private:
  template <class Identified>
  Fault identify(Identified& device) const;
  std::vector<MigInstance> instancesOf(NvmlDevice card) const;

  mutable std::atomic<bool> hasMemoryV2_{false};
  mutable std::mutex spareSamplesMutex_;
  mutable std::vector<abi::nvmlGpmSample_t> spareSamples_;
  Library library_{"libnvidia-ml.so.1"};
  TENSORGLASS_NVML_FUNCTIONS(TENSORGLASS_SYMBOL)
};

}  // namespace tensorglass
