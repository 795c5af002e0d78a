// Quantised tensors, weights and layers, with the real numbers that they stand for.
#pragma once

#include <algorithm>
#include <cmath>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/products.h"
#include "support/naive.h"
#include "support/naive_convolution.h"
#include "support/run_graph.h"
#include "support/tensors.h"

namespace forerun::testing {

using Numbers = std::vector<double>;

struct Grid {
  DType dtype;
  float scale;
  double zero;

  static Grid any(Random& random, double scale) {
    const DType dtype = random.pick({DType::int8, DType::uint8});
    const int64_t level = random.pick<int64_t>({0, 128, 255, random.integer(60, 200)});
    return {dtype, static_cast<float>(scale), static_cast<double>(level) + Grid{dtype}.lowest()};
  }
  // One that cuts off the largest of `numbers`.
  static Grid around(Random& random, const Numbers& numbers) {
    double largest = 1e-3;
    for (const double number : numbers) largest = std::max(largest, std::abs(number));
    return any(random, largest / 160);
  }

  double lowest() const { return dtype == DType::int8 ? -128 : 0; }
  double steps(double x) const { return std::clamp(x / scale + zero, lowest(), lowest() + 255); }
  Tensor bytes(Random& random, const Shape& shape) const {
    return random.tensor(shape, dtype, lowest(), lowest() + 255);
  }
  Tensor real(const Tensor& q) const {
    Numbers numbers = doubles(q);
    for (double& number : numbers) number = (number - zero) * scale;
    return from_doubles(DType::float64, q.shape(), numbers);
  }
  Value apply_op(const Op& op, Value x) const {
    return apply(op,
                 {x, x.builder().scalar(DType::float32, scale), x.builder().scalar(dtype, zero)});
  }
  Value quantize(Value x) const { return apply_op(op::Quantize{}, x); }
  Value dequantize(Value q) const { return apply_op(op::Dequantize{}, q); }
};

// Weights with a scale for each output, and with or without zero points.
struct Weights {
  Tensor q, scales, zeros, real;

  Weights(Random& random, const Shape& shape, bool symmetric) {
    const Grid grid = Grid::any(random, 1);
    const double middle = grid.lowest() + 128, spread = symmetric ? 0 : 127;
    q = grid.bytes(random, shape);
    if (random.chance()) {  // As trained weights are: most are small, and a few reach the ends.
      Numbers shrunk = doubles(q);
      for (double& number : shrunk)
        number = random.chance(0.03) ? number : middle + std::trunc((number - middle) / 3);
      q = from_doubles(grid.dtype, shape, shrunk);
    }
    scales = random.tensor({shape.back()}, DType::float32, 0.01, 0.02);
    zeros = random.tensor({shape.back()}, grid.dtype, middle - spread, middle + spread);
    Numbers numbers = doubles(q);
    const Numbers scale = doubles(scales), zero = doubles(zeros);
    for (size_t i = 0; i < numbers.size(); ++i) {
      numbers[i] = (numbers[i] - zero[i % zero.size()]) * scale[i % scale.size()];
    }
    real = from_doubles(DType::float64, shape, numbers);
  }
  Value in(Builder& builder, bool dynamic_range = false) const {
    return apply(op::Dequantize{dynamic_range},
                 {builder.constant(q), builder.constant(scales), builder.constant(zeros)});
  }
};

// Runs a graph. On the CPU, `steps` are what it must come down to on two threads.
inline Tensor run_as(const std::string& steps, const std::vector<Tensor>& inputs,
                     const std::function<Value(const Values&)>& formula) {
  const Build build = [&](const Values& in) { return Values{formula(in)}; };
  if (test_options().device == "cpu") {
    Types types;
    for (const Tensor& input : inputs) types.push_back(Type::of(input));
    Profile profile;
    LoadedGraph(build_graph(types, build), test_options(2)).run(inputs, &profile);
    std::string ran;
    for (const StepTime& step : profile) ran += (ran.empty() ? "" : " ") + step.op;
    EXPECT_EQ(ran, steps);
  }
  return run_graph(inputs, build)[0];
}

// Each byte must be the nearest to a number between `low` and `high`, or as near as floats can
// tell.
inline void expect_rounded(const Tensor& got, const Grid& grid, const Numbers& low,
                           const Numbers& high) {
  const Numbers bytes = doubles(got);
  ASSERT_EQ(got.dtype(), grid.dtype);
  ASSERT_EQ(bytes.size(), low.size());
  for (size_t i = 0; i < bytes.size(); ++i) {
    ASSERT_GE(bytes[i], grid.steps(low[i]) - 0.505) << "at " << i;
    ASSERT_LE(bytes[i], grid.steps(high[i]) + 0.505) << "at " << i;
  }
}

inline ConvolutionProblem random_problem(Random& random, bool depthwise) {
  const int64_t axes = random.pick({1, 2, 2, 2});
  ConvolutionProblem p{.x = {random.pick({1, 1, 2})}};
  const bool common = random.chance();
  const int64_t taps = depthwise ? 3 : random.pick({1, 3});
  p.window.padding = random.pick({op::Window::same, op::Window::listed});
  for (int axis = 0; axis < axes; ++axis) {
    p.weights.push_back(common ? taps : random.integer(1, 5));
    p.window.strides.push_back(random.integer(1, common ? 2 : 3));
    p.window.dilations.push_back(common ? 1 : random.integer(1, 2));
    p.window.pads_before.push_back(random.pick({0, 0, 1, 3}));
    p.window.pads_after.push_back(random.pick({0, 0, 1, 3}));
    p.x.push_back(p.weights.back() * p.window.dilations.back() + random.integer(0, 7));
  }
  p.groups = depthwise ? random.pick({2, 8, 16, 24, 37, 64, 70, 144}) : random.pick({1, 1, 1, 2});
  p.weights.push_back(depthwise ? 1 : random.pick({2, 3, 4, 7, 16}));
  p.x.push_back(p.weights.back() * p.groups);
  p.weights.push_back(p.groups * (depthwise ? 1 : random.pick({1, 8, 16, 24, 33, 48, 64, 85})));
  return p;
}

inline ConvolutionProblem dense(int64_t rows, int64_t depth, int64_t columns) {
  return {{1, rows, depth}, {1, depth, columns}, 1, {{1}, {1}, op::Window::same}};
}

// Without VNNI these go by Winograd's method.
inline ConvolutionProblem three_by_three(Random& random) {
  const int64_t channels = random.pick({32, 36, 68, 132});
  return {{random.pick({1, 1, 2}), random.integer(8, 13), random.integer(8, 23), channels},
          {3, 3, channels, random.pick({32, 35, 72})},
          1,
          {{1, 1},
           {1, 1},
           op::Window::listed,
           {random.integer(0, 2), random.integer(0, 1)},
           {random.integer(0, 1), random.integer(0, 2)}}};
}

// Each run of `length` numbers has a range of its own, and its 256 levels hold them exactly.
inline Tensor on_own_levels(Random& random, const Shape& shape, int64_t length) {
  Numbers x;
  while (std::ssize(x) < shape.count()) {
    const Grid grid = Grid::any(random, random.uniform(0.01, 0.1));
    Numbers part = doubles(grid.real(grid.bytes(random, {length})));
    part.front() = (grid.lowest() - grid.zero) * grid.scale;
    part.back() = part.front() + 255 * grid.scale;
    x.insert(x.end(), part.begin(), part.end());
  }
  return from_doubles(DType::float32, shape, x);
}

}  // namespace forerun::testing
