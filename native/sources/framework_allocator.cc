#include "sources/framework_allocator.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "base/clock.h"

namespace tensorglass {

// An allocator has one high-water mark, so whoever resets it first credits every reader with what it held.
struct FrameworkAllocator::Marks {
  static Marks& of(const BfcAllocator& allocator) {
    static auto* mutex = new std::mutex;
    static auto* byAllocator = new std::map<const void*, Marks>;
    const std::lock_guard lock(*mutex);
    return (*byAllocator)[allocator.identity()];
  }

  // Call it with the mutex held.
  Result<AllocatorBytes> readAndReset(const BfcAllocator& allocator) {
    const auto bytes = allocator.read();
    if (bytes.fault) return bytes;
    if (bytes.value.peak > bytes.value.inUse) allocator.resetPeak();
    highest = std::max(highest, bytes.value.peak);
    for (const auto& credit : credits) *credit = std::max(*credit, bytes.value.peak);
    return bytes;
  }

  std::mutex mutex;
  double highest = 0;
  std::vector<std::shared_ptr<double>> credits;
};

void FrameworkAllocator::join() {
  hasLooked_ = true;
  const auto& all = tensorFlowAllocators();
  const auto isWanted = [&](const DeviceAllocator& each) { return !cudaOrdinal_ || each.cudaOrdinal == *cudaOrdinal_; };
  const auto found = std::find_if(all.begin(), all.end(), isWanted);
  if (found == all.end()) return;
  fault_ = found->allocator.fault;
  if (fault_) return;

  allocator_ = found->allocator.value;
  marks_ = &Marks::of(allocator_);
  const std::lock_guard lock(marks_->mutex);
  const double inUse = marks_->readAndReset(allocator_).value.inUse;
  *credit_ = framework_->isNewerThanProfiler ? marks_->highest : inUse;
  auto& credits = marks_->credits;
  const auto departed = [](const auto& credit) { return credit.use_count() == 1; };
  credits.erase(std::remove_if(credits.begin(), credits.end(), departed), credits.end());
  credits.push_back(credit_);
  inUse_ = true;
}

Outcome FrameworkAllocator::read(Readings& out, double lifeSeconds) {
  if (!inUse_) return {Outcome::kNothingNew};
  const double time = monotonicSeconds();
  const auto bytes = allocator_.read();
  if (bytes.fault) return {Outcome::kFailed, bytes.fault};
  out.addLevel(kAllocated, time, bytes.value.inUse, lifeSeconds);
  return {Outcome::kNothingNew};  // this is a counter in this process, and no sample of the card
}

void FrameworkAllocator::takePeaks(std::vector<Peak>& out) {
  if (!hasLooked_ && framework_->hasMadeDevices) join();
  Result<AllocatorBytes> bytes{{}, fault_};
  if (inUse_) {
    const std::lock_guard lock(marks_->mutex);
    bytes = marks_->readAndReset(allocator_);
    if (!bytes.fault) bytes.value.peak = std::exchange(*credit_, bytes.value.inUse);
  }
  if (!cudaOrdinal_) {
    out.push_back({kAllocator, bytes.value.peak, bytes.fault});
    out.push_back({kAllocatorLimit, bytes.value.limit, bytes.fault});
  } else if (inUse_) {
    out.push_back({kAllocated, bytes.value.peak, bytes.fault});
  }
}

}  // namespace tensorglass
