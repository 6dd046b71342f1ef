#include "kernels/kernel_totals.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tensorglass {
namespace {

// A union of intervals needs them in order, and CUPTI promises none. So operations wait for those that may come late.
constexpr double kWaitSeconds = 10;
constexpr size_t kMaxPending = size_t{1} << 17;
constexpr double kSegmentLifeSeconds = 120;
constexpr size_t kMaxSegments = size_t{1} << 19;
// Segments behind the last that was added up serve only a straggler, such as a very long kernel.
constexpr size_t kMaxPassedSegments = size_t{1} << 14;
constexpr size_t kMaxDetail = 50000, kMaxLaunchers = 20000;
constexpr int64_t kShortGapNanoseconds = 2000000;

bool startsEarlier(const Operation& a, const Operation& b) { return a.start < b.start; }

}  // namespace

void KernelTotals::addNode(int parent) {
  parents_.push_back(parent);
  settled_.nodes.emplace_back();
}

template <class Change>
void KernelTotals::alongPath(Sweep& sweep, int node, Change change) const {
  for (; node >= 0; node = parents_[node]) change(sweep.nodes[node]);
}

void KernelTotals::addSegments(const std::vector<Segment>& closed, const Segment& open,
                               const std::vector<Launch>& launches) {
  if (!segments_.empty()) segments_.pop_back();
  for (const Segment& segment : closed) {
    alongPath(settled_, segment.node, [&](NodeTotals& node) {
      node.launches += segment.launches;
      node.kernelLaunches += segment.kernelLaunches;
    });
    segments_.push_back(segment);
  }
  segments_.push_back(open);
  if (launches.empty() || launches_.size() >= 2 * kMaxDetail) return;
  launches_.insert(launches_.end(), launches.begin(), launches.end());
  std::sort(launches_.begin(), launches_.end(), [](const Launch& a, const Launch& b) { return a.id < b.id; });
}

std::optional<size_t> KernelTotals::segmentOf(uint64_t id) const {
  const auto holds = [&](const Segment& segment) { return id >= segment.firstId && id <= segment.lastId; };
  if (foundSegment_ >= firstSegment_ && holds(segmentAt(foundSegment_))) return foundSegment_;
  const auto found = std::partition_point(segments_.begin(), segments_.end(),
                                          [&](const Segment& segment) { return segment.lastId < id; });
  // An id between two segments' ranges is of a call that was not seen, on either side of the edge.
  if (found == segments_.end() || !holds(*found)) return std::nullopt;
  return foundSegment_ = firstSegment_ + (found - segments_.begin());
}

void KernelTotals::addKernel(const Operation& operation) {
  const auto count = [&](Tally& tally) {
    ++tally.count;
    if (operation.isTimed()) tally.nanoseconds += static_cast<double>(operation.end - operation.start);
  };
  if (operation.name >= byName_.size()) byName_.resize(operation.name + 1);
  count(byName_[operation.name]);
  const auto segment = segmentOf(operation.id);
  if (!segment) return;
  const int node = segmentAt(*segment).node;
  const uint64_t key = uint64_t{operation.name} << 32 | static_cast<uint32_t>(node);
  if (launchers_.size() < kMaxLaunchers || launchers_.count(key) > 0)
    count(launchers_.try_emplace(key, Launcher{operation.name, node, {}}).first->second.tally);
}

void KernelTotals::addOperations(const std::vector<Operation>& operations, double now) {
  for (const Operation& operation : operations) {
    if (operation.id <= idBefore_) continue;
    lastArrival_ = now;
    if (operation.kind == OperationKind::kKernel) addKernel(operation);
    pending_.push_back(operation);
    if (pending_.size() >= 2 * kMaxPending) settle(now);
    if (detailCount_ >= kMaxDetail || launches_.empty() || operation.id > launches_.back().id) continue;
    const auto segment = segmentOf(operation.id);
    if (!segment || !segmentAt(*segment).isDetailed || !operation.isTimed()) continue;
    const auto launch = std::partition_point(launches_.begin(), launches_.end(),
                                             [&](const Launch& each) { return each.id < operation.id; });
    detail_.push_back({operation, launch->id == operation.id ? launch->time : NAN, segmentAt(*segment).node});
    ++detailCount_;
  }
  settle(now);
  dropOldSegments(now);
}

void KernelTotals::sortPending() {
  const auto unsorted = pending_.begin() + static_cast<std::ptrdiff_t>(sortedCount_);
  if (!std::is_sorted(unsorted, pending_.end(), startsEarlier)) std::sort(unsorted, pending_.end(), startsEarlier);
  if (unsorted != pending_.end()) {
    std::inplace_merge(std::upper_bound(pending_.begin(), unsorted, *unsorted, startsEarlier), unsorted, pending_.end(),
                       startsEarlier);
  }
  sortedCount_ = pending_.size();
}

void KernelTotals::settle(double now) {
  if (pending_.empty()) return;
  sortPending();
  const int64_t oldEnough = pending_.back().start - static_cast<int64_t>(1e9 * kWaitSeconds);
  size_t count = now - lastArrival_ > kWaitSeconds ? pending_.size() : 0;
  if (pending_.size() >= 2 * kMaxPending) count = std::max(count, kMaxPending);
  while (count < pending_.size() && pending_[count].start < oldEnough) ++count;
  for (size_t index = 0; index < count; ++index) add(settled_, pending_[index]);
  pending_.erase(pending_.begin(), pending_.begin() + static_cast<std::ptrdiff_t>(count));
  sortedCount_ = pending_.size();
}

