// Precision `half`: exact on numbers that 16 bits hold, and close on others.
#include <cmath>

#include "graph/arithmetic.h"
#include "graph/ops/products.h"
#include "graph/ops/spatial.h"
#include "graph/recurrent.h"
#include "kernels/gemm/panel.h"
#include "support/naive_convolution.h"
#include "support/run_graph.h"
#include "support/tensors.h"

namespace forerun::testing {
namespace {

class HalfPrecision : public ::testing::Test {
  void SetUp() override {
    if (kernels::half_kernels() == nullptr) GTEST_SKIP() << "the CPU has no products of bfloat16";
  }
};

void expect_as_float32(const Tensor& x, const Build& build, double tolerance) {
  const Graph graph = build_graph({Type::of(x)}, build);
  const Tensor exact = LoadedGraph(graph, {}).run({x})[0];
  EXPECT_TRUE(is_close(LoadedGraph(graph, {.precision = Precision::half}).run({x})[0],
                       doubles(exact), tolerance));
}

TEST_F(HalfPrecision, MultipliesSmallWholeNumbersExactly) {
  Random random(1);
  const auto whole = [&](const Shape& shape) {
    // So few magnitudes keep a layer from Winograd's method.
    return random.tensor(shape, DType::int32, -7, 7).cast(DType::float32);
  };
  for (int trial = 0; trial < 40; ++trial) {
    const int64_t taps = random.pick({1, 2, 3, 5}), groups = random.pick({1, 1, 2});
    const int64_t inputs = random.pick({3, 16, 21, 70, 203}),
                  outputs = groups * random.pick({16, 24, 37, 130});
    const Tensor weights = whole({taps, taps, inputs, outputs}), bias = whole({outputs});
    const op::Conv conv{{{random.integer(1, 2), 1}, {1, random.pick({1, 4})}, op::Window::same},
                        groups};
    const Tensor x = whole({1, random.pick({1, 9, 30}), random.pick({1, 11}), inputs * groups});
    std::vector<double> expected =
        convolve({x.shape(), weights.shape(), groups, conv.window}, x, weights);
    for (int64_t i = 0; i < std::ssize(expected); ++i) {
      expected[i] = std::max(expected[i] + bias.values<float>()[i % outputs], 0.0);
    }
    const Graph graph = build_graph({Type::of(x)}, [&](const Values& in) -> Values {
      Builder& builder = in[0].builder();
      return {relu(apply(conv, {in[0], builder.constant(weights), builder.constant(bias)}))};
    });
    EXPECT_TRUE(
        is_close(LoadedGraph(graph, {.precision = Precision::half}).run({x})[0], expected, 0));
  }
}

// Also checks the step that ran, and that threads change no bit.
Tensor in_half(const std::vector<Tensor>& inputs, const Build& build, std::string_view step) {
  Types types;
  for (const Tensor& input : inputs) types.push_back(Type::of(input));
  const Graph graph = build_graph(types, build);
  Profile profile;
  const Tensor alone =
      LoadedGraph(graph, {.threads = 1, .precision = Precision::half}).run(inputs, &profile)[0];
  EXPECT_EQ(profile.at(0).op, step);
  EXPECT_TRUE(same_bits(
      alone, LoadedGraph(graph, {.threads = 5, .precision = Precision::half}).run(inputs)[0]));
  return alone;
}

TEST_F(HalfPrecision, WinogradIsAsCloseAsBfloat16AtAnyScale) {
  Random random(3);
  const op::Window square{{1, 1}, {1, 1}, op::Window::same}, line{{1}, {2}, op::Window::same};
  for (const ConvolutionProblem& p :
       {ConvolutionProblem{{1, 19, 22, 67}, {3, 3, 67, 90}, 1, square},
        ConvolutionProblem{{2, 6, 6, 160}, {3, 3, 160, 130}, 1, square},
        ConvolutionProblem{{1, 16, 16, 128}, {3, 3, 64, 128}, 2, square},
        ConvolutionProblem{{1, 150, 96}, {7, 96, 128}, 1, line}}) {
    for (const double scale : {1e-12, 1.0, 1e12}) {
      SCOPED_TRACE(to_string(p.weights));
      Tensor x = random.tensor(p.x, DType::float32, -0.2 * scale, scale);
      Tensor weights = random.tensor(p.weights);
      const int64_t outputs = p.weights.back();
      for (int64_t at = 0; at < weights.count(); at += outputs) weights.values<float>()[at] = 0;
      // A NaN stays in its windows, and a window of zeros gives zeros.
      x.values<float>()[x.count() / 2] = NAN;
      std::fill_n(x.values<float>().begin(), x.count() / 3, 0.0F);
      const std::vector<double> expected = convolve(p, x, weights);
      const Tensor got = in_half(
          {x},
          [&](const Values& in) -> Values {
            return {
                apply(op::Conv{p.window, p.groups}, {in[0], in[0].builder().constant(weights)})};
          },
          "Conv (Winograd)");
      EXPECT_TRUE(is_close(got, expected, 0x1p-9));
      for (int64_t at = 0; at < got.count(); ++at)
        ASSERT_TRUE(expected[at] != 0 || got.values<float>()[at] == 0) << at;
    }
  }
}

TEST_F(HalfPrecision, KeepsAttentionClose) {
  Random random(4);
  for (const auto& [queries, keys, depth, width] :
       {std::array<int64_t, 4>{50, 131, 24, 40}, {17, 1, 64, 64}, {100, 64, 6, 5}}) {
    const std::vector<Tensor> inputs{
        random.tensor({2, queries, 4, depth}), random.tensor({2, keys, 2, depth}),
        random.tensor({2, keys, 2, width}), random.tensor({2, 1, queries, keys})};
    const Build build = [](const Values& in) { return Values{apply(op::Attention{0.5F}, in)}; };
    const Tensor got = in_half(inputs, build, "Attention"), exact = run_graph(inputs, build)[0];
    EXPECT_TRUE(is_close(got, doubles(exact), 0x1p-7));
    EXPECT_FALSE(same_bits(got, exact));
  }
}

// The state is rounded to 8 bits in each step.
TEST_F(HalfPrecision, KeepsRecurrentLayersClose) {
  Random random(2);
  for (int trial = 0; trial < 6; ++trial) {
    const op::Recurrent op{.cell = {static_cast<RecurrentCell::Kind>(trial % 3)}};
    const int64_t units = trial < 3 ? 21 : 70, columns = op.cell.gates() * units;
    const Tensor weights = random.tensor({1, 4, columns}),
                 state = random.tensor({1, units, columns}, DType::float32, -0.1, 0.1);
    expect_as_float32(
        random.tensor({trial % 2 + 1, 5, 4}),
        [&](const Values& in) {
          return recurrent(
              op, {in[0], in[0].builder().constant(weights), in[0].builder().constant(state)});
        },
        1.0 / 128);
  }
}

}  // namespace
}  // namespace forerun::testing
