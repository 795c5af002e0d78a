// Products that are large enough to take their terms in pairs, on a processor that gains by it.
#include <algorithm>
#include <cmath>

#include "graph/arithmetic.h"
#include "graph/ops/spatial.h"
#include "support/naive_convolution.h"
#include "support/run_graph.h"
#include "support/tensors.h"

namespace forerun::testing {
namespace {

constexpr int64_t rows = 150, depth = 431, columns = 203;
const ConvolutionProblem dense{
    {1, rows, depth}, {1, depth, columns}, 1, {{1}, {1}, op::Window::same}};

std::vector<double> product(const Tensor& x, const Tensor& weights) {
  return doubles(run_graph({x}, [&](const Values& in) {
    return Values{matmul(in[0], in[0].builder().constant(weights.view({depth, columns})))};
  })[0]);
}

Tensor magnitudes(const Tensor& x) {
  std::vector<double> numbers = doubles(x);
  for (double& number : numbers) number = std::abs(number);
  return from_doubles(DType::float32, x.shape(), numbers);
}

// Each result must be as near as its own terms allow, whatever the other rows and columns hold.
void expect_accurate(const Tensor& x, const Tensor& weights) {
  const std::vector<double> got = product(x, weights), expected = convolve(dense, x, weights);
  const std::vector<double> sizes = convolve(dense, magnitudes(x), magnitudes(weights));
  for (size_t at = 0; at < got.size(); ++at) {
    if (std::isfinite(expected[at])) {
      ASSERT_NEAR(got[at], expected[at], 2e-6 * sizes[at]) << "row " << at / columns;
    } else {
      ASSERT_TRUE(got[at] == expected[at] || (std::isnan(got[at]) && std::isnan(expected[at])))
          << at;
    }
  }
}

TEST(PairedProducts, RowsOfAnySizeAndKindAreAccurate) {
  Random random(1);
  for (const DType stored : {DType::float32, DType::bfloat16}) {
    Tensor x = random.tensor(dense.x),
           weights = random.tensor(dense.weights).cast(stored).cast(DType::float32);
    const auto row = [&](int64_t index) { return x.values<float>().subspan(index * depth, depth); };
    for (int index = 0; index < 30; ++index) {
      for (float& value : row(index)) value *= std::pow(10.0F, static_cast<float>(2 * index - 30));
    }
    for (const int64_t zeros : {30, 31}) std::ranges::fill(row(zeros), 0.0F);
    row(31)[3] = 1;
    for (float& value : row(32)) value = std::abs(value) + 5;
    // Outliers, whose weights are small as in a trained transformer: lone, and as a pair.
    std::fill_n(weights.values<float>().begin() + 5 * columns, columns, 0x1p-14F);
    for (const int64_t partner : {13, 21})  // With vectors of 8 and of 16.
      std::fill_n(weights.values<float>().begin() + partner * columns, columns, 0x1p-14F);
    row(33)[5] = row(34)[5] = row(34)[13] = row(34)[21] = 1e4;
    for (int index = 0; index < 12; ++index)
      row(40 + index)[std::array{2, 20, 298}[index % 3]] =
          std::array{NAN, INFINITY, -INFINITY, 3e37F}[index / 3];
    expect_accurate(x, weights);
  }
}

TEST(PairedProducts, ColumnsOfAnySizeAreAccurate) {
  Random random(2);
  Tensor weights = random.tensor(dense.weights);
  const std::pair<int64_t, float> scaled[] = {{3, 0}, {20, 1e-5}, {40, 1e4}, {70, 0.3}, {71, 3}};
  for (const auto& [column, scale] : scaled) {
    for (int64_t k = 0; k < depth; ++k) weights.values<float>()[k * columns + column] *= scale;
  }
  weights.values<float>()[2 * columns + 100] = INFINITY;
  weights.values<float>()[20 * columns + 120] = -INFINITY;
  weights.values<float>()[2 * columns + 140] = NAN;
  expect_accurate(random.tensor(dense.x), weights);
}

TEST(PairedProducts, WholeNumbersAreExact) {
  Random random(3);
  const Tensor x = random.tensor(dense.x, DType::int32, -99, 99).cast(DType::float32);
  for (const double most : {99, 999}) {  // The first fits 16 bits.
    const Tensor weights =
        random.tensor(dense.weights, DType::int32, -most, most).cast(DType::float32);
    EXPECT_TRUE(product(x, weights) == convolve(dense, x, weights));
  }
}

// Few rows take the plain tiles, on weights that were balanced for many.
TEST(PairedProducts, OneLayerServesAnyNumberOfRows) {
  Random random(5);
  Tensor weights = random.tensor(dense.weights);
  for (int64_t at = 0; at < weights.count(); ++at)
    weights.values<float>()[at] *= std::pow(1.3F, static_cast<float>(at % columns % 9));
  const Tensor bias = random.tensor({columns});
  for (const bool follows_relu : {false, true}) {
    const LoadedGraph layer(
        build_graph({{DType::float32, Shape{1, Shape::free, depth}}}, [&](const Values& in) {
          Builder& builder = in[0].builder();
          return Values{matmul(follows_relu ? relu(in[0]) : in[0],
                               builder.constant(weights.view({depth, columns}))) +
                        builder.constant(bias)};
        }));
    for (const int64_t count : {1, 5, 67, 230}) {
      for (const double zeros : {0.1, 0.8}) {
        Tensor x = random.tensor({1, count, depth}, DType::float32, 0, 1);
        for (float& value : x.values<float>()) value = random.chance(zeros) ? 0 : value;
        std::vector<double> expected =
            convolve({x.shape(), dense.weights, 1, dense.window}, x, weights);
        for (size_t at = 0; at < expected.size(); ++at)
          expected[at] += bias.values<float>()[at % columns];
        EXPECT_TRUE(is_close(layer.run({x})[0], expected, 2e-6)) << count << " rows";
      }
    }
  }
}

// Short rows of a window are joined, and then scaled where they lie.
TEST(PairedProducts, JoinedRowsOfAnyLengthAreAccurate) {
  Random random(6);
  for (const int64_t channels : {41, 47, 56, 63, 64, 95, 96}) {
    const ConvolutionProblem p{{1, 18, 20 + 2 * (channels % 4), channels},
                               {2, 2, channels, 256},
                               1,
                               {{2, 2}, {1, 1}, op::Window::same}};
    const Tensor x = random.tensor(p.x), weights = random.tensor(p.weights);
    const Tensor got = run_graph({x}, [&](const Values& in) -> Values {
      return {apply(op::Conv{p.window}, {in[0], in[0].builder().constant(weights)})};
    })[0];
    EXPECT_TRUE(is_close(got, convolve(p, x, weights), 2e-6)) << channels << " channels";
  }
}

TEST(PairedProducts, ConvolutionsTakeTheirEpilogues) {
  Random random(4);
  const ConvolutionProblem p{
      {2, 21, 19, 56}, {3, 3, 56, 200}, 1, {{2, 2}, {1, 1}, op::Window::same}};
  const Tensor x = random.tensor(p.x), weights = random.tensor(p.weights),
               bias = random.tensor({200});
  const Tensor residual = random.tensor(result_geometry(p).first);
  const std::vector<double> sums = convolve(p, x, weights), biases = doubles(bias),
                            residuals = doubles(residual);
  for (const bool clamps : {false, true}) {
    std::vector<double> expected = sums;
    for (size_t at = 0; at < expected.size(); ++at) {
      const double y = sums[at] + biases[at % 200] - residuals[at];
      expected[at] = clamps ? std::clamp(y, -1.0, 6.0) : y / (1 + std::exp(-y));
    }
    const Tensor got = run_graph({x, residual}, [&](const Values& in) -> Values {
      Builder& builder = in[0].builder();
      const Value y =
          apply(op::Conv{p.window}, {in[0], builder.constant(weights), builder.constant(bias)}) +
          -in[1];
      return {clamps ? clamp(y, -1, 6) : map(Function::swish, y)};
    })[0];
    EXPECT_TRUE(is_close(got, expected, 2e-5));
  }
}

}  // namespace
}  // namespace forerun::testing
