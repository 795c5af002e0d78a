// Fast methods must not change an answer in kind: zeros stay zeros, and a NaN, an infinity or a
// huge value reaches only the outputs whose windows hold it.

#include <algorithm>
#include <cmath>

#include "backends/cpu/passes/exact_convolutions.h"
#include "core/threads/workers.h"
#include "graph/arithmetic.h"
#include "graph/ops/spatial.h"
#include "support/naive_convolution.h"
#include "support/run_graph.h"
#include "support/tensors.h"

namespace forerun::testing {
namespace {

op::Window same(const Ints& dilations) {
  return {Ints(dilations.size(), 1), dilations, op::Window::same};
}

bool is_on_cpu() { return test_options().device == "cpu"; }

Tensor convolved(const ConvolutionProblem& p, const Tensor& x, const Tensor& weights,
                 const Function& after = {}) {
  return run_graph({x}, [&](const Values& in) -> Values {
    return {map(after,
                apply(op::Conv{p.window, p.groups}, {in[0], in[0].builder().constant(weights)}))};
  })[0];
}

// One for each of Winograd's methods, one of groups, and two whose outputs are so few that pixels
// are merged.
const ConvolutionProblem problems[] = {{{1, 18, 17, 20}, {3, 3, 20, 40}, 1, same({1, 1})},
                                       {{1, 7, 7, 64}, {3, 3, 64, 64}, 1, same({1, 1})},
                                       {{1, 17, 16, 24}, {3, 3, 24, 32}, 1, same({2, 2})},
                                       {{2, 90, 64}, {3, 64, 64}, 1, same({1})},
                                       {{1, 100, 32}, {11, 32, 48}, 1, same({2})},
                                       {{1, 12, 12, 24}, {5, 5, 24, 32}, 1, same({1, 1})},
                                       {{1, 16, 17, 120}, {3, 3, 24, 160}, 5, same({1, 1})},
                                       {{1, 12, 33, 16}, {5, 5, 16, 1}, 1, same({1, 1})},
                                       {{1, 30, 3, 1}, {3, 3, 1, 8}, 1, same({1, 1})}};

TEST(Exactness, AWindowOfZerosGivesZeroOnLargerLayers) {
  Random random(1);
  for (const ConvolutionProblem& p : problems) {
    Tensor x = random.tensor(p.x);
    std::fill_n(x.values<float>().begin(), x.count() / p.x[0] * 4 / 7, 0.0F);
    const Tensor weights = random.tensor(p.weights), got = convolved(p, x, weights);
    const std::vector<double> expected = convolve(p, x, weights), results = doubles(got);
    EXPECT_TRUE(is_close(got, expected, 2e-5)) << to_string(p.weights);
    int zeros = 0, kept = 0;
    for (size_t at = 0; at < expected.size(); ++at) {
      zeros += expected[at] == 0 ? 1 : 0;
      kept += expected[at] == 0 && results[at] == 0 ? 1 : 0;
    }
    EXPECT_GT(zeros, 0);
    EXPECT_EQ(kept, zeros) << to_string(p.weights);
  }
}

TEST(Exactness, AnOutlierStaysInItsWindowsOnLargerLayers) {
  Random random(2);
  for (const ConvolutionProblem& p : problems) {
    Tensor x = random.tensor(p.x);
    const Tensor weights = random.tensor(p.weights);
    const std::vector<double> clean = convolve(p, x, weights);
    const int64_t place = x.count() * 3 / 7;
    for (const float outlier : {NAN, INFINITY, -3.4e38F, 1e20F, -9999.0F}) {
      x.values<float>()[place] = outlier;
      const Tensor got = convolved(p, x, weights);
      const std::vector<double> expected = convolve(p, x, weights), results = doubles(got);
      EXPECT_TRUE(is_close(got, expected, 2e-5)) << to_string(p.weights) << outlier;
      double error = 0;
      for (size_t at = 0; at < clean.size(); ++at) {
        if (expected[at] == clean[at]) error = std::max(error, std::abs(results[at] - clean[at]));
      }
      EXPECT_LT(error, 1e-3) << to_string(p.weights) << outlier;
    }
  }
}

TEST(Exactness, ALoudGroupHidesNoOutlierOfAnotherOnLargerLayers) {
  Random random(6);
  const ConvolutionProblem p{{1, 16, 16, 64}, {3, 3, 32, 64}, 2, same({1, 1})};
  Tensor x = random.tensor(p.x);
  const Tensor weights = random.tensor(p.weights);
  for (int64_t at = 0; at < x.count(); ++at) x.values<float>()[at] *= at % 64 < 32 ? 1 : 1e5F;
  const std::vector<double> clean = convolve(p, x, weights);
  x.values<float>()[(5 * 16 + 6) * 64] = 1e6;
  const std::vector<double> expected = convolve(p, x, weights),
                            got = doubles(convolved(p, x, weights));
  double error = 0;
  for (size_t at = 0; at < clean.size(); ++at) {
    if (at % 64 < 32 && expected[at] == clean[at])
      error = std::max(error, std::abs(got[at] - clean[at]));
  }
  EXPECT_LT(error, 1e-3);
}

TEST(Exactness, WinogradServesOrdinaryLayers) {
  if (!is_on_cpu()) GTEST_SKIP() << "only the CPU has the method";
  Random random(3);
  for (const ConvolutionProblem& p : std::span(problems).first(7)) {
    const Tensor x = random.tensor(p.x), weights = random.tensor(p.weights);
    Profile profile;
    LoadedGraph(build_graph({Type::of(x)}, [&](const Values& in) -> Values {
      return {apply(op::Conv{p.window, p.groups}, {in[0], in[0].builder().constant(weights)})};
    })).run({x}, &profile);
    EXPECT_EQ(profile.at(0).op, "Conv (Winograd)") << to_string(p.weights);
  }
}

TEST(Exactness, ADesignedFilterCountsExactly) {
  Random random(4);
  const ConvolutionProblem& p = problems[0];
  const Tensor x = random.tensor(p.x, DType::int32, 0, 255).cast(DType::float32);
  for (const auto& [low, high] : {std::pair(-2, 2), std::pair(0, 20)}) {
    const Tensor weights = random.tensor(p.weights, DType::int32, low, high).cast(DType::float32);
    EXPECT_TRUE(is_close(convolved(p, x, weights), convolve(p, x, weights), 0));
  }
}

TEST(Exactness, AResultThatIsRoundedDownIsExact) {
  Random random(5);
  const ConvolutionProblem& p = problems[0];
  const Tensor x = random.tensor(p.x, DType::int32, 0, 9).cast(DType::float32);
  const Tensor weights = random.tensor(p.weights, DType::int32, -99, 99).cast(DType::float32);
  EXPECT_TRUE(is_close(convolved(p, x, weights, {Function::floor}), convolve(p, x, weights), 0));
}

TEST(Exactness, WhatDecidesADurationIsKeptFromHalfPrecision) {
  const Graph graph =
      build_graph({{DType::float32, Shape{2}}, {DType::float32, Shape{2}}}, [](const Values& in) {
        return Values{map(Function::ceil, map(Function::exp, in[0] + 1)) * in[1]};
      });
  const std::vector<bool> counted = cpu::find_counted_values(graph);
  EXPECT_TRUE(counted[graph.inputs[0]]);
  EXPECT_FALSE(counted[graph.inputs[1]]);
}

TEST(Exactness, ADenormalEpsilonCounts) {
  const Tensor mask = from_doubles(DType::float32, {1, 2}, {0, 1});
  const Tensor tiny = from_doubles(DType::float32, {2}, {0x1p-140, 1});
  const Tensor unit = from_doubles(DType::float32, {2, 2}, {1, 0, 0, 1});
  const std::vector<double> expected{-149 * std::log(2.0), 0};
  const auto logarithm = [](const Tensor& x, const std::function<Value(Value)>& inner) {
    const LoadedGraph graph(build_graph({Type::of(x)}, [&](const Values& in) -> Values {
      return {map(Function::log, inner(in[0]))};
    }));
    const FlushDenormals as_in_a_model;
    return graph.run({x})[0];
  };
  EXPECT_TRUE(is_close(logarithm(mask, [](Value x) { return x + 0x1p-149; }), expected));
  EXPECT_TRUE(is_close(logarithm(mask, [](Value x) { return clamp(x, 0x1p-149F, 2); }), expected));
  const auto biased = [&](Value x) { return matmul(x, x.builder().constant(unit)) + 0x1p-149; };
  EXPECT_TRUE(is_close(logarithm(mask, biased), expected));
  EXPECT_TRUE(is_close(logarithm(tiny, [](Value x) { return x; }), {-140 * std::log(2.0), 0}));
}

TEST(Exactness, AQuantisedSumMayPassTheRangeOfInt32) {
  constexpr int64_t depth = 70'000;
  const Tensor x = from_doubles(DType::uint8, {1, depth}, std::vector<double>(depth, 255));
  const Tensor weights = from_doubles(DType::int8, {depth, 1}, std::vector<double>(depth, -127));
  const Tensor got = run_graph({x}, [&](const Values& in) -> Values {
    Builder& builder = in[0].builder();
    const auto real = [&](Value q) {
      return apply(op::Dequantize{},
                   {q, builder.scalar(DType::float32, 1), builder.scalar(q.dtype(), 0)});
    };
    return {matmul(real(in[0]), real(builder.constant(weights)))};
  })[0];
  EXPECT_TRUE(is_close(got, {-127.0 * 255 * depth}, 1e-4));
}

}  // namespace
}  // namespace forerun::testing
