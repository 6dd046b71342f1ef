#include "sources/sources.h"

namespace tensorglass {

Sources hostSources(const std::shared_ptr<JobProcesses>& job, double intervalSeconds) {
  return {{residentMemorySource(job, intervalSeconds), ownCpuSource(job->includesOwnProcess), descendantsSource(job)},
          {}};
}

Sources gpuSources(const std::shared_ptr<JobProcesses>& job, const GpuTarget& gpu) {
  Sources sources{{cardMemorySource(gpu), utilizationSource(gpu)}, {}};
  addPowerSources(sources, gpu);
  addPoolSource(sources, gpu);
  addHealthSources(sources, gpu);
  sources.scheduled.push_back(cardProcessesSource(job, gpu));
  return sources;
}

}  // namespace tensorglass
