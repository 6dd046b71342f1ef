// What is sampled (channels), and what is worked out from it for a span of time (figures).
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace tensorglass {

enum HostChannel { kOwnCpu, kChildCpu, kResident, kTensors, kHostChannels };

enum GpuChannel {
  kUtilization,
  kMemoryUsed,
  kProcessMemory,
  kOtherProcessMemory,
  kPoolUsed,
  kPoolReserved,
  kPower,
  kTemperature,
  kSmClock,
  kMemoryClock,
  kThrottle,
  kGpuChannels
};

constexpr size_t channelOf(size_t gpu, GpuChannel channel) { return kHostChannels + gpu * kGpuChannels + channel; }

// src/profiler/reading.ts mirrors the next three enums.
enum HostFigure { kCpuMean, kResidentPeak, kTensorPeak, kHostFigures };

enum GpuFigure {
  kSamples,
  kUtilizationMean,
  kUtilizationMin,
  kUtilizationMax,
  kMemoryUsedMean,
  kMemoryUsedPeak,
  kProcessMemoryPeak,
  kPoolUsedPeak,
  kPoolReservedPeak,
  kEnergy,
  kPowerMean,
  kPowerPeak,
  kTemperaturePeak,
  kSmClockMean,
  kMemoryClockMean,
  kThrottleReasons,
  kGpuFigures
};

// How far a figure can be trusted, best first.
enum Grade : uint8_t {
  kMeasured,
  kShort,      // the span is short beside the sensor's refresh period
  kHeld,       // no sample fell in the span, so this is the one before it
  kFromPower,  // energy integrated from power readings
  kPartial,    // the sensor answered for only a part of the span
  kMissing,
};

constexpr size_t figureOf(size_t gpu, GpuFigure figure) { return kHostFigures + gpu * kGpuFigures + figure; }

struct Figure {
  double value = NAN;
  Grade grade = kMissing;
};

struct Measurement {
  double start = 0;
  double seconds = 0;
  double ticks = 0;
  bool unsynchronized = false;  // an edge was to wait for the GPU and could not
  std::vector<Figure> figures;
};

// How the figures of two spans make the figure of both.
enum class Combine : uint8_t { kMean, kMin, kMax, kPeak, kSum, kBits };

constexpr Combine combineOf(size_t figure) {
  using C = Combine;
  constexpr C host[kHostFigures] = {C::kMean, C::kPeak, C::kPeak};
  constexpr C gpu[kGpuFigures] = {C::kSum,  C::kMean, C::kMin,  C::kMax,  C::kMean, C::kPeak, C::kPeak, C::kPeak,
                                  C::kPeak, C::kSum,  C::kMean, C::kPeak, C::kPeak, C::kMean, C::kMean, C::kBits};
  return figure < kHostFigures ? host[figure] : gpu[(figure - kHostFigures) % kGpuFigures];
}

}  // namespace tensorglass
