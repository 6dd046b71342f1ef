// Appends to a file from its own thread, so that neither a slow disk nor a blocked event loop holds up the other.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "base/threads.h"
#include "record/last_state.h"

namespace tensorglass {

class Appender {
 public:
  // Duplicates `file`. What is appended is written within `delaySeconds`. Throws std::system_error.
  Appender(int file, double delaySeconds);
  // Returns at once; the thread writes what is left and closes the file.
  ~Appender();
  Appender(const Appender&) = delete;
  Appender& operator=(const Appender&) = delete;

  // From now on, what is appended is in `state` at once, where a kill leaves it.
  void copyTo(std::shared_ptr<LastState> state);
  // `turnsCheckpoint` is passed on to that state.
  void append(std::string_view bytes, bool turnsCheckpoint = false);
  // Waits until all so far is written, or for `timeoutSeconds`.
  void flush(double timeoutSeconds);
  // The bytes appended so far.
  uint64_t size() const;
  // As of the last write. The writing goes on, into a file that has no name.
  bool isDeleted() const;
  // The errno that ended the writing, or 0. Nothing is written after a failure, so the file has no hole.
  int error() const;

 private:
  struct Shared;
  const std::shared_ptr<Shared> shared_;
};

}  // namespace tensorglass
