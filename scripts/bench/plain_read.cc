// The floor under any reduction: reads 25 million floats, and prints the milliseconds that took.
#include <chrono>
#include <cstdio>
#include <vector>

int main() {
  const std::vector<unsigned> values(25'000'000, 1);
  double ms = 0;
  for (int pass = 0; pass < 3; ++pass) {
    const auto start = std::chrono::steady_clock::now();
    asm volatile("" : : "r"(values.data()) : "memory");
    unsigned sum = 0;
    for (const unsigned value : values) sum += value;
    asm volatile("" : : "r"(sum));
    ms = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }
  printf("%f\n", ms);
}
