#include "stats/reduce.h"

#include <algorithm>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace tensorglass {

#ifdef __x86_64__
namespace {

constexpr size_t kLanes = 8;
// Small enough to be still in cache if it has to be read again for its NaN.
constexpr size_t kBlock = 4096;
constexpr size_t kPrefetchFloats = 512;

[[gnu::target("avx2,fma")]] double total(__m256d low, __m256d high) {
  const __m256d lanes = low + high;
  return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]);
}

// False, with `moments` untouched, if the block holds a value that is not finite.
[[gnu::target("avx2,fma")]] bool reduceFiniteBlock(const float* values, size_t count, Moments& moments) {
  const __m256d signBit = _mm256_set1_pd(-0.0), one = _mm256_set1_pd(1);
  __m256d sum[2] = {}, sumAbs[2] = {}, sumSquares[2] = {};
  __m256 lowest = _mm256_loadu_ps(values), highest = lowest;
  __m256i zeros = {};
  for (size_t i = 0; i < count; i += kLanes) {
    __builtin_prefetch(values + i + kPrefetchFloats);
    const __m256 floats = _mm256_loadu_ps(values + i);
    lowest = _mm256_min_ps(lowest, floats);
    highest = _mm256_max_ps(highest, floats);
    const __m256i sizes = _mm256_castps_si256(floats) & _mm256_set1_epi32(0x7fffffff);
    zeros = _mm256_sub_epi32(zeros, _mm256_cmpeq_epi32(sizes, _mm256_setzero_si256()));
    for (int half = 0; half < 2; ++half) {
      const __m256d wide = _mm256_cvtps_pd(_mm_loadu_ps(values + i + 4 * half));
      // A multiply-add, because the adders are busy with the conversions.
      sum[half] = _mm256_fmadd_pd(wide, one, sum[half]);
      sumAbs[half] += _mm256_andnot_pd(signBit, wide);
      sumSquares[half] = _mm256_fmadd_pd(wide, wide, sumSquares[half]);
    }
  }
  const double blockAbs = total(sumAbs[0], sumAbs[1]);
  if (!std::isfinite(blockAbs)) return false;
  moments.sumAbs += blockAbs;
  moments.sum += total(sum[0], sum[1]);
  moments.finiteSum += total(sum[0], sum[1]);
  moments.sumSquares += total(sumSquares[0], sumSquares[1]);
  int zeroCounts[kLanes];
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(zeroCounts), zeros);
  for (size_t lane = 0; lane < kLanes; ++lane) {
    moments.maxAbs = std::max<double>({moments.maxAbs, -lowest[lane], highest[lane]});
    moments.finiteMin = std::min<double>(moments.finiteMin, lowest[lane]);
    moments.finiteMax = std::max<double>(moments.finiteMax, highest[lane]);
    moments.zeros += zeroCounts[lane];
  }
  return true;
}

}  // namespace

bool hasAvx2() { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }

void reduceFloats(const float* values, size_t count, Moments& moments) {
  while (hasAvx2() && count >= kLanes) {
    const size_t block = std::min(kBlock, count / kLanes * kLanes);
    if (!reduceFiniteBlock(values, block, moments)) reducePortable(values, block, moments);
    values += block;
    count -= block;
  }
  reducePortable(values, count, moments);
}

#else

bool hasAvx2() { return false; }

void reduceFloats(const float* values, size_t count, Moments& moments) { reducePortable(values, count, moments); }

#endif

}  // namespace tensorglass
