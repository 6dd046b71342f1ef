#include "sampler/timeline.h"

#include <algorithm>

namespace tensorglass {

void append(Row& row, const Row& next) {
  const double seconds = row.seconds + next.seconds;
  row.values.resize(next.values.size(), NAN);  // the GPUs may have attached in between
  for (size_t channel = 0; channel < next.values.size(); ++channel) {
    double& value = row.values[channel];
    const double added = next.values[channel];
    const RowRule rule = channelSpecAt(channel).rows;
    if (std::isnan(value) || std::isnan(added) || rule == RowRule::kPeak) {
      value = std::fmax(value, added);
    } else if (rule == RowRule::kBits) {
      value = static_cast<uint32_t>(value) | static_cast<uint32_t>(added);
    } else if (seconds > 0) {
      value += (added - value) * next.seconds / seconds;
    }
  }
  row.seconds = seconds;
}

void Timeline::forgetGpus() {
  for (Row& row : rows_) row.values.resize(kHostChannels);
}

void Timeline::add(const Row& row) {
  if (!rows_.empty() && inLastRow_ < stride_) {
    append(rows_.back(), row);
    ++inLastRow_;
    return;
  }
  if (rows_.size() == kCapacity) {
    for (size_t i = 0; i < kCapacity; i += 2) {
      append(rows_[i], rows_[i + 1]);
      std::swap(rows_[i / 2], rows_[i]);
    }
    rows_.resize(kCapacity / 2);
    stride_ *= 2;
  }
  rows_.push_back(row);
  inLastRow_ = 1;
}

}  // namespace tensorglass
