#include "sources/sources.h"

namespace tensorglass {

Sources hostSources(const std::shared_ptr<JobProcesses>& job, const Framework& framework) {
  return {{residentMemorySource(job), ownCpuSource(job->includesOwnProcess), descendantsSource(job)},
          {std::make_shared<FrameworkAllocator>(framework, std::nullopt)}};
}

Sources gpuSources(const std::shared_ptr<JobProcesses>& job, const Framework& framework, const GpuTarget& gpu,
                   CardRelay relay) {
  const auto allocator = gpu.cudaOrdinal ? std::make_shared<FrameworkAllocator>(framework, gpu.cudaOrdinal) : nullptr;
  Sources sources{{cardMemorySource(gpu, allocator), utilizationSource(gpu), powerSource(gpu), cardActivitySource(gpu)},
                  {}};
  addHealthSources(sources, gpu);
  relaySources(sources.scheduled, gpu, relay);
  addBufferSources(sources, gpu);
  sources.scheduled.push_back(energyCounterSource(gpu));
  if (allocator) {
    sources.scheduled.push_back(allocator);
    sources.peaks.push_back(allocator);
  }
  addPoolSource(sources, gpu, allocator);
  sources.scheduled.push_back(cardProcessesSource(job, gpu));
  return sources;
}

}  // namespace tensorglass
