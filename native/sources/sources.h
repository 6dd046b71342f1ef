// Every source there is. Each has a file of its own in this folder.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "driver/drivers.h"
#include "sources/framework_allocator.h"
#include "sources/job_processes.h"
#include "sources/source.h"

namespace tensorglass {

struct Sources {
  std::vector<std::shared_ptr<Source>> scheduled;
  std::vector<std::shared_ptr<PeakSource>> peaks;
};

struct GpuTarget {
  const Drivers* drivers;
  std::string cardUuid;
  std::string uuid;  // of the card, or of the MIG instance on it
  NvmlDevice card;
  NvmlDevice memory;  // the card, or the MIG instance on it
  std::optional<int> cudaOrdinal = std::nullopt;
  std::optional<unsigned> gpuInstance = std::nullopt;  // under MIG
};

// Whether this process reads a card's sensors for its whole tree, takes them from the one that does, or neither.
struct CardRelay {
  enum Part : uint8_t { kNone, kLeads, kFollows };

  Part part = kNone;
  double intervalSeconds = 0;  // only processes that sample alike share readings
};

using Framework = std::shared_ptr<const FrameworkState>;

Sources hostSources(const std::shared_ptr<JobProcesses>& job, const Framework& framework);
Sources gpuSources(const std::shared_ptr<JobProcesses>& job, const Framework& framework, const GpuTarget& gpu,
                   CardRelay relay);

// What the two lists are made of.
std::shared_ptr<Source> residentMemorySource(std::shared_ptr<JobProcesses> job);
std::shared_ptr<Source> ownCpuSource(bool countsOwnProcess);
std::shared_ptr<Source> descendantsSource(std::shared_ptr<JobProcesses> job);
std::shared_ptr<Source> cardMemorySource(const GpuTarget& gpu, std::shared_ptr<const FrameworkAllocator> allocator);
std::shared_ptr<Source> utilizationSource(const GpuTarget& gpu);
std::shared_ptr<Source> cardProcessesSource(std::shared_ptr<JobProcesses> job, const GpuTarget& gpu);
std::shared_ptr<Source> cardActivitySource(const GpuTarget& gpu);
std::shared_ptr<Source> powerSource(const GpuTarget& gpu);
std::shared_ptr<Source> energyCounterSource(const GpuTarget& gpu);
void addBufferSources(Sources& sources, const GpuTarget& gpu);
void relaySources(std::vector<std::shared_ptr<Source>>& sources, const GpuTarget& gpu, CardRelay relay);
void addHealthSources(Sources& sources, const GpuTarget& gpu);
// While `preferred` is in use, the pool gives only its reserved bytes.
void addPoolSource(Sources& sources, const GpuTarget& gpu, std::shared_ptr<const FrameworkAllocator> preferred);

}  // namespace tensorglass
