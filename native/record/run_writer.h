// Writes samples and sections as the lines that docs/run-format.md describes.
#pragma once

#include "record/appender.h"
#include "sampler/journal.h"

namespace tensorglass {

class RunWriter : public JournalSink {
 public:
  // Times are written as seconds since `origin`, on the monotonic clock.
  RunWriter(std::shared_ptr<Appender> file, double origin) : file_(std::move(file)), origin_(origin) {}

  void take(const Journal& journal) override;
  bool failed() const override { return file_->error() != 0; }

 private:
  void sample(const Row& row);
  void section(int path, const Measurement& measurement);
  void stillOpen(const Journal& journal);
  void begin(const char* type, double time);
  void number(const char* before, double value, int decimals);

  const std::shared_ptr<Appender> file_;
  const double origin_;
  std::vector<OpenSection> lastOpen_;
  std::string text_;
};

}  // namespace tensorglass
