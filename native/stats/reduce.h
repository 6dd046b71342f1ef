// Statistics of an array in one pass, summed in float64.
#pragma once

#include <cmath>
#include <cstddef>

namespace tensorglass {

// A NaN makes the three sums NaN. `maxAbs` skips it, so check `nan` first.
struct Moments {
  double sum = 0, sumAbs = 0, sumSquares = 0, maxAbs = 0;
  double zeros = 0, nan = 0, inf = 0;
  double finiteSum = 0, finiteMin = INFINITY, finiteMax = -INFINITY;
};

template <class Number>
void reducePortable(const Number* values, size_t count, Moments& moments) {
  Moments total = moments;
  for (size_t i = 0; i < count; ++i) {
    const auto value = static_cast<double>(values[i]);
    const double size = std::abs(value);
    total.sum += value;
    total.sumAbs += size;
    total.sumSquares += value * value;
    total.maxAbs = size > total.maxAbs ? size : total.maxAbs;
    total.zeros += value == 0;
    total.nan += std::isnan(value);
    total.inf += std::isinf(value);
    if (!std::isfinite(value)) continue;
    total.finiteSum += value;
    total.finiteMin = value < total.finiteMin ? value : total.finiteMin;
    total.finiteMax = value > total.finiteMax ? value : total.finiteMax;
  }
  moments = total;
}

bool hasAvx2();

// With AVX2 where the processor has it.
void reduceFloats(const float* values, size_t count, Moments& moments);

}  // namespace tensorglass
