// Quantised graphs against the real arithmetic that they stand for.
#include <algorithm>
#include <cmath>

#include "forerun/model.h"
#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/products.h"
#include "support/naive.h"
#include "support/naive_convolution.h"
#include "support/run_graph.h"
#include "support/tensors.h"

namespace forerun::testing {
namespace {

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
Tensor run_as(const std::string& steps, const std::vector<Tensor>& inputs,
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
void expect_rounded(const Tensor& got, const Grid& grid, const Numbers& low, const Numbers& high) {
  const Numbers bytes = doubles(got);
  ASSERT_EQ(got.dtype(), grid.dtype);
  ASSERT_EQ(bytes.size(), low.size());
  for (size_t i = 0; i < bytes.size(); ++i) {
    ASSERT_GE(bytes[i], grid.steps(low[i]) - 0.505) << "at " << i;
    ASSERT_LE(bytes[i], grid.steps(high[i]) + 0.505) << "at " << i;
  }
}

ConvolutionProblem random_problem(Random& random, bool depthwise) {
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

void check_convolution(const ConvolutionProblem& p, Random& random, const std::string& steps) {
  SCOPED_TRACE(to_string(p.x) + " * " + to_string(p.weights) + " by " +
               list_text(p.window.strides));
  const Grid in = Grid::any(random, 0.1);
  const Tensor x = in.bytes(random, p.x);
  const Tensor bias = random.tensor({p.weights.back()}, DType::float32, -9, 9);
  const Weights weights(random, p.weights, random.chance(0.7));
  const float floor = random.pick({-INFINITY, 0.0F, -3.3F});
  Numbers expected = convolve(p, in.real(x), weights.real);
  const Numbers biases = doubles(bias);
  for (size_t i = 0; i < expected.size(); ++i) {
    expected[i] = std::max<double>(expected[i] + biases[i % biases.size()], floor);
  }
  const Grid out = Grid::around(random, expected);
  const Tensor got = run_as(steps, {x}, [&](const Values& v) {
    Builder& builder = v[0].builder();
    const Value y = apply(op::Conv{p.window, p.groups},
                          {in.dequantize(v[0]), weights.in(builder), builder.constant(bias)});
    return out.quantize(clamp(y, floor, INFINITY));
  });
  expect_rounded(got, out, expected, expected);
}

ConvolutionProblem dense(int64_t rows, int64_t depth, int64_t columns) {
  return {{1, rows, depth}, {1, depth, columns}, 1, {{1}, {1}, op::Window::same}};
}

TEST(Integer, Convolutions) {
  Random random(1);
  for (int i = 0; i < 60; ++i)
    check_convolution(random_problem(random, false), random, "IntegerConv");
  // Many blocks and strips; then weights that the threads share out.
  const op::Window window{{2, 1}, {1, 1}, op::Window::same};
  check_convolution({{1, 70, 45, 3}, {3, 3, 3, 20}, 1, window}, random, "IntegerConv");
  check_convolution({{2, 5, 3, 40}, {3, 3, 40, 150}, 1, window}, random, "IntegerConv");
}

// Without VNNI these go by Winograd's method.
ConvolutionProblem three_by_three(Random& random) {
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

TEST(Integer, WideConvolutionsOfThreeByThree) {
  Random random(17);
  for (int i = 0; i < 10; ++i) check_convolution(three_by_three(random), random, "IntegerConv");
}

TEST(Integer, LongestSumsOfThreeByThreeAreExact) {
  for (const int64_t channels : {1824, 1828}) {
    const Tensor x = from_doubles(DType::uint8, {1, 8, 8, channels}, Numbers(64 * channels, 255));
    const Tensor w =
        from_doubles(DType::int8, {3, 3, channels, 32}, Numbers(9 * channels * 32, -128));
    const Tensor got = run_as("IntegerConv", {x}, [&](const Values& v) {
      return apply(op::Conv{},
                   {cast(v[0], DType::int32), cast(v[0].builder().constant(w), DType::int32)});
    });
    EXPECT_EQ(doubles(got), Numbers(36 * 32, -9.0 * 255 * 128 * static_cast<double>(channels)));
  }
}

TEST(Integer, DepthwiseConvolutions) {
  Random random(2);
  for (int i = 0; i < 70; ++i) {
    check_convolution(random_problem(random, true), random, "IntegerDepthwise");
  }
  const op::Window window{{1, 1}, {1, 1}, op::Window::same};
  for (const int64_t channels : {40, 80, 80}) {
    check_convolution({{1, 37, 24, channels}, {3, 3, 1, channels}, channels, window}, random,
                      "IntegerDepthwise");
  }
  check_convolution({{1, 6, 6, 5}, {3, 3, 1, 15}, 5, window}, random, "Gather IntegerDepthwise");
}

TEST(Integer, ProductsDoNotSaturate) {
  const Grid in{DType::uint8, 1, 0}, weights{DType::int8, 1, 0};
  for (const double weight : {-128, 127}) {
    const Tensor x = from_doubles(DType::uint8, {9, 256}, Numbers(9 * 256, 255));
    const Tensor w = from_doubles(DType::int8, {256, 32}, Numbers(256 * 32, weight));
    const Tensor got = run_as("IntegerMatMul", {x}, [&](const Values& v) {
      return matmul(in.dequantize(v[0]), weights.dequantize(v[0].builder().constant(w)));
    });
    EXPECT_TRUE(is_close(got, Numbers(9 * 32, 256 * 255 * weight), 0));
  }
}

TEST(Integer, HugeResultsSaturate) {
  Random random(3);
  const Grid in = Grid::any(random, 1), out = Grid::any(random, 1e-9);
  const Tensor x = in.bytes(random, {7, 40});
  const Weights weights(random, {1, 40, 32}, true);
  const Numbers expected = convolve(dense(7, 40, 32), in.real(x), weights.real);
  const Tensor got = run_as("IntegerMatMul", {x}, [&](const Values& v) {
    return out.quantize(matmul(in.dequantize(v[0]), weights.in(v[0].builder())));
  });
  expect_rounded(got, out, expected, expected);
}

TEST(Integer, ResidualsFuse) {
  Random random(4);
  for (int i = 0; i < 24; ++i) {
    const int64_t rows = random.integer(1, 30), columns = random.pick({5, 16, 24, 48, 64, 100});
    const Grid in = Grid::any(random, 0.1);
    const Tensor x = in.bytes(random, {1, rows, 12});
    const Weights weights(random, {1, 12, columns}, random.chance());
    Numbers low = convolve(dense(rows, 12, columns), in.real(x), weights.real), high = low;
    const Grid middle = Grid::around(random, low), other = Grid::any(random, middle.scale * 0.7);
    const Grid out = Grid::any(random, middle.scale * 1.3);
    const Tensor residual = other.bytes(random, {1, rows, columns});
    const bool rounds = i % 2 == 0;
    const Numbers added = doubles(other.real(residual));
    for (size_t at = 0; at < low.size(); ++at) {
      const auto result = [&](double product, double slack) {
        if (rounds)
          product = (std::round(middle.steps(product) + slack) - middle.zero) * middle.scale;
        return std::max(product + added[at], 0.0);
      };
      low[at] = result(low[at], -0.005);
      high[at] = result(high[at], 0.005);
    }
    const Tensor got = run_as("IntegerMatMul", {x, residual}, [&](const Values& v) {
      Value y = matmul(in.dequantize(v[0]), weights.in(v[0].builder()));
      if (rounds) y = middle.dequantize(middle.quantize(y));
      return out.quantize(relu(other.dequantize(v[1]) + y));
    });
    expect_rounded(got, out, low, high);
  }
}

TEST(Integer, WholeProductsAreExact) {
  Random random(5);
  for (const int64_t rows : {1, 2, 13}) {
    const Tensor x = random.tensor({rows, 101}, DType::uint8, 0, 255);
    const Tensor zero = random.tensor({}, DType::uint8, 0, 255);
    Weights weights(random, {1, 101, 50}, rows == 2);
    const Grid in{DType::uint8, 1, doubles(zero)[0]};
    const Tensor centered =
        from_doubles(DType::float64, {1, 101, 50}, tabulate({1, 101, 50}, [&](const Shape& at) {
                       return element(weights.q, at) - element(weights.zeros, at);
                     }));
    const Tensor got = run_as("IntegerMatMul", {x, zero}, [&](const Values& v) {
      const auto wide = [&](const Tensor& t) {
        return cast(v[0].builder().constant(t), DType::int32);
      };
      return matmul(cast(v[0], DType::int32) - cast(v[1], DType::int32),
                    wide(weights.q) - wide(weights.zeros));
    });
    EXPECT_TRUE(is_close(got, convolve(dense(rows, 101, 50), in.real(x), centered), 0));
  }
}

// Each run of `length` numbers has a range of its own, and its 256 levels hold them exactly.
Tensor on_own_levels(Random& random, const Shape& shape, int64_t length) {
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

TEST(Integer, DynamicRange) {
  Random random(6);
  for (int i = 0; i < 60; ++i) {
    const bool by_row = i % 5 == 0, depthwise = i % 5 > 1;
    const ConvolutionProblem p =
        by_row        ? dense(random.integer(1, 20), random.integer(2, 70), random.integer(1, 90))
        : i % 20 == 1 ? three_by_three(random)
                      : random_problem(random, depthwise);
    const Tensor input = on_own_levels(random, p.x, by_row ? p.x.back() : p.x.count(1, p.x.rank()));
    const Weights weights(random, p.weights, true);
    Numbers expected = convolve(p, input, weights.real);
    for (double& number : expected) number = std::max(number, -1.0);
    const std::string steps = by_row      ? "FitLevels IntegerMatMul"
                              : depthwise ? "FitLevels IntegerDepthwise"
                                          : "FitLevels IntegerConv";
    const Tensor got = run_as(steps, {input}, [&](const Values& v) {
      const Value w = weights.in(v[0].builder(), true);
      return maximum(by_row ? matmul(v[0], w) : apply(op::Conv{p.window, p.groups}, {v[0], w}), -1);
    });
    EXPECT_TRUE(is_close(got, expected, 1e-4)) << to_string(p.x) << " * " << to_string(p.weights);
  }
}

bool has_step(const std::string& op, const Tensor& x, const Build& build) {
  if (test_options().device != "cpu") return true;
  Profile profile;
  LoadedGraph(build_graph({Type::of(x)}, build)).run({x}, &profile);
  return std::any_of(profile.begin(), profile.end(),
                     [&](const StepTime& step) { return step.op == op; });
}

// The float kernel, which has its own tests, gives the real numbers.
TEST(Integer, TransposedConvolutions) {
  Random random(13);
  for (int i = 0; i < 40; ++i) {
    const bool dynamic_range = i % 4 == 0;
    const Shape shape{random.integer(1, 2), random.integer(2, 6), random.integer(2, 6),
                      random.pick({3, 8})};
    const Weights weights(
        random, {random.integer(2, 5), random.integer(2, 5), shape.back(), random.pick({1, 5, 32})},
        random.chance(0.7));
    const op::ConvTranspose conv{{{random.integer(1, 3), random.integer(1, 3)},
                                  {},
                                  random.pick({op::Window::same, op::Window::listed})}};
    const Grid in = Grid::any(random, 0.1);
    const Tensor x =
        dynamic_range ? on_own_levels(random, shape, shape.count(1, 4)) : in.bytes(random, shape);
    const Tensor bias = random.tensor({weights.q.shape().back()}, DType::float32, -9, 9);
    const auto layer = [&](Value input, Value factors) {
      return relu(apply(conv, {dynamic_range ? input : in.dequantize(input), factors,
                               input.builder().constant(bias)}));
    };
    const Numbers expected = doubles(run_graph({x}, [&](const Values& v) {
      return Values{layer(v[0], v[0].builder().constant(weights.real.cast(DType::float32)))};
    })[0]);
    const Grid out = Grid::around(random, expected);
    const Build build = [&](const Values& v) {
      const Value y = layer(v[0], weights.in(v[0].builder(), dynamic_range));
      return Values{dynamic_range ? y : out.quantize(y)};
    };
    EXPECT_TRUE(has_step("IntegerConv", x, build)) << i;
    const Tensor got = run_graph({x}, build)[0];
    if (dynamic_range) {
      EXPECT_TRUE(is_close(got, expected, 1e-4)) << i;
    } else {
      expect_rounded(got, out, expected, expected);
    }
  }
}

// With one step, what is rounded is known: the first state, whose levels hold it exactly.
TEST(Integer, RecurrentWeights) {
  Random random(14);
  for (int i = 0; i < 18; ++i) {
    const op::Recurrent layer{
        {.kind = random.pick({RecurrentCell::simple, RecurrentCell::lstm, RecurrentCell::gru}),
         .reset_after = true},
        random.pick({op::Recurrent::forward, op::Recurrent::both})};
    const int64_t batch = random.pick({1, 3, 30}), units = random.pick({2, 17, 64, 150});
    const int64_t directions = layer.directions(), gates = layer.cell.gates();
    const Tensor state = on_own_levels(random, {directions, batch, units}, units);
    const Tensor inputs = random.tensor({batch, 1, directions * gates * units});
    std::vector<Weights> blocks;
    for (int64_t block = 0; block < directions * gates; ++block)
      blocks.emplace_back(random, Shape{units, units}, true);
    const auto step = [&](bool as_bytes) -> Build {
      return [&, as_bytes](const Values& v) {
        Builder& builder = v[0].builder();
        Values parts;
        for (const Weights& block : blocks) {
          // The bytes of one Recurrent are of one type.
          const Tensor whole = from_doubles(
              DType::int8, {units, units}, tabulate({units, units}, [&](const Shape& at) {
                return element(block.q, at) - element(block.zeros, at);
              }));
          parts.push_back(apply(op::Dequantize{as_bytes},
                                {builder.constant(whole), builder.constant(block.scales) / 64,
                                 builder.scalar(DType::int8, 0)}));
        }
        const Value weights =
            transpose(reshape(concat(parts, 1), {units, directions, -1}), {1, 0, 2});
        return builder.add(layer, {builder.constant(inputs), weights, {}, {}, v[0]});
      };
    };
    EXPECT_TRUE(is_close(run_graph({state}, step(true))[0],
                         doubles(run_graph({state}, step(false))[0]), 1e-4))
        << i;
  }
}

TEST(Integer, SumsAndProductsBroadcast) {
  Random random(7);
  for (int i = 0; i < 45; ++i) {
    const auto kind = random.pick({Function::add, Function::subtract, Function::multiply});
    const Shape shape{2, random.integer(2, 5), random.pick({3, 64, 150})};
    const auto narrowed = [&](Shape operand) {
      for (int64_t& extent : operand) extent = random.chance(0.3) ? 1 : extent;
      return operand;
    };
    const Grid p = Grid::any(random, 0.1), q = Grid::any(random, 0.07);
    const Tensor a = p.bytes(random, narrowed(shape)), b = q.bytes(random, narrowed(shape));
    const Tensor real_a = p.real(a), real_b = q.real(b);
    const Numbers expected = tabulate(broadcast_shapes(a.shape(), b.shape()), [&](const Shape& at) {
      return std::min(naive({kind}, DType::float64, {element(real_a, at), element(real_b, at)}),
                      6.0);
    });
    const Grid out = Grid::around(random, expected);
    const std::string steps = kind == Function::multiply ? "IntegerMultiply" : "IntegerAdd";
    const Tensor got = run_as(steps, {a, b}, [&](const Values& v) {
      return out.quantize(minimum(map(kind, p.dequantize(v[0]), q.dequantize(v[1])), 6));
    });
    expect_rounded(got, out, expected, expected);
  }
}

// x * sigmoid(x) with a rounded sigmoid is still a function of one byte.
TEST(Integer, FunctionsOfOneTensorBecomeOneTable) {
  Random random(8);
  for (const int64_t count : {5, 64, 3001}) {
    const Grid in = Grid::any(random, 0.031), gate{DType::int8, 1.0F / 256, -128};
    const Tensor x = in.bytes(random, {count});
    Numbers expected = doubles(in.real(x));
    for (double& number : expected) {
      number *= (std::nearbyint(gate.steps(1 / (1 + std::exp(-number)))) + 128) / 256;
    }
    const Grid out = Grid::around(random, expected);
    const Tensor got = run_as("IntegerTable", {x}, [&](const Values& v) {
      const Value real = in.dequantize(v[0]);
      return out.quantize(real * gate.dequantize(gate.quantize(sigmoid(real))));
    });
    expect_rounded(got, out, expected, expected);
  }
}

TEST(Integer, Averages) {
  Random random(9);
  for (int i = 0; i < 20; ++i) {
    ConvolutionProblem p = random_problem(random, true);
    const Ints taps(p.weights.begin(), p.weights.end() - 2);
    const Grid in = Grid::any(random, 0.1), out = Grid::any(random, 0.08);
    const Tensor x = in.bytes(random, p.x);
    const auto ones = [](const Shape& shape) {
      return from_doubles(DType::float32, shape, Numbers(shape.count(), 1));
    };
    const auto kind =
        p.window.padding == op::Window::same ? op::Pool::average : op::Pool::padded_average;
    Numbers expected = convolve(p, in.real(x), ones(p.weights));
    const Numbers counts = convolve(p, ones(p.x), ones(p.weights));
    for (size_t at = 0; at < expected.size(); ++at) {
      expected[at] /=
          kind == op::Pool::average ? counts[at] : static_cast<double>(Shape(taps).count());
    }
    const Tensor got = run_as("IntegerAverage", {x}, [&](const Values& v) {
      return out.quantize(apply(op::Pool{kind, taps, p.window}, {in.dequantize(v[0])}));
    });
    expect_rounded(got, out, expected, expected);
  }
}

// Padding folds into the windows, and the signed bytes between the steps may turn unsigned.
TEST(Integer, NetworksStayInBytes) {
  Random random(10);
  const Grid in{DType::int8, 0.1F, 7}, middle{DType::int8, 0.2F, -128};
  const Tensor x = in.bytes(random, {1, 6, 6, 4});
  const Weights first(random, {3, 3, 4, 8}, true), second(random, {72, 5}, true);
  const auto network = [&](const Values& v, bool in_float) {
    Builder& builder = v[0].builder();
    const auto weights = [&](const Weights& w) {
      return in_float ? builder.constant(w.real.cast(DType::float32)) : w.in(builder);
    };
    const auto padded = [&](const Grid& grid, Value q) {
      if (in_float) return pad(grid.dequantize(q), {0, 1, 1, 0}, {0, 1, 1, 0});
      const Value zero = builder.scalar(grid.dtype, grid.zero);
      return grid.dequantize(pad(q, {0, 1, 1, 0}, {0, 1, 1, 0}, op::Pad::constant, zero));
    };
    const Value y = middle.quantize(apply(op::Conv{}, {padded(in, v[0]), weights(first)}));
    const Value pooled = apply(op::Pool{op::Pool::max, {3, 3}, {{2, 2}}}, {padded(middle, y)});
    return matmul(reshape(pooled, Ints{1, 72}), weights(second));
  };
  const Tensor got = run_as("IntegerConv Pool IntegerMatMul", {x},
                            [&](const Values& v) { return network(v, false); });
  const Tensor expected =
      run_graph({x}, [&](const Values& v) { return Values{network(v, true)}; })[0];
  EXPECT_TRUE(is_close(got, doubles(expected)));
}

// A tensor that is also an output cannot be kept within a chain.
TEST(Integer, ChainsGiveTheSameBytesAsTheirLinks) {
  Random random(11);
  for (int i = 0; i < 12; ++i) {
    const int64_t wide = random.pick({40, 64, 100}), taps = random.pick({3, 3, 5}),
                  stride = 1 + i % 2;
    const Grid grid{DType::int8, 0.5F, -20};
    const Tensor x = grid.bytes(random, {2, random.integer(60, 70), 57, 6});
    const int64_t first_taps = random.pick({1, 3});
    const Weights expand(random, {first_taps, first_taps, 6, wide}, true);
    const Weights filter(random, {taps, taps, 1, wide}, true),
        project(random, {1, 1, wide, 6}, true);
    const auto block = [&](const Values& v) {
      Values results{v[0]};
      double scale = grid.scale;
      for (const Weights* weights : {&expand, &filter, &project}) {
        const int64_t step = weights == &filter ? stride : 1;
        const op::Conv conv{{{step, step}, {}, op::Window::same}, weights == &filter ? wide : 1};
        const Grid from{DType::int8, static_cast<float>(scale), grid.zero};
        scale *= std::sqrt(static_cast<double>(weights->q.shape().count(0, 3)));
        const Grid to{DType::int8, static_cast<float>(scale), grid.zero};
        Value y = to.quantize(
            apply(conv, {from.dequantize(results.back()), weights->in(v[0].builder())}));
        if (weights == &project && stride == 1)
          y = to.quantize(to.dequantize(y) + to.dequantize(v[0]));
        results.push_back(y);
      }
      return results;
    };
    const Tensor chained =
        run_as("IntegerChain", {x}, [&](const Values& v) { return block(v).back(); });
    EXPECT_TRUE(same_bits(chained, run_graph({x}, block).back())) << i;
  }
}

// As ONNX Runtime's quantize_dynamic writes a layer: whole sums, a cast, a scale and a bias.
TEST(Integer, DynamicallyQuantisedConvolutions) {
  Random random(15);
  for (int trial = 0; trial < trials(24); ++trial) {
    const ConvolutionProblem p = random_problem(random, trial % 2 == 0);
    const Tensor x = random.tensor(p.x, DType::uint8, 0, 255);
    const Tensor weights = random.tensor(p.weights, DType::int8, -127, 127);
    const Tensor bias = random.tensor({p.weights.back()}, DType::float32, -9, 9);
    const Tensor factors =
        random.tensor({trial % 3 == 0 ? 1 : p.weights.back()}, DType::float32, 1, 2);
    Numbers centered = doubles(x);
    for (double& level : centered) level -= 77;
    const Numbers sums = convolve(p, from_doubles(DType::float64, p.x, centered), weights);
    const Numbers biases = doubles(bias), scales = doubles(factors);
    Numbers expected;
    for (size_t i = 0; i < sums.size(); ++i) {
      expected.push_back(
          std::max(sums[i] / 1024 * scales[i % scales.size()] + biases[i % biases.size()], 0.0));
    }
    const std::vector<Tensor> inputs{x, scalar_tensor(DType::float32, 77),
                                     scalar_tensor(DType::float32, 1.0 / 1024)};
    const auto whole = [&](const Values& v) {
      Builder& builder = v[0].builder();
      const Value zero = apply(op::Quantize{}, {v[1], builder.scalar(DType::float32, 1),
                                                builder.scalar(DType::uint8, 0)});
      return apply(op::Conv{p.window, p.groups},
                   {cast(v[0], DType::int32) - cast(zero, DType::int32),
                    cast(builder.constant(weights), DType::int32)});
    };
    const Build layer = [&](const Values& v) -> Values {
      const Value scale = v[2] * v[0].builder().constant(factors);
      return {relu(cast(whole(v), DType::float32) * scale + v[0].builder().constant(bias))};
    };
    EXPECT_TRUE(is_close(run_graph(inputs, layer)[0], expected)) << trial;
    EXPECT_TRUE(
        is_close(run_graph(inputs, [&](const Values& v) { return Values{whole(v)}; })[0], sums, 0));
    if (test_options().device != "cpu") continue;
    Profile profile;
    LoadedGraph(build_graph({Type::of(x), Type::of(inputs[1]), Type::of(inputs[2])}, layer))
        .run(inputs, &profile);
    EXPECT_TRUE(profile.back().op.starts_with("Integer")) << profile.back().op;
  }
}

TEST(Integer, TransposedFirstFactors) {
  Random random(16);
  const Grid in = Grid::any(random, 0.1);
  const Tensor x = in.bytes(random, {1, 9, 20});
  const Weights weights(random, {1, 20, 6}, true);
  const Tensor got = run_as("Transpose IntegerMatMul",
                            {x.view({1, 20, 9}, {180, 1, 20}).contiguous()}, [&](const Values& v) {
                              return apply(op::MatMul{.transpose_a = true},
                                           {in.dequantize(v[0]), weights.in(v[0].builder())});
                            });
  EXPECT_TRUE(is_close(got, convolve(dense(9, 20, 6), in.real(x), weights.real)));
}

// The state has a small element that its levels miss. Only the candidate, in float, sees it.
TEST(Integer, CandidateOfAGruMayStayInFloat) {
  constexpr int64_t units = 80;
  Numbers numbers(units, 0);
  numbers[0] = 255;
  numbers[1] = 0.25;
  const Tensor state = from_doubles(DType::float32, {1, 1, units}, numbers);
  const Tensor second_row = from_doubles(
      DType::int8, {units, units},
      tabulate({units, units}, [](const Shape& at) { return at[0] == 1 ? 8.0 : 0.0; }));
  const Tensor got = run_graph({state}, [&](const Values& v) {
    Builder& builder = v[0].builder();
    const Value gate = apply(op::Dequantize{true},
                             {builder.constant(second_row), builder.scalar(DType::float32, 1),
                              builder.scalar(DType::int8, 0)});
    const Value weights =
        unsqueeze(concat({gate, gate, builder.constant(second_row.cast(DType::float32))}, 1), {0});
    const Value inputs = builder.constant(Tensor::zeros(DType::float32, {1, 1, 3 * units}));
    return builder.add(op::Recurrent{{.kind = RecurrentCell::gru}},
                       {inputs, weights, {}, {}, v[0]});
  })[0];
  const double gate = test_options().device == "cpu" ? 0.5 : 1 / (1 + std::exp(-2.0));
  for (double& number : numbers) number = gate * number + (1 - gate) * std::tanh(2 * gate);
  EXPECT_TRUE(is_close(got, numbers, 1e-6));
}

TEST(Integer, QuantizeRoundsAndSaturates) {
  const Tensor x = Tensor::of<float>({2, 4}, {-2.5F, 0.5F, 1.5F, 1e30F, -5, 3, 0.99F, -INFINITY});
  for (const DType dtype : {DType::int8, DType::int16, DType::int32}) {
    const double most = std::ldexp(1.0, 8 * static_cast<int>(size_of(dtype)) - 1) - 1;
    for (const bool ties_away : {false, true}) {
      const Tensor got = run_graph({x}, [&](const Values& v) {
        Builder& builder = v[0].builder();
        return Values{apply(op::Quantize{ties_away},
                            {v[0], builder.constant(Tensor::of<float>({2, 1}, {1, 2})),
                             builder.constant(from_doubles(dtype, {4}, {1, 0, 0, 0}))})};
      })[0];
      EXPECT_EQ(doubles(got), (ties_away ? Numbers{-2, 1, 2, most, -2, 2, 0, -most - 1}
                                         : Numbers{-1, 0, 2, most, -1, 2, 0, -most - 1}));
    }
  }
}

}  // namespace
}  // namespace forerun::testing
