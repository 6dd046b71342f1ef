// Takes the readings of the host's sources, or of one GPU's, into the shared state.
#pragma once

#include <atomic>
#include <optional>

#include "base/clock.h"
#include "sampler/shared_state.h"

namespace tensorglass {

class ScopeReadings final : public Readings {
 public:
  ScopeReadings(SharedState& state, std::optional<size_t> gpu)
      : state_(state), gpu_(gpu), firstChannel_(gpu ? channelOf(*gpu, 0) : 0) {}

  void addPastSample(size_t channel, double time, double arrivedAt, double value, double lifeSeconds) override {
    update([&](SpanTracker& spans) { spans.addSample(firstChannel_ + channel, time, value, lifeSeconds); }, arrivedAt);
  }

  void addMean(size_t channel, double from, double to, double value, double lifeSeconds) override {
    update([&](SpanTracker& spans) { spans.addMean(firstChannel_ + channel, from, to, value, lifeSeconds); });
  }

  void addBuffered(size_t channel, const BufferedMeans& means, double lifeSeconds) override {
    update([&](SpanTracker& spans) {
      if (gpu_) spans.card(*gpu_).addBuffered(channel, means, lifeSeconds);
    });
  }

  void addLevel(size_t channel, double time, double value, double lifeSeconds) override {
    update([&](SpanTracker& spans) { spans.addLevel(firstChannel_ + channel, time, value, lifeSeconds); });
  }

  void addHostHighWater(double time, double bytes) override {
    update([&](SpanTracker& spans) { spans.addHostHighWater(time, bytes); });
  }

  void addEnergyCounter(const CounterReading& reading, double lifeSeconds) override {
    update([&](SpanTracker& spans) {
      if (gpu_) spans.card(*gpu_).addCounter(reading, lifeSeconds);
    });
  }

  void addGap(size_t channel, Fault fault) override {
    update([&](SpanTracker& spans) { spans.addGap(firstChannel_ + channel, monotonicSeconds(), fault); });
  }

  void explain(size_t channel, Fault fault) override {
    update([&](SpanTracker& spans) { spans.explain(firstChannel_ + channel, fault); });
  }

  void countSample() {
    update([&](SpanTracker& spans) {
      if (gpu_) spans.countSample(*gpu_);
    });
  }

  // Every channel of the GPU ends here.
  void lose(Fault fault) {
    update([&](SpanTracker& spans) {
      if (!gpu_) return;
      const double time = monotonicSeconds();
      for (size_t channel = 0; channel < kGpuChannels; ++channel) spans.addGap(firstChannel_ + channel, time, fault);
      state_.lost[*gpu_] = fault;
      close();
    });
  }

  // A read that is still under way then adds nothing. Call it with the state locked.
  void close() { closed_ = true; }
  bool isClosed() const { return closed_; }
  size_t firstChannel() const { return firstChannel_; }

 private:
  template <class Change>
  void update(const Change& change, double arrivedAt = INFINITY) {
    const auto lock = state_.lock(arrivedAt);
    if (!closed_) change(state_.spans);
    state_.publishFaultVersion();
  }

  SharedState& state_;
  const std::optional<size_t> gpu_;
  const size_t firstChannel_;
  std::atomic<bool> closed_{false};
};

}  // namespace tensorglass
