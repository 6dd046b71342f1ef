// Gives each operation to the segment whose range of ids holds it, and adds it up in a tree of sections. It reads no
// clock and takes no lock.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "kernels/memory_peaks.h"

namespace tensorglass {

struct Tally {
  double count = 0, nanoseconds = 0, bytes = 0;
};

// Of a section with those inside it.
struct NodeTotals {
  Tally byKind[kOperationKinds];
  double busyNanoseconds = 0, idleNanoseconds = 0;
  double shortGapNanoseconds = 0;  // of the idle time, the part in brief pauses before its operations
  double launches = 0, kernelLaunches = 0, graphKernels = 0, untimed = 0;
  double allocatedPeakBytes = 0;
  int64_t busyUntil = 0;
};

struct DetailedOperation {
  Operation operation;
  double launchTime;  // NaN where it is not known
  int node;
};

// The kernels of one name that one section launched itself.
struct Launcher {
  uint32_t name;
  int node;
  Tally tally;
};

struct KernelSnapshot {
  std::vector<NodeTotals> nodes;
  std::vector<Tally> byName;
  std::vector<Launcher> launchers;
  std::vector<uint32_t> allocatingDevices;
  double unattributed = 0;  // operations whose launch was not seen
  double late = 0;          // operations that came after the time around them had been added up
};

class KernelTotals {
 public:
  // The node of everything. Each other node has a parent with a lower number.
  static constexpr int kRoot = 0;

  // Operations with an id up to `idBefore` were launched for someone else.
  explicit KernelTotals(uint64_t idBefore) : idBefore_(idBefore) {}

  void addNode(int parent);
  // `open` is the segment after the closed ones, so far. `launches` are those of detailed segments.
  void addSegments(const std::vector<Segment>& closed, const Segment& open, const std::vector<Launch>& launches);
  // In any order. Their segments must have been added.
  void addOperations(const std::vector<Operation>& operations, double now);
  void addMemory(const std::vector<MemoryChange>& changes) { memory_.add(changes, idBefore_); }
  // `tailNanoseconds` is CUPTI's clock at `now`, where every launch has been heard of.
  KernelSnapshot snapshot(double now, std::optional<int64_t> tailNanoseconds);
  std::vector<DetailedOperation> takeDetail();

 private:
  // What depends on the order of operations in time.
  struct Sweep {
    std::vector<NodeTotals> nodes{1};
    std::optional<size_t> lastSegment;  // the latest that has had an operation, counted from the very first
    int64_t lastStart = 0;
    double unattributed = 0, late = 0;
  };

  std::optional<size_t> segmentOf(uint64_t id) const;
  const Segment& segmentAt(size_t index) const { return segments_[index - firstSegment_]; }
  void add(Sweep& sweep, const Operation& operation) const;
  void addIdle(Sweep& sweep, size_t last, double until, double nanoseconds) const;
  template <class Change>
  void alongPath(Sweep& sweep, int node, Change change) const;
  void addKernel(const Operation& operation);
  std::vector<uint32_t> addMemoryPeaks(Sweep& sweep) const;
  void sortPending();
  void settle(double now);
  void dropOldSegments(double now);

  const uint64_t idBefore_;
  std::vector<int> parents_{-1};
  std::deque<Segment> segments_;  // the last is still open
  size_t firstSegment_ = 0;
  mutable size_t foundSegment_ = 0;

  std::vector<Operation> pending_;
  size_t sortedCount_ = 0;
  double lastArrival_ = 0;
  Sweep settled_;
  std::vector<Tally> byName_;
  std::unordered_map<uint64_t, Launcher> launchers_;  // by name and node
  MemoryPeaks memory_;                                // as of the segments that have been dropped

  std::vector<Launch> launches_;
  std::vector<DetailedOperation> detail_;
  size_t detailCount_ = 0;
};

}  // namespace tensorglass
