// The whole run in a fixed number of rows: when it is full, neighbours merge and peaks survive.
#pragma once

#include <vector>

#include "sampler/layout.h"

namespace tensorglass {

struct Row {
  double start = 0, seconds = 0;
  std::vector<double> values;  // by channel; NaN where there was no reading
};

// Makes `row` stand for the time of both.
void append(Row& row, const Row& next);

class Timeline {
 public:
  static constexpr size_t kCapacity = 2048;

  void add(const Row& row);
  void forgetGpus();
  const std::vector<Row>& rows() const { return rows_; }

 private:
  std::vector<Row> rows_;
  size_t stride_ = 1;  // rows added per row kept
  size_t inLastRow_ = 0;
};

}  // namespace tensorglass
