// What has happened since a recorder last looked.
#pragma once

#include "sampler/timeline.h"

namespace tensorglass {

struct OpenSection {
  int path;
  double start;

  bool operator==(const OpenSection& other) const { return path == other.path && start == other.start; }
};

struct Journal {
  static constexpr size_t kMaxEnded = 50000;
  static constexpr size_t kMaxOpen = 200;

  double time = 0;
  std::vector<Row> rows;
  std::vector<std::pair<int, Measurement>> ended;  // with the path of each
  double dropped = 0;                              // sections past kMaxEnded
  std::vector<OpenSection> open;                   // the oldest ones

  void add(int path, const Measurement& section) {
    if (ended.size() < kMaxEnded) return void(ended.emplace_back(path, section));
    ++dropped;
  }
};

class JournalSink {
 public:
  virtual ~JournalSink() = default;
  // Called by one thread at a time, with the books unlocked.
  virtual void take(const Journal& journal) = 0;
  virtual bool failed() const = 0;
};

}  // namespace tensorglass
