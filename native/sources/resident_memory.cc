// Resident memory of the job: this process's, read now, and its descendants', as last read.
#include "base/clock.h"
#include "sources/process_tree.h"
#include "sources/sources.h"

namespace tensorglass {
namespace {

// Reading /proc costs more than the rest of a tick. An interval below the default asks for every tick.
constexpr double kPeriodSeconds = 0.02;
constexpr double kDefaultIntervalSeconds = 0.01;

class ResidentMemorySource : public Source {
 public:
  ResidentMemorySource(std::shared_ptr<JobProcesses> job, double intervalSeconds)
      : job_(std::move(job)), periodSeconds_(intervalSeconds < kDefaultIntervalSeconds ? 0 : kPeriodSeconds) {}

  Schedule schedule() const override { return {Thread::kFast, periodSeconds_, /*onDemand=*/true}; }

  Outcome read(Readings& out, double lifeSeconds) override {
    const double time = monotonicSeconds();
    const auto own = job_->includesOwnProcess ? own_.residentBytes() : Result<double>{};
    if (own.fault) {
      out.explain(kHostMemory, own.fault);
      return {Outcome::kFailed, own.fault};
    }
    std::unique_lock lock(job_->mutex);
    const double descendants = job_->descendantBytes;
    lock.unlock();
    out.addSample(kHostMemory, time, own.value + descendants, lifeSeconds);
    out.addSample(kChildResident, time, descendants, lifeSeconds);
    if (job_->includesOwnProcess) out.addHostHighWater(time, ownHighWaterBytes());
    return {};
  }

 private:
  const std::shared_ptr<JobProcesses> job_;
  const double periodSeconds_;
  const OwnMemory own_;
};

}  // namespace

std::shared_ptr<Source> residentMemorySource(std::shared_ptr<JobProcesses> job, double intervalSeconds) {
  return std::make_shared<ResidentMemorySource>(std::move(job), intervalSeconds);
}

}  // namespace tensorglass
