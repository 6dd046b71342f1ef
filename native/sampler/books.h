// What the JS thread and the sampling threads share.
#pragma once

#include <memory>
#include <mutex>
#include <unordered_set>

#include "sampler/ledger.h"
#include "sampler/totals.h"

namespace tensorglass {

// The mutex guards all of it, and is never held across a driver call or a read of /proc.
struct Books {
  explicit Books(double intervalSeconds) : ledger(intervalSeconds) {}

  std::mutex mutex;
  Ledger ledger;
  std::vector<Fault> lost;  // by GPU
  std::unordered_set<int> descendants;
  std::vector<Totals> totals;  // by path
  std::shared_ptr<JournalSink> sink;
  Journal journal;  // kept only while there is a sink
};

}  // namespace tensorglass
