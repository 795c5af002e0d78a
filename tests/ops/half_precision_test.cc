// Precision `half` on numbers that 16 bits hold exactly, where it must lose nothing.

#include "graph/arithmetic.h"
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
    return random.tensor(shape, DType::int32, -9, 9).cast(DType::float32);
  };
  for (int trial = 0; trial < 40; ++trial) {
    const int64_t taps = random.pick({1, 1, 2, 5}), groups = random.pick({1, 1, 2});
    const int64_t inputs = random.pick({3, 16, 21, 70}),
                  outputs = groups * random.pick({16, 24, 37, 130});
    const Tensor weights = whole({taps, taps, inputs, outputs}), bias = whole({outputs});
    const op::Conv conv{{{random.integer(1, 2), 1}, {1, 1}, op::Window::same}, groups};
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
