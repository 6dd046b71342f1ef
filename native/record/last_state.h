// The mapped file that has what a run file still lacks. src/format/last-state.ts has its layout.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "sampler/pending_records.h"

namespace tensorglass {

class LastState {
 public:
  // Null where `file` cannot be mapped safely. `names` are its paths.
  static std::shared_ptr<LastState> map(int file, double origin, std::vector<std::string> names);

  // They stay mapped for as long as anyone holds them.
  const std::shared_ptr<double>& cells() const { return cells_; }

  // Fills the checkpoint that does not hold. One thread at a time may call it.
  void prepareCheckpoint(const PendingRecords& records, bool isSummarizing);
  // Gives that checkpoint the lines that are held back. They go beside those that hold, unless they only extend them.
  void prepareHeldText(std::string_view lines, bool hasOnlyGrown);
  // `offset` is where `text` goes in the run file. With `turnsCheckpoint`, the prepared one holds from the same
  // instant.
  void copyText(uint64_t offset, std::string_view text, bool turnsCheckpoint);
  void removeFile() const;

 private:
  LastState(std::shared_ptr<double> cells, std::vector<std::string> names)
      : cells_(std::move(cells)), names_(std::move(names)) {}

  const std::shared_ptr<double> cells_;
  const std::vector<std::string> names_;
  size_t checkpoint_ = 0;
  size_t heldOffset_ = 0, heldBytes_ = 0;
};

}  // namespace tensorglass
