#include "sources/sources.h"

namespace tensorglass {

Sources hostSources(const std::shared_ptr<JobProcesses>& job, const Framework& framework, double intervalSeconds) {
  return {{residentMemorySource(job, intervalSeconds), ownCpuSource(job->includesOwnProcess), descendantsSource(job)},
          {std::make_shared<FrameworkAllocator>(framework, std::nullopt)}};
}

Sources gpuSources(const std::shared_ptr<JobProcesses>& job, const Framework& framework, const GpuTarget& gpu) {
  Sources sources{{cardMemorySource(gpu), utilizationSource(gpu)}, {}};
  addPowerSources(sources, gpu);
  const auto allocator = gpu.cudaOrdinal ? std::make_shared<FrameworkAllocator>(framework, gpu.cudaOrdinal) : nullptr;
  if (allocator) {
    sources.scheduled.push_back(allocator);
    sources.peaks.push_back(allocator);
  }
  addPoolSource(sources, gpu, allocator);
  addHealthSources(sources, gpu);
  sources.scheduled.push_back(cardActivitySource(gpu));
  sources.scheduled.push_back(cardProcessesSource(job, gpu));
  return sources;
}

}  // namespace tensorglass
