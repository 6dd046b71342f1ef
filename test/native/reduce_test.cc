#include "stats/reduce.h"

#include <doctest/doctest.h>

#include <random>
#include <vector>

using namespace tensorglass;

TEST_CASE("the AVX2 path agrees with the portable one, at any length and alignment" * doctest::skip(!hasAvx2())) {
  std::mt19937 random(2);
  const float specials[] = {0.0f, -0.0f, 0x1p-149f, NAN, INFINITY, -INFINITY};
  const auto same = [](double a, double b) { return a == doctest::Approx(b).epsilon(1e-13) || a == b || (a != a && b != b); };
  for (int round = 0; round < 400; ++round) {
    std::vector<float> values(1 + random() % (round % 2 ? 40 : 10000));
    for (float& value : values) value = static_cast<float>(static_cast<int>(random() % 4001) - 2000) / 64;
    for (int i = 0; i < round % 5; ++i) values[random() % values.size()] = specials[random() % (round % 3 ? 3 : 6)];
    Moments fast, portable;
    reduceFloats(values.data() + 1, values.size() - 1, fast);
    reducePortable(values.data() + 1, values.size() - 1, portable);
    for (const auto field : {&Moments::sum, &Moments::sumAbs, &Moments::sumSquares, &Moments::maxAbs, &Moments::zeros,
                             &Moments::nan, &Moments::inf}) {
      REQUIRE(same(fast.*field, portable.*field));
    }
  }
}
