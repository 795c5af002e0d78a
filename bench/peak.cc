// Prints the most float32 GFLOP/s that one core of this machine reaches.
#include <algorithm>
#include <chrono>
#include <cstdio>

namespace {

#if defined(__AVX512F__)
constexpr int lanes = 16;
#elif defined(__AVX__)
constexpr int lanes = 8;
#else
constexpr int lanes = 4;
#endif
using Vector [[gnu::vector_size(lanes * sizeof(float))]] = float;

// Independent sums, enough to hide the latency of a multiply-add.
constexpr int chains = 12;
constexpr int steps = 1'000'000;

volatile float opaque = 0.5F;

double measure_gflops() {
  const Vector factor = Vector{} + opaque;
  Vector sums[chains];
  for (Vector& sum : sums) sum = Vector{} + opaque;

  const auto start = std::chrono::steady_clock::now();
  for (int step = 0; step < steps; ++step) {
#pragma GCC unroll chains
    for (Vector& sum : sums) sum = sum * factor + factor;
  }
  for (const Vector& sum : sums) opaque = sum[0] / 2;
  const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
  return 2.0 * steps * chains * lanes / time.count();
}

}  // namespace

int main() {
  double best = 0;
  for (int trial = 0; trial < 30; ++trial) best = std::max(best, measure_gflops());
  std::printf("%.1f\n", best);
}
