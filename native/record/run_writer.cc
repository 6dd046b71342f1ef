#include "record/run_writer.h"

namespace tensorglass {
namespace {

// These lists and their order are part of the run format. src/run/format.ts mirrors them.
constexpr GpuChannel kSampleChannels[] = {kUtilization, kMemoryUsed,   kProcessMemory, kOtherProcessMemory,
                                          kPoolUsed,    kPoolReserved, kPower,         kTemperature,
                                          kSmClock,     kThrottle};
constexpr GpuFigure kSectionFigures[] = {kUtilizationMean, kMemoryUsedPeak, kPoolUsedPeak, kEnergy};
constexpr char kGradeLetters[] = "mshpg-";  // by Grade

constexpr int kTimeDecimals = 7;

}  // namespace

// printf would follow the locale's decimal comma, and take several times as long.
void RunWriter::number(const char* before, double value, int decimals) {
  text_ += before;
  double scaled = std::abs(value);
  for (int i = 0; i < decimals; ++i) scaled *= 10;
  if (!(scaled < 9e18)) {
    text_ += "null";
    return;
  }
  auto digits = static_cast<uint64_t>(scaled + 0.5);
  for (; decimals > 0 && digits % 10 == 0; --decimals) digits /= 10;
  char buffer[32];
  char* first = std::end(buffer);
  do {
    *--first = static_cast<char>('0' + digits % 10);
    if (--decimals == 0) *--first = '.';
  } while ((digits /= 10) > 0 || decimals >= 0);
  if (value < 0) *--first = '-';
  text_.append(first, std::end(buffer));
}

void RunWriter::begin(const char* type, double time) {
  text_.append("{\"type\":\"").append(type);
  number("\",\"t\":", time - origin_, kTimeDecimals);
}

void RunWriter::sample(const Row& row) {
  const std::vector<double>& values = row.values;
  begin("sample", row.start);
  number(",\"d\":", row.seconds, kTimeDecimals);
  number(",\"v\":[", values[kOwnCpu] + (std::isnan(values[kChildCpu]) ? 0 : values[kChildCpu]), 1);
  number(",", values[kResident], 0);
  number(",", values[kTensors], 0);
  for (size_t gpu = 0; channelOf(gpu, kUtilization) < values.size(); ++gpu) {
    for (const GpuChannel channel : kSampleChannels) {
      number(",", values[channelOf(gpu, channel)], channel == kUtilization || channel == kPower ? 1 : 0);
    }
  }
  text_ += "]}\n";
}

void RunWriter::section(int path, const Measurement& measurement) {
  begin("section", measurement.start);
  number(",\"d\":", measurement.seconds, 9);
  number(",\"path\":", path, 0);
  std::string grades(1, kGradeLetters[measurement.unsynchronized ? kShort : kMeasured]);
  const auto figure = [&](const char* before, size_t index, int decimals) {
    const Figure& each = measurement.figures[index];
    number(before, each.grade == kMissing ? NAN : each.value, decimals);
    grades += kGradeLetters[each.grade];
  };
  figure(",\"v\":[", kResidentPeak, 0);
  figure(",", kTensorPeak, 0);
  for (size_t gpu = 0; figureOf(gpu, kSamples) < measurement.figures.size(); ++gpu) {
    for (const GpuFigure each : kSectionFigures) figure(",", figureOf(gpu, each), each == kEnergy ? 6 : 1);
  }
  text_.append("],\"q\":\"").append(grades).append("\"}\n");
}

void RunWriter::stillOpen(const Journal& journal) {
  if (journal.open == lastOpen_) return;
  lastOpen_ = journal.open;
  begin("open", journal.time);
  text_ += ",\"sections\":[";
  for (const OpenSection& open : journal.open) {
    number(&open == journal.open.data() ? "[" : ",[", open.path, 0);
    number(",", open.start - origin_, kTimeDecimals);
    text_ += ']';
  }
  text_ += "]}\n";
}

void RunWriter::take(const Journal& journal) {
  if (failed()) return;
  text_.clear();
  for (const Row& row : journal.rows) sample(row);
  for (const auto& [path, measurement] : journal.ended) section(path, measurement);
  if (journal.dropped > 0) {
    begin("dropped", journal.time);
    number(",\"sections\":", journal.dropped, 0);
    text_ += "}\n";
  }
  stillOpen(journal);
  file_->append(text_);
}

}  // namespace tensorglass
