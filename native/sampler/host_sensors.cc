#include "sampler/host_sensors.h"

#include "driver/threads.h"

namespace tensorglass {
namespace {

// The kernel books other threads' CPU time every few milliseconds, and /proc gives it in 10 ms units.
constexpr double kMinOwnCpuSeconds = 0.01;
constexpr double kMinDescendantCpuSeconds = 0.1;

}  // namespace

HostSensors::HostSensors(Books& books, bool descendantsOnly, double lifeSeconds)
    : books_(books), descendantsOnly_(descendantsOnly), lifeSeconds_(lifeSeconds) {}

void HostSensors::readOwnMemory() {
  const double time = monotonicSeconds();
  const auto own = descendantsOnly_ ? Result<double>{} : ownMemory_.residentBytes();
  std::lock_guard lock(books_.mutex);
  if (own.fault) return books_.ledger.explain(kResident, own.fault);
  books_.ledger.hold(kResident, time, own.value + descendantBytes_, lifeSeconds_);
}

void HostSensors::readOwnCpu() {
  const CpuTime now{monotonicSeconds(), descendantsOnly_ ? 0 : readClock(CLOCK_PROCESS_CPUTIME_ID)};
  std::lock_guard lock(books_.mutex);
  bookCpu(kOwnCpu, ownCpu_, now, kMinOwnCpuSeconds);
}

void HostSensors::readDescendants() {
  const double time = monotonicSeconds();
  const DescendantUsage usage = descendants_.read();
  std::lock_guard lock(books_.mutex);
  descendantBytes_ = usage.residentBytes;
  books_.descendants = descendants_.pids();
  bookCpu(kChildCpu, descendantCpu_, {time, usage.cpuSeconds}, kMinDescendantCpuSeconds);
}

void HostSensors::bookCpu(size_t channel, CpuTime& last, CpuTime now, double minSeconds) {
  const double seconds = now.time - last.time;
  if (seconds < minSeconds) return;
  if (!std::isnan(seconds)) {
    // An orphan takes its CPU time with it when it ends.
    const double percent = 100 * std::max(0.0, now.seconds - last.seconds) / seconds;
    books_.ledger.cover(channel, last.time, now.time, percent, lifeSeconds_);
  }
  last = now;
}

}  // namespace tensorglass
