#include "sampler/held_records.h"

namespace tensorglass {
namespace {

constexpr size_t kMinPrunedSize = 64;

}  // namespace

double HeldRecords::Entry::end() const {
  const Row* row = std::get_if<Row>(&measured);
  return row ? row->start + row->seconds : std::get<EndedSection>(measured).measurement.end;
}

HeldRecords::Entry HeldRecords::take(SpanTracker& spans) {
  Entry entry = std::move(entries_.front());
  entries_.pop_front();
  if (Row* row = std::get_if<Row>(&entry.measured)) {
    spans.revise(*row);
  } else {
    auto& section = std::get<EndedSection>(entry.measured);
    spans.revise(section.measurement);
    if (section.path > kNoPath) countJoulesOnce(section, spans);
  }
  return entry;
}

void HeldRecords::countJoulesOnce(EndedSection& section, SpanTracker& spans) {
  Measurement& measurement = section.measurement;
  const auto read = [&](double time, CountedTime::Amounts& out) {
    out.assign(1, time);
    for (size_t gpu = 0; gpu < spans.gpuCount(); ++gpu) out.push_back(spans.card(gpu).joulesAt(time));
  };
  read(measurement.start, first_);
  read(measurement.end, last_);
  if (static_cast<size_t>(section.path) >= countedJoules_.size()) countedJoules_.resize(section.path + 1);
  CountedTime& counted = countedJoules_[section.path];
  counted.add(first_, last_, uncounted_);
  for (size_t index = 1; index < uncounted_.size() && !measurement.uncounted.empty(); ++index)
    measurement.uncounted[1 + index] = roundTo<kDurationDecimals>(std::max(uncounted_[index], 0.0));
  if (counted.size() >= kMinPrunedSize + 3 * (spans.openCount() + size())) counted.keepFor(spans.startsWith(starts()));
}

const Measurement* HeldRecords::find(double time, const SpanTracker& spans) {
  for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
    auto* section = std::get_if<EndedSection>(&entry->measured);
    if (!section || section->measurement.end > time) continue;
    if (section->measurement.end < time) break;
    spans.revise(section->measurement);
    return &section->measurement;
  }
  return nullptr;
}

std::vector<double> HeldRecords::starts() const {
  std::vector<double> starts;
  for (const Entry& entry : entries_) {
    if (const auto* section = std::get_if<EndedSection>(&entry.measured)) starts.push_back(section->measurement.start);
  }
  return starts;
}

}  // namespace tensorglass
