// How much of a card's memory is the job's, and how much is other processes'.
#include <unistd.h>

#include <algorithm>

#include "sources/nvml_polling.h"
#include "sources/process_tree.h"
#include "sources/sources.h"

namespace tensorglass {
namespace {

constexpr size_t kMaxRememberedOthers = 512;

class CardProcessesSource : public Source {
 public:
  CardProcessesSource(std::shared_ptr<JobProcesses> job, const GpuTarget& gpu)
      : job_(std::move(job)), nvml_(gpu.drivers->nvml), device_(gpu.memory), uuid_(gpu.uuid) {}

  // The call takes a lock that stalls the job's own GPU work, so it gets a very small share of the time.
  Schedule schedule() const override { return {Thread::kSlow, 0.4, Demand::kLevels, /*periodPerCost=*/200}; }

  Outcome read(Readings& out, double lifeSeconds) override {
    static const bool pidsMatch = inHostPidNamespace();
    const double time = monotonicSeconds();
    const auto processes = nvml_.processes(device_);
    if (processes.fault) {
      out.explain(kProcessMemory, processes.fault);
      return outcomeOf(processes.fault);
    }
    const Shares shares = divide(processes.value, std::min(time - lastTime_, lifeSeconds));
    lastTime_ = time;
    const auto add = [&](GpuChannel channel, bool known, double bytes) {
      if (known && !std::isnan(bytes)) return out.addSample(channel, time, bytes, lifeSeconds);
      out.addGap(channel, {processes.fault.call, known ? kWithheld : kProcessNotListed});
    };
    add(kProcessMemory, shares.jobIsListed, shares.job);
    // Where the ids are not ours, an unknown process may well be this one.
    add(kOtherMemory, shares.jobIsListed || pidsMatch, shares.others);
    return {};
  }

 private:
  struct Shares {
    bool jobIsListed = false;
    double job = 0, others = 0;
  };

  Shares divide(const std::vector<GpuProcess>& processes, double seconds) {
    const int self = job_->includesOwnProcess ? getpid() : -1;
    Shares shares;
    const std::lock_guard lock(job_->mutex);
    for (const auto& [pid, bytes] : processes) {
      if (pid == self || job_->descendants.count(pid) > 0) {
        shares.jobIsListed = true;
        shares.job += bytes;
        continue;
      }
      shares.others += bytes;
      if (std::isnan(bytes) || (job_->others.size() >= kMaxRememberedOthers && !job_->others.count({uuid_, pid}))) {
        continue;
      }
      OtherProcess& other = job_->others[{uuid_, pid}];
      other.peakBytes = std::max(other.peakBytes, bytes);
      other.seconds += seconds;
    }
    return shares;
  }

  const std::shared_ptr<JobProcesses> job_;
  const Nvml& nvml_;
  const NvmlDevice device_;
  const std::string uuid_;
  double lastTime_ = monotonicSeconds();
};

}  // namespace

std::shared_ptr<Source> cardProcessesSource(std::shared_ptr<JobProcesses> job, const GpuTarget& gpu) {
  return std::make_shared<CardProcessesSource>(std::move(job), gpu);
}

}  // namespace tensorglass
