// Writes samples, sections and calls as the lines that docs/run-format.md describes.
#pragma once

#include <atomic>
#include <deque>
#include <optional>

#include "record/appender.h"
#include "sampler/pending_records.h"

namespace tensorglass {

class RunWriter : public RecordSink {
 public:
  // Times are written as seconds since `origin`, on the monotonic clock.
  RunWriter(std::shared_ptr<Appender> file, double origin, std::shared_ptr<LastState> state = nullptr)
      : file_(std::move(file)), state_(std::move(state)), origin_(origin) {}

  void take(const PendingRecords& records) override;
  bool failed() const override { return file_->error() != 0; }
  void finish() override;
  // From now on no section is written, and samples are merged into one, which is written only while not `holdsSample`.
  void summarize(bool holdsSample) { mode_ = holdsSample ? Mode::kHoldSample : Mode::kWriteSample; }
  bool isSummarizing() const { return mode_ != Mode::kEverything; }

  // For records that others put together, from any thread.
  double origin() const { return origin_; }
  void append(std::string_view lines) const { file_->append(lines); }

 private:
  static constexpr double kFlushSeconds = 0.5;

  enum class Mode : uint8_t { kEverything, kHoldSample, kWriteSample };

  void mergeSamples(const std::vector<Measured>& all, bool writes);
  void keepHeld(const PendingRecords& records, bool isWhole);
  void write(const Measured& measured);
  void sample(const Row& row);
  void section(int path, const Measurement& measurement);
  void calls(double time, const std::vector<EndedCall>& ended);
  void stillOpen(double time, const std::vector<OpenSection>& sections);
  template <class HostList, class GpuList>
  void channels(const char* name, const Row& row, const HostList& host, const GpuList& gpu);
  template <class HostList, class GpuList>
  void figures(const char* name, const Measurement& measurement, const HostList& host, const GpuList& gpu);
  void begin(const char* type, double time);
  void number(const char* before, double value, int decimals);

  const std::shared_ptr<Appender> file_;
  const std::shared_ptr<LastState> state_;
  const double origin_;
  std::vector<OpenSection> lastOpen_;
  std::atomic<Mode> mode_{Mode::kEverything};
  std::optional<Row> merged_;
  std::string text_;
  std::string heldText_;
  std::deque<size_t> heldLengths_;  // of its lines
  std::vector<Grade> grades_;       // of the figures written so far in a section
};

}  // namespace tensorglass
