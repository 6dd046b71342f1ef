#include "v8/stack_sink.h"

#include "record/json_text.h"

namespace tensorglass {

StackSink::Tick StackSink::nextTick(double seconds, StackId stack) {
  return {cells_->tickedAt = monotonicSeconds(), place(), stack, seconds};
}

void StackSink::addTick(double seconds, StackId stack) { ticks_.push_back(nextTick(seconds, stack)); }

void StackSink::addOpenTick(double seconds) {
  const Tick tick = nextTick(seconds, kEmptyStack);
  // A native call may last for days.
  if (!open_.empty() && open_.back().place == tick.place) {
    open_.back().seconds += seconds;
  } else {
    open_.push_back(tick);
  }
}

void StackSink::settle(StackId stack) {
  for (const Tick& tick : open_) ticks_.push_back({tick.at, tick.place, stack, tick.seconds});
  open_.clear();
}

void StackSink::movePlace(int32_t from, int32_t to, double since) {
  for (auto* ticks : {&ticks_, &open_}) {
    for (Tick& tick : *ticks) {
      if (tick.place == from && tick.at >= since) tick.place = to;
    }
  }
}

int32_t StackSink::placeOf(size_t request) const {
  const auto place = placesOfRequests_.find(request);
  return place == placesOfRequests_.end() ? 0 : place->second;
}

void StackSink::cut(const CallTree& tree, double end, double seconds) {
  for (const Tick& tick : ticks_) sums_[tick.place][tick.stack] += tick.seconds;
  ticks_.clear();
  if (!file_ || (sums_.empty() && origins_.empty())) return;
  const std::string line = take(tree, end - file_->origin(), seconds);
  if (!file_->isSummarizing()) file_->append(line);
}

void StackSink::writePath(std::string& text, int32_t place) const {
  text += separatorIn(text);
  if (place > 0 && static_cast<size_t>(place) <= paths_.size()) {
    appendString(text, "{\"path\":", paths_[place - 1]);
  } else {
    text += "{\"path\":null";
  }
}

std::string StackSink::take(const CallTree& tree, double end, double seconds) {
  std::string text;
  beginRecord(text, "sampled", end);
  appendNumber(text, ",\"d\":", seconds, 6);
  std::vector<StackId> used;
  text += ",\"times\":[";
  for (const auto& [place, stacks] : sums_) {
    writePath(text, place);
    text += ",\"ms\":[";
    for (const auto& [stack, own] : stacks) {
      used.push_back(stack);
      appendNumber(text, separatorIn(text), stack);
      appendNumber(text, ",", 1000 * own, 1);
    }
    text += "]}";
  }
  text += "],\"origins\":[";
  for (const auto& [place, counts] : origins_) {
    writePath(text, place);
    text += ",\"samples\":[";
    for (const auto& [stacks, count] : counts) {
      used.insert(used.end(), {stacks.first, stacks.second});
      appendNumber(text, separatorIn(text), stacks.first);
      appendNumber(text, ",", stacks.second);
      appendNumber(text, ",", count);
    }
    text += "]}";
  }
  tree.writeDefinitions(text += "],", used, told_);
  sums_.clear();
  origins_.clear();
  return text + "}\n";
}

}  // namespace tensorglass
