// Products after a ReLU, which skip its zeros.
#include <algorithm>
#include <cmath>

#include "graph/arithmetic.h"
#include "graph/ops/spatial.h"
#include "support/naive_convolution.h"
#include "support/run_graph.h"
#include "support/tensors.h"

namespace forerun::testing {
namespace {

const op::Window same{{1, 1}, {1, 1}, op::Window::same}, halving{{2, 2}, {1, 1}, op::Window::same};

// A ReLU's result, whose share of zeros falls from nearly all in the first pixels to nearly none.
Tensor rectified(const Shape& shape, Random& random) {
  Tensor x = random.tensor(shape);
  auto* const values = static_cast<float*>(x.data());
  for (int64_t at = 0; at < x.count(); ++at) {
    const double progress = static_cast<double>(at) / static_cast<double>(x.count());
    values[at] = random.chance(progress * progress) ? std::abs(values[at]) : 0;
  }
  return x;
}

// The first has the ReLU in the graph, and the second does not know of it.
std::vector<Tensor> both_ways(const ConvolutionProblem& p, const Tensor& x, const Tensor& weights,
                              const Tensor& bias, const Tensor& residual) {
  std::vector<Tensor> results;
  for (const bool shows_relu : {true, false}) {
    results.push_back(run_graph({x, residual}, [&](const Values& in) {
      Builder& builder = in[0].builder();
      const Values operands = {shows_relu ? clamp(in[0], 0, INFINITY) : in[0],
                               builder.constant(weights), builder.constant(bias)};
      const Value y = p.transposed ? apply(op::ConvTranspose{p.window, p.groups}, operands)
                                   : apply(op::Conv{p.window, p.groups}, operands);
      return Values{clamp(y + -in[1], -2, 3)};
    })[0]);
  }
  return results;
}

TEST(ZeroSkipping, GivesTheSumsOfThePlainKernel) {
  Random random(1);
  for (const ConvolutionProblem& p : {
           ConvolutionProblem{{1, 23, 19, 64}, {1, 1, 64, 256}, 1, same},
           ConvolutionProblem{{2, 7, 7, 37}, {1, 1, 37, 203}, 1, same},
           ConvolutionProblem{{1, 5, 6, 1201}, {1, 1, 1201, 136}, 1, same},
           ConvolutionProblem{{1, 11, 13, 72}, {3, 3, 72, 144}, 1, halving},
           ConvolutionProblem{{1, 9, 8, 100}, {1, 1, 50, 280}, 2, same},
           ConvolutionProblem{{1, 6, 7, 48}, {4, 4, 48, 128}, 1, halving, true},
       }) {
    SCOPED_TRACE(to_string(p.weights));
    const Tensor x = rectified(p.x, random);
    // Weights of a few magnitudes are never taken in pairs, which round differently.
    Tensor weights = random.tensor(p.weights, DType::int32, -4, 4).cast(DType::float32);
    for (float& weight : weights.values<float>()) weight *= 0.23F;
    const Tensor bias = random.tensor({p.weights.back()});
    const Tensor residual = random.tensor(result_geometry(p).first);
    std::vector<double> expected = convolve(p, x, weights);
    const std::vector<double> biases = doubles(bias), residuals = doubles(residual);
    for (size_t i = 0; i < expected.size(); ++i)
      expected[i] = std::clamp(expected[i] + biases[i % biases.size()] - residuals[i], -2.0, 3.0);

    const std::vector<Tensor> got = both_ways(p, x, weights, bias, residual);
    EXPECT_TRUE(is_close(got[0], expected, 2e-5));
    EXPECT_TRUE(doubles(got[0]) == doubles(got[1]));
  }
}

TEST(ZeroSkipping, AZeroHasOneSign) {
  Random random(3);
  const ConvolutionProblem p{{1, 12, 8, 256}, {1, 1, 256, 192}, 1, same};
  const Tensor bias = from_doubles(DType::float32, {192}, std::vector(192, -0.0));
  const Tensor none = Tensor::zeros(DType::float32, {1, 12, 8, 192});
  for (const Tensor& got :
       both_ways(p, Tensor::zeros(DType::float32, p.x), random.tensor(p.weights), bias, none))
    EXPECT_TRUE(std::ranges::none_of(doubles(got), [](double y) { return std::signbit(y); }));
}

TEST(ZeroSkipping, KeepsTheNansOfTheInputAndOfZeroTimesInfinity) {
  Random random(2);
  constexpr int64_t inputs = 80, outputs = 192, pixel = 3, column = 70;
  const ConvolutionProblem p{{1, 8, 8, inputs}, {1, 1, inputs, outputs}, 1, same};
  for (const bool in_weights : {false, true}) {
    Tensor x = rectified(p.x, random), weights = random.tensor(p.weights);
    auto* const values = static_cast<float*>(x.data());
    for (int64_t at = 0; at < x.count(); at += inputs) values[at] = 0;
    if (in_weights) {
      static_cast<float*>(weights.data())[column] = INFINITY;
    } else {
      values[pixel * inputs + 66] = NAN;
    }
    const std::vector<double> got = doubles(
        both_ways(p, x, weights, random.tensor({outputs}), random.tensor({1, 8, 8, outputs}))[0]);
    for (int64_t at = 0; at < std::ssize(got); ++at) {
      ASSERT_EQ(std::isnan(got[at]), in_weights ? at % outputs == column : at / outputs == pixel)
          << at;
    }
  }
}

}  // namespace
}  // namespace forerun::testing
