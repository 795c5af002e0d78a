// The accuracy of the float32 functions, element by element, from denormals to infinities.
#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>

#include "kernels/elementwise/activation.h"
#include "kernels/elementwise/block.h"
#include "support/naive.h"
#include "support/tensors.h"

namespace forerun::testing {
namespace {

using F = Function;

const std::vector<float> special = {0,       -0.0F,    1,       -1,       0.5F,      -2,
                                    3,       2.5F,     88.7F,   -87.5F,   -103,      1e-40F,
                                    FLT_MAX, -FLT_MAX, FLT_MIN, INFINITY, -INFINITY, NAN};

// Floats of every exponent, and many more where the functions bend.
std::vector<float> sample(Random& random) {
  std::vector<float> values = special;
  for (int i = 0; i < 4000; ++i) {
    values.push_back(std::bit_cast<float>(static_cast<uint32_t>(random.integer(0, UINT32_MAX))));
    for (const double reach : {1, 10, 100}) {
      values.push_back(static_cast<float>(random.uniform(-reach, reach)));
    }
  }
  return values;
}

// In units of the last place of `expected`, or of `scale` if that is larger.
double error_in_ulp(float got, double expected, double scale) {
  if (got == static_cast<float>(expected) || (std::isnan(got) && std::isnan(expected))) return 0;
  if (!std::isfinite(got) || !std::isfinite(expected)) return HUGE_VAL;
  const double size = std::max({std::fabs(expected), scale, double{FLT_MIN}});
  return std::fabs(got - expected) / std::ldexp(FLT_EPSILON, std::ilogb(size));
}

// The size below which a function's error is absolute.
double error_scale(F::Kind kind, float x) {
  if (kind == F::gelu || kind == F::gelu_tanh || kind == F::hard_swish) return std::fabs(x);
  if (kind == F::hard_sigmoid) return 1;
  if (kind == F::sin || kind == F::cos || kind == F::tan) return 1e-6 * std::fabs(x);
  return kind == F::sigmoid || kind == F::swish || kind == F::softplus ? 1e-29 : 0;
}

TEST(VectorMath, FunctionsAreWithinAFewUlp) {
  Random random(1);
  const std::vector<float> x = sample(random);
  for (int kind = 0; kind < F::add; ++kind) {
    const Function function{static_cast<F::Kind>(kind), 0.2F, 0.5F};
    std::vector<float> y = x;
    kernels::activate(function, y.data(), 1, std::ssize(y), 0);
    double worst = 0;
    float where = 0;
    for (size_t i = 0; i < x.size(); ++i) {
      const double expected = naive(function, DType::float32, {x[i]});
      const double error = error_in_ulp(y[i], expected, error_scale(function.kind, x[i]));
      if (error > worst) worst = error, where = x[i];
    }
    EXPECT_LE(worst, kind == F::erf || kind == F::tan ? 8 : 4)
        << to_string(function.kind) << " at " << where;
  }
}

TEST(VectorMath, PowersAreWithinAFewUlp) {
  Random random(2);
  std::vector<float> bases = sample(random);
  std::vector<float> exponents(bases.size());
  for (float& exponent : exponents) {
    exponent = static_cast<float>(random.uniform(-8, 8));
    if (random.chance()) exponent = std::round(exponent);
  }
  for (const float base : special) {
    bases.insert(bases.end(), special.size(), base);
    exponents.insert(exponents.end(), special.begin(), special.end());
  }
  std::vector<float> results(bases.size());
  const auto bytes = [](std::vector<float>& x) { return reinterpret_cast<std::byte*>(x.data()); };
  kernels::vector_kernel(F::power, DType::float32)(
      {{{{bytes(bases)}, {bytes(exponents)}}}, bytes(results), 0, 1, std::ssize(results)});
  for (size_t i = 0; i < results.size(); ++i) {
    ASSERT_LE(error_in_ulp(results[i], std::pow(double{bases[i]}, exponents[i]), 0), 8)
        << bases[i] << " ^ " << exponents[i];
  }
}

TEST(VectorMath, GeluKeepsItsTail) {
  for (int step = 1; step <= 50; ++step) {
    const double x = -0.1 * step;
    auto y = static_cast<float>(x);
    kernels::activate({F::gelu}, &y, 1, 1, 1);
    EXPECT_NEAR(y / (x * std::erfc(-x / std::sqrt(2)) / 2), 1, 1e-3) << x;
  }
}

TEST(VectorMath, SaturatingFunctionsReachTheirLimitsExactly) {
  for (const F::Kind kind : {F::tanh, F::erf, F::sigmoid}) {
    std::vector<float> y = {20, 1e30F, INFINITY, -200, -1e30F, -INFINITY};
    kernels::activate({kind}, y.data(), 1, std::ssize(y), 0);
    const float low = kind == F::sigmoid ? 0 : -1;
    EXPECT_EQ(y, std::vector<float>({1, 1, 1, low, low, low})) << to_string(kind);
  }
}

TEST(Activate, TouchesOnlyItsBlock) {
  Random random(3);
  for (const int64_t columns : {1, 7, 16, 37, 40}) {
    Tensor block = random.tensor({5, 40});
    const std::vector<double> expected = tabulate(block.shape(), [&](const Shape& index) {
      const double x = element(block, index);
      return index[0] < 4 && index[1] < columns ? std::tanh(x) : x;
    });
    kernels::activate({F::tanh}, block.values<float>().data(), 4, columns, 40);
    EXPECT_TRUE(is_close(block, expected, 1e-6));
  }
}

}  // namespace
}  // namespace forerun::testing
