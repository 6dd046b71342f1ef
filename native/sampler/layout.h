// Where each channel and figure of the catalogue stands: the host's first, then each GPU's.
#pragma once

#include <cmath>
#include <vector>

#include "base/catalogue.h"

namespace tensorglass {

constexpr size_t channelOf(size_t gpu, size_t channel) { return kHostChannels + gpu * kGpuChannels + channel; }
constexpr size_t figureOf(size_t gpu, size_t figure) { return kHostFigures + gpu * kGpuFigures + figure; }

constexpr const ChannelSpec& channelSpecAt(size_t position) {
  return position < kHostChannels ? kHostChannelSpecs[position]
                                  : kGpuChannelSpecs[(position - kHostChannels) % kGpuChannels];
}

constexpr int kDurationDecimals = 9;

// A measurement has the decimals of a run file from the start, so that its stored values read back as the same doubles.
template <int Decimals>
double roundTo(double value) {
  double scale = 1;
  for (int i = 0; i < Decimals; ++i) scale *= 10;
  constexpr double kWhole = 0x1.8p52;  // adding it rounds, faster than a call to the C library
  const double scaled = value * scale;
  return std::abs(scaled) < 0x1p51 ? ((scaled + kWhole) - kWhole) / scale : value;
}

struct Figure {
  double value = NAN;
  Grade grade = kMissing;
};

// The figures of a span of time.
struct Measurement {
  double start = 0, end = 0;
  double seconds = 0;
  Unwaited unwaited = Unwaited::kNo;
  std::vector<Figure> figures;
  // Empty unless earlier repeats of its path overlap it. Then what they have not counted: seconds, mean CPU percent,
  // and the joules of each GPU.
  std::vector<double> uncounted;
};

}  // namespace tensorglass
