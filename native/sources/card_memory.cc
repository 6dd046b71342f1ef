// Memory in use on the whole card. It can change at any instant, so it is read at every tick.
#include "sources/nvml_polling.h"
#include "sources/sources.h"

namespace tensorglass {

std::shared_ptr<Source> cardMemorySource(const GpuTarget& gpu) {
  return polledSource(kCardMemory, {Thread::kFast, 0, /*onDemand=*/true},
                      [&nvml = gpu.drivers->nvml, device = gpu.memory] {
                        const auto memory = nvml.memory(device);
                        return Result<double>{memory.value.usedBytes, memory.fault};
                      });
}

}  // namespace tensorglass
