#include "sources/sources.h"

namespace tensorglass {

Sources hostSources(const std::shared_ptr<JobProcesses>& job, const Framework& framework, double intervalSeconds) {
  return {{residentMemorySource(job, intervalSeconds), ownCpuSource(job->includesOwnProcess), descendantsSource(job)},
          {std::make_shared<FrameworkAllocator>(framework, std::nullopt)}};
}

Sources gpuSources(const std::shared_ptr<JobProcesses>& job, const Framework& framework, const GpuTarget& gpu,
                   CardRelay relay) {
  const auto [power, energyCounter] = powerSources(gpu);
  Sources sources{{cardMemorySource(gpu), utilizationSource(gpu), power, cardActivitySource(gpu)}, {}};
  addHealthSources(sources, gpu);
  relaySources(sources.scheduled, gpu, relay);
  // After power, so that a counter's reading is held against the power of the same moment.
  sources.scheduled.push_back(energyCounter);
  const auto allocator = gpu.cudaOrdinal ? std::make_shared<FrameworkAllocator>(framework, gpu.cudaOrdinal) : nullptr;
  if (allocator) {
    sources.scheduled.push_back(allocator);
    sources.peaks.push_back(allocator);
  }
  addPoolSource(sources, gpu, allocator);
  sources.scheduled.push_back(cardProcessesSource(job, gpu));
  return sources;
}

}  // namespace tensorglass
