#include "record/last_state.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "record/mapped_file.h"

namespace tensorglass {

std::shared_ptr<LastState> LastState::map(int file, double origin, std::vector<std::string> names) {
  auto* cells = static_cast<double*>(mapFile(file, kLastStateBytes));
  if (!cells) return nullptr;
  cells[kStateVersion] = kLastStateVersion;
  cells[kStateStep] = NAN;
  cells[kStateOrigin] = origin;
  const std::shared_ptr<double> mapped(cells, [](double* memory) { unmapFile(memory, kLastStateBytes); });
  return std::shared_ptr<LastState>(new LastState(mapped, std::move(names)));
}

void LastState::prepareCheckpoint(const PendingRecords& records, bool isSummarizing) {
  acceptBusErrors();
  double* cells = cells_.get() + kStateCheckpoints + (1 - checkpoint_) * kCheckpointCells;
  cells[kCheckpointPosition] = static_cast<double>(records.notePosition);
  cells[kCheckpointIsSummarizing] = isSummarizing;
  cells[kCheckpointOpenCount] = static_cast<double>(records.open.size());
  for (size_t index = 0; index < std::min(records.open.size(), kMaxOpenInCheckpoint); ++index) {
    const auto& [path, start, slot, repeat] = records.open[index];
    const std::array<double, kOpenCells> open{static_cast<double>(slot), static_cast<double>(path), start, repeat};
    std::copy(open.begin(), open.end(), cells + kCheckpointOpen + kOpenCells * index);
  }
}

void LastState::prepareHeldText(std::string_view lines, bool hasOnlyGrown) {
  acceptBusErrors();
  if (lines.size() > kHeldTextBytes) lines = lines.substr(0, lines.rfind('\n', kHeldTextBytes - 1) + 1);
  if (!hasOnlyGrown) {
    heldOffset_ = kHeldTextBytes - heldOffset_;
    heldBytes_ = 0;
  }
  char* bytes = reinterpret_cast<char*>(cells_.get() + kStateText) + kLastTextBytes + heldOffset_;
  heldBytes_ += lines.copy(bytes + heldBytes_, kHeldTextBytes, heldBytes_);
  double* cells = cells_.get() + kStateHeldText + 2 * (1 - checkpoint_);
  cells[0] = static_cast<double>(heldOffset_);
  cells[1] = static_cast<double>(heldBytes_);
}

// A kill may come between any two stores, so the fences keep the compiler to their order.
void LastState::copyText(uint64_t offset, std::string_view text, bool turnsCheckpoint) {
  acceptBusErrors();
  double* cells = cells_.get();
  const uint64_t end = offset + text.size();
  cells[kStateTextReserved] = static_cast<double>(end);
  std::atomic_signal_fence(std::memory_order_release);
  text.remove_prefix(text.size() - std::min(text.size(), kLastTextBytes));
  char* bytes = reinterpret_cast<char*>(cells + kStateText);
  const size_t start = (end - text.size()) % kLastTextBytes;
  const size_t copied = text.copy(bytes + start, kLastTextBytes - start);
  text.copy(bytes, kLastTextBytes, copied);
  std::atomic_signal_fence(std::memory_order_release);
  if (turnsCheckpoint) checkpoint_ = 1 - checkpoint_;
  cells[kStateCommit] = static_cast<double>(2 * end + checkpoint_);
}

void LastState::removeFile() const {
  for (const std::string& name : names_) unlink(name.c_str());
}

}  // namespace tensorglass
