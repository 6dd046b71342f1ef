// One reader's share of a thread's sampled stacks: a run file, or a profiler's own sums. It is not thread-safe.
#pragma once

#include <atomic>
#include <map>
#include <memory>

#include "record/run_writer.h"
#include "v8/call_tree.h"

namespace tensorglass {

// A Float64Array that JavaScript and the sampler's thread share. src/probe/addon/stack-types.ts has its indexes.
struct PlaceCells {
  std::atomic<double> place;     // the section that the thread is in, written at each edge; 0 for none
  std::atomic<double> tickedAt;  // the time of the latest sample
};

class StackSink {
 public:
  // Without `file`, the sums grow until take() is called.
  StackSink(PlaceCells* cells, std::shared_ptr<RunWriter> file) : cells_(cells), file_(std::move(file)) {}

  bool hasFile() const { return file_ != nullptr; }

  // Places are numbered from 1, in the order in which they are added.
  void addPlace(std::string path) { paths_.push_back(std::move(path)); }
  // For a section that turned out to be another, or none. What has been written stays.
  void movePlace(int32_t from, int32_t to, double since);

  void addTick(double seconds, StackId stack);
  // Its stack comes with settle().
  void addOpenTick(double seconds);
  void settle(StackId stack);

  // Remembers the place at which an interrupt was asked for, for placeOf.
  void noteRequest(size_t request) { placesOfRequests_[request] = place(); }
  // The place of a request that was noted, or else none.
  int32_t placeOf(size_t request) const;
  // V8's own profiler had `origin` at so many moments whose interrupt came late, in `landing`.
  void addOrigin(int32_t place, StackId landing, StackId origin, int count) {
    origins_[place][{landing, origin}] += count;
  }
  void forgetRequests() { placesOfRequests_.clear(); }

  // Ends a piece of `seconds` at `end`, and writes it where there is a file.
  void cut(const CallTree& tree, double end, double seconds);
  // A `sampled` record of all since the last one.
  std::string take(const CallTree& tree, double end, double seconds);

 private:
  struct Tick {
    double at;
    int32_t place;
    StackId stack;
    double seconds;
  };

  int32_t place() const { return static_cast<int32_t>(cells_->place.load(std::memory_order_relaxed)); }
  Tick nextTick(double seconds, StackId stack);
  void writePath(std::string& text, int32_t place) const;

  PlaceCells* const cells_;
  const std::shared_ptr<RunWriter> file_;
  std::vector<std::string> paths_;
  std::vector<Tick> ticks_, open_;
  std::map<int32_t, std::map<StackId, double>> sums_;  // by place
  std::map<size_t, int32_t> placesOfRequests_;
  std::map<int32_t, std::map<std::pair<StackId, StackId>, int>> origins_;  // by place, then landing and origin
  CallTree::Told told_;
};

}  // namespace tensorglass