void KernelTotals::dropOldSegments(double now) {
  const auto isFirstOld = [&] {
    return segments_.size() > kMaxSegments || segments_[1].start < now - kSegmentLifeSeconds ||
           settled_.lastSegment.value_or(0) > firstSegment_ + kMaxPassedSegments;
  };
  while (segments_.size() > 1 && isFirstOld()) {
    // No operation has come since, so the GPU was idle all through it.
    if (segments_[0].launches == 0 && (!settled_.lastSegment || *settled_.lastSegment < firstSegment_)) {
      const double nanoseconds = 1e9 * (segments_[1].start - segments_[0].start);
      alongPath(settled_, segments_[0].node, [&](NodeTotals& node) { node.idleNanoseconds += nanoseconds; });
    }
    memory_.pass(segments_[0]);
    segments_.pop_front();
    ++firstSegment_;
  }
}

// The idle time ended at about `until`, in the segment `last`. It is laid back from there over the segments, by their
// lengths on the host, so the two clocks need not agree. What is left is of the segment whose work came before.
void KernelTotals::addIdle(Sweep& sweep, size_t last, double until, double nanoseconds) const {
  for (size_t index = last + 1; index-- > firstSegment_ && nanoseconds > 0;) {
    const Segment& segment = segmentAt(index);
    const bool takesTheRest = sweep.lastSegment && index <= *sweep.lastSegment;
    const double part = takesTheRest ? nanoseconds : std::clamp(1e9 * (until - segment.start), 0.0, nanoseconds);
    alongPath(sweep, segment.node, [&](NodeTotals& node) { node.idleNanoseconds += part; });
    nanoseconds -= part;
    until = segment.start;
  }
}

void KernelTotals::add(Sweep& sweep, const Operation& operation) const {
  const auto segment = segmentOf(operation.id);
  const bool isTimed = operation.isTimed(), isLate = isTimed && operation.start < sweep.lastStart;
  const int64_t busyUntil = sweep.nodes[kRoot].busyUntil, gap = isTimed ? operation.start - busyUntil : 0;
  sweep.unattributed += !segment;
  sweep.late += isLate;
  if (segment && gap > 0) addIdle(sweep, *segment, segmentAt(*segment).firstLaunch, static_cast<double>(gap));
  if (segment && isTimed) sweep.lastSegment = std::max(sweep.lastSegment.value_or(0), *segment);
  if (isTimed) sweep.lastStart = std::max(sweep.lastStart, operation.start);

  alongPath(sweep, segment ? segmentAt(*segment).node : kRoot, [&](NodeTotals& node) {
    Tally& tally = node.byKind[static_cast<size_t>(operation.kind)];
    tally.count += operation.count;
    node.graphKernels += operation.isInGraph;
    tally.bytes += static_cast<double>(operation.bytes);
    node.untimed += isTimed ? 0 : operation.count;
    if (!isTimed) return;
    tally.nanoseconds += static_cast<double>(operation.end - operation.start);
    const int64_t from = isLate ? operation.start : std::max(operation.start, node.busyUntil);
    node.busyNanoseconds += static_cast<double>(std::max<int64_t>(0, operation.end - from));
    node.busyUntil = std::max(node.busyUntil, operation.end);
    if (gap > 0 && gap <= kShortGapNanoseconds) node.shortGapNanoseconds += static_cast<double>(gap);
  });
}

// Gives the devices that had allocations.
std::vector<uint32_t> KernelTotals::addMemoryPeaks(Sweep& sweep) const {
  MemoryPeaks memory = memory_;
  for (const Segment& segment : segments_) memory.pass(segment);
  for (size_t own = 0; own < memory.peaks().size(); ++own) {
    alongPath(sweep, static_cast<int>(own), [&](NodeTotals& node) {
      node.allocatedPeakBytes = std::max(node.allocatedPeakBytes, memory.peaks()[own]);
    });
  }
  return memory.devices();
}

KernelSnapshot KernelTotals::snapshot(double now, std::optional<int64_t> tailNanoseconds) {
  sortPending();
  Sweep sweep = settled_;
  for (const Operation& operation : pending_) add(sweep, operation);
  if (!segments_.empty()) {
    const Segment& open = segments_.back();
    alongPath(sweep, open.node, [&](NodeTotals& node) {
      node.launches += open.launches;
      node.kernelLaunches += open.kernelLaunches;
    });
    if (tailNanoseconds) {
      const auto sinceBusy = static_cast<double>(*tailNanoseconds - sweep.nodes[kRoot].busyUntil);
      addIdle(sweep, firstSegment_ + segments_.size() - 1, now, std::min(sinceBusy, 1e9 * (now - open.lastLaunch)));
    }
  }
  std::vector<uint32_t> devices = addMemoryPeaks(sweep);
  std::vector<Launcher> launchers;
  launchers.reserve(launchers_.size());
  for (const auto& [key, launcher] : launchers_) launchers.push_back(launcher);
  return {std::move(sweep.nodes), byName_, std::move(launchers), std::move(devices), sweep.unattributed, sweep.late};
}

std::vector<DetailedOperation> KernelTotals::takeDetail() {
  std::stable_sort(detail_.begin(), detail_.end(), [](const DetailedOperation& a, const DetailedOperation& b) {
    return startsEarlier(a.operation, b.operation);
  });
  return std::exchange(detail_, {});
}

}  // namespace tensorglass
