// The measurements that JS wants, in the order in which their spans ended.
#pragma once

#include <algorithm>
#include <mutex>

#include "sampler/layout.h"

namespace tensorglass {

class ReadingQueue {
 public:
  // Lays a measurement out as ReadingCell has it.
  static void append(std::vector<double>& cells, const Measurement& measurement) {
    const size_t first = cells.size();
    cells.resize(first + kReadingFigures + 2 * measurement.figures.size());
    double* out = &cells[first];
    out[kReadingSeconds] = measurement.seconds;
    out[kReadingUnwaited] = static_cast<double>(measurement.unwaited);
    out[kReadingFigureCount] = static_cast<double>(measurement.figures.size());
    out[kReadingUncountedCount] = static_cast<double>(measurement.uncounted.size());
    out += kReadingFigures;
    for (const Figure& figure : measurement.figures) {
      *out++ = figure.value;
      *out++ = figure.grade;
    }
    cells.insert(cells.end(), measurement.uncounted.begin(), measurement.uncounted.end());
  }

  // These two are for the thread that replays notes.
  void add(const Measurement& measurement) { append(added_, measurement); }
  void publish() {
    if (added_.empty()) return;
    const std::lock_guard lock(mutex_);
    if (published_.empty()) return published_.swap(added_);
    published_.insert(published_.end(), added_.begin(), added_.end());
    added_.clear();
  }

  // For the JS thread. Moves as many whole readings to `out` as fit, and returns their number.
  size_t take(double* out, size_t room) {
    if (next_ == taken_.size()) {
      taken_.clear();
      next_ = 0;
      const std::lock_guard lock(mutex_);
      taken_.swap(published_);
    }
    size_t count = 0, end = next_;
    for (; end < taken_.size() && end + lengthAt(end) - next_ <= room; end += lengthAt(end)) ++count;
    std::copy(taken_.data() + next_, taken_.data() + end, out);
    next_ = end;
    return count;
  }

 private:
  size_t lengthAt(size_t first) const {
    const double* cells = &taken_[first];
    return kReadingFigures + static_cast<size_t>(2 * cells[kReadingFigureCount] + cells[kReadingUncountedCount]);
  }

  std::vector<double> added_;
  std::mutex mutex_;  // guards only the next, so that JS never waits for a replay
  std::vector<double> published_;
  std::vector<double> taken_;
  size_t next_ = 0;
};

}  // namespace tensorglass
