// Resident memory of the job: this process's, read now, and its descendants', as last read.
#include "base/clock.h"
#include "sources/process_tree.h"
#include "sources/sources.h"

namespace tensorglass {
namespace {

class ResidentMemorySource : public Source {
 public:
  explicit ResidentMemorySource(std::shared_ptr<JobProcesses> job) : job_(std::move(job)) {}

  Schedule schedule() const override { return {Thread::kFast, 0, Demand::kLevels}; }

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
  const OwnMemory own_;
};

}  // namespace

std::shared_ptr<Source> residentMemorySource(std::shared_ptr<JobProcesses> job) {
  return std::make_shared<ResidentMemorySource>(std::move(job));
}

}  // namespace tensorglass
