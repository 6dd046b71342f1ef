#include "record/run_writer.h"

#include <numeric>
#include <utility>

#include "record/json_text.h"

namespace tensorglass {

void RunWriter::number(const char* before, double value, int decimals) { appendNumber(text_, before, value, decimals); }

void RunWriter::begin(const char* type, double time) { beginRecord(text_, type, time - origin_); }

template <class HostList, class GpuList>
void RunWriter::channels(const char* name, const Row& row, const HostList& host, const GpuList& gpu) {
  const char* separator = "";
  const auto write = [&](size_t first, const ChannelSpec* specs, size_t channel) {
    const ChannelSpec& spec = specs[channel];
    const double added = spec.plus == kNoChannel ? NAN : row.values[first + spec.plus];
    number(std::exchange(separator, ","), row.values[first + channel] + (std::isnan(added) ? 0 : added), spec.decimals);
  };
  text_.append(",\"").append(name).append("\":[");
  for (const size_t channel : host) write(0, kHostChannelSpecs, channel);
  for (size_t first = kHostChannels; first < row.values.size(); first += kGpuChannels) {
    for (const size_t channel : gpu) write(first, kGpuChannelSpecs, channel);
  }
  text_ += ']';
}

template <class HostList, class GpuList>
void RunWriter::figures(const char* name, const Measurement& measurement, const HostList& host, const GpuList& gpu) {
  const char* separator = "";
  const auto write = [&](const Figure& figure, const FigureSpec& spec) {
    number(std::exchange(separator, ","), figure.grade == kMissing ? NAN : figure.value, spec.decimals);
    grades_.push_back(figure.grade);
  };
  text_.append(",\"").append(name).append("\":[");
  for (const size_t figure : host) write(measurement.figures[figure], kHostFigureSpecs[figure]);
  for (size_t first = kHostFigures; first < measurement.figures.size(); first += kGpuFigures) {
    for (const size_t figure : gpu) write(measurement.figures[first + figure], kGpuFigureSpecs[figure]);
  }
  text_ += ']';
}

void RunWriter::sample(const Row& row) {
  begin("sample", row.start);
  number(",\"d\":", row.seconds, kTimeDecimals);
  channels("v", row, kHostSampleValues, kGpuSampleValues);
  if (!kHostSampleExtras.empty() || (!kGpuSampleExtras.empty() && row.values.size() > kHostChannels)) {
    channels("x", row, kHostSampleExtras, kGpuSampleExtras);
  }
  text_ += "}\n";
}

void RunWriter::section(int path, const Measurement& measurement) {
  begin("section", measurement.start);
  number(",\"d\":", measurement.seconds, kDurationDecimals);
  number(",\"path\":", path, 0);
  grades_.clear();
  figures("v", measurement, kHostSectionValues, kGpuSectionValues);
  text_.append(",\"q\":\"") += kUnwaitedLetters[static_cast<size_t>(measurement.unwaited)];
  for (const Grade grade : grades_) text_ += kFirstGradeLetters[grade];
  text_ += '"';
  figures("x", measurement, kHostSectionExtras, kGpuSectionExtras);
  text_ += ",\"grades\":\"";
  for (const Grade grade : grades_) text_ += kGradeLetters[grade];
  text_ += '"';
  for (const double& amount : measurement.uncounted) {
    number(&amount == measurement.uncounted.data() ? ",\"uncounted\":[" : ",", amount, kDurationDecimals);
  }
  text_ += measurement.uncounted.empty() ? "}\n" : "]}\n";
}

void RunWriter::calls(double time, const std::vector<EndedCall>& ended) {
  begin("calls", time);
  text_ += ",\"rows\":[";
  for (const EndedCall& call : ended) {
    number(&call == ended.data() ? "[" : ",[", call.callee, 0);
    number(",", call.start - origin_, kTimeDecimals);
    number(",", call.seconds, kTimeDecimals);
    number(",", call.waitSeconds, kTimeDecimals);
    text_ += call.isFailed ? ",1]" : ",0]";
  }
  text_ += "]}\n";
}

void RunWriter::stillOpen(double time, const std::vector<OpenSection>& sections) {
  if (sections == lastOpen_) return;
  lastOpen_ = sections;
  begin("open", time);
  text_ += ",\"sections\":[";
  for (const OpenSection& open : sections) {
    number(&open == sections.data() ? "[" : ",[", open.path, 0);
    number(",", open.start - origin_, kTimeDecimals);
    text_ += ']';
  }
  text_ += "]}\n";
}

void RunWriter::mergeSamples(const std::vector<Measured>& all, bool writes) {
  for (const Measured& measured : all) {
    const Row* row = std::get_if<Row>(&measured);
    if (!row) continue;
    if (merged_) {
      tensorglass::append(*merged_, *row);
    } else {
      merged_ = *row;
    }
  }
  if (!writes || !merged_) return;
  sample(*merged_);
  merged_.reset();
}

void RunWriter::write(const Measured& measured) {
  if (const Row* row = std::get_if<Row>(&measured)) return sample(*row);
  const auto& [path, measurement] = std::get<EndedSection>(measured);
  section(path, measurement);
}

// What waits for a driver's samples goes into the last state as it is so far, so that a kill loses none of it.
void RunWriter::keepHeld(const PendingRecords& records, bool isWhole) {
  for (const Measured& measured : records.newlyHeld) {
    text_.clear();
    if (isWhole) write(measured);
    heldText_ += text_;
    heldLengths_.push_back(text_.size());
  }
  const auto released = heldLengths_.begin() + static_cast<std::ptrdiff_t>(records.releasedCount);
  const size_t releasedBytes = std::accumulate(heldLengths_.begin(), released, size_t{0});
  heldText_.erase(0, releasedBytes);
  heldLengths_.erase(heldLengths_.begin(), released);
  state_->prepareHeldText(heldText_, /*hasOnlyGrown=*/releasedBytes == 0);
}

void RunWriter::take(const PendingRecords& records) {
  const Mode mode = mode_;
  const bool isWhole = mode == Mode::kEverything && !failed();
  if (state_) keepHeld(records, isWhole);
  text_.clear();
  if (isWhole) {
    for (const Measured& measured : records.measured) write(measured);
    if (!records.calls.empty()) calls(records.time, records.calls);
    if (records.dropped > 0) {
      begin("dropped", records.time);
      number(",\"sections\":", records.dropped, 0);
      text_ += "}\n";
    }
    if (records.listsOpen) stillOpen(records.time, records.open);
  } else {
    mergeSamples(records.measured, mode == Mode::kWriteSample);
    stillOpen(records.time, {});
  }
  if (state_) state_->prepareCheckpoint(records, !isWhole);
  file_->append(text_, /*turnsCheckpoint=*/true);
}

void RunWriter::finish() {
  file_->flush(kFlushSeconds);
  if (state_) state_->removeFile();
}

}  // namespace tensorglass
