// Quantised layers whose channels have levels of their own, or that round after an activation.
#include "ops/integer_grids.h"

namespace forerun::testing {
namespace {

// A grid for each channel, all of one type.
struct Grids {
  std::vector<Grid> each;

  Grids(Random& random, const Grid& first, int64_t channels, bool shares_zero) : each{first} {
    while (std::ssize(each) < channels) {
      const double zero = first.lowest() + static_cast<double>(random.integer(0, 255));
      each.push_back({first.dtype, static_cast<float>(first.scale * random.uniform(0.5, 2)),
                      shares_zero ? first.zero : zero});
    }
  }

  const Grid& of(size_t element) const { return each[element % each.size()]; }
  Tensor real(const Tensor& q) const {
    Numbers numbers = doubles(q);
    for (size_t i = 0; i < numbers.size(); ++i)
      numbers[i] = (numbers[i] - of(i).zero) * of(i).scale;
    return from_doubles(DType::float64, q.shape(), numbers);
  }
  Value apply_op(const Op& op, Value x) const {
    Numbers scales, zeros;
    for (const Grid& grid : each) scales.push_back(grid.scale), zeros.push_back(grid.zero);
    const Shape shape{std::ssize(each)};
    return apply(op, {x, x.builder().constant(from_doubles(DType::float32, shape, scales)),
                      x.builder().constant(from_doubles(each[0].dtype, shape, zeros))});
  }
  Value quantize(Value x) const { return apply_op(op::Quantize{}, x); }
  Value dequantize(Value q) const { return apply_op(op::Dequantize{}, q); }

  void expect_rounded(const Tensor& got, const Numbers& expected) const {
    const Numbers bytes = doubles(got);
    ASSERT_EQ(got.dtype(), each[0].dtype);
    ASSERT_EQ(bytes.size(), expected.size());
    for (size_t i = 0; i < bytes.size(); ++i)
      ASSERT_NEAR(bytes[i], of(i).steps(expected[i]), 0.505) << "at " << i;
  }
};

struct Activation {
  Function function;
  double (*naive)(double);
};

const Activation activations[] = {
    {{}, [](double x) { return x; }},
    {{Function::clamp, 0, INFINITY}, [](double x) { return std::max(x, 0.0); }},
    {{Function::clamp, -2, 6}, [](double x) { return std::clamp(x, -2.0, 6.0); }},
    {{Function::leaky_relu, 0.25F}, [](double x) { return x < 0 ? x / 4 : x; }},
    {{Function::gelu}, [](double x) { return x / 2 * std::erfc(-x / std::sqrt(2.0)); }}};

const Activation& any_activation(Random& random) {
  return activations[random.integer(0, std::ssize(activations) - 1)];
}

void check_layer(const ConvolutionProblem& p, Random& random, const std::string& steps) {
  SCOPED_TRACE(to_string(p.x) + " * " + to_string(p.weights));
  const bool is_depthwise = steps.ends_with("Depthwise");
  const Grids in(random, Grid::any(random, 0.05), is_depthwise ? p.x.back() : 1,
                 random.chance(0.3));
  const Tensor x = in.each[0].bytes(random, p.x);
  const Tensor bias = random.tensor({p.weights.back()}, DType::float32, -9, 9);
  const Weights weights(random, p.weights, random.chance(0.8));
  const Activation& activation = any_activation(random);
  Numbers expected = convolve(p, in.real(x), weights.real);
  const Numbers biases = doubles(bias);
  for (size_t i = 0; i < expected.size(); ++i)
    expected[i] = activation.naive(expected[i] + biases[i % biases.size()]);
  Grid first = Grid::around(random, expected);
  first.scale = std::max(first.scale, 0.2F);
  const Grids out(random, first, random.chance(0.8) ? p.weights.back() : 1, random.chance());
  const Tensor got = run_as(steps, {x}, [&](const Values& v) {
    Builder& builder = v[0].builder();
    const Value y = apply(op::Conv{p.window, p.groups},
                          {in.dequantize(v[0]), weights.in(builder), builder.constant(bias)});
    return out.quantize(map(activation.function, y));
  });
  out.expect_rounded(got, expected);
}

TEST(IntegerChannels, Convolutions) {
  Random random(1);
  for (int i = 0; i < 50; ++i) check_layer(random_problem(random, false), random, "IntegerConv");
  for (int i = 0; i < 10; ++i) check_layer(three_by_three(random), random, "IntegerConv");
  check_layer(dense(700, 16, 40), random, "IntegerConv");
}

TEST(IntegerChannels, DepthwiseConvolutions) {
  Random random(2);
  for (int i = 0; i < 80; ++i)
    check_layer(random_problem(random, true), random, "IntegerDepthwise");
  const op::Window window{{1, 1}, {1, 1}, op::Window::same};
  for (const int64_t channels : {12, 40, 80, 80, 80})
    check_layer({{1, 37, 24, channels}, {3, 3, 1, channels}, channels, window}, random,
                "IntegerDepthwise");
  check_layer({{1, 6, 6, 5}, {3, 3, 1, 15}, 5, window}, random, "Gather IntegerDepthwise");
}

TEST(IntegerChannels, ConversionsAlone) {
  Random random(3);
  for (const Shape& shape : {Shape{3, 5}, {900, 3}, {2, 301, 24}, {70, 100}, {3, 1100}}) {
    const Grids grids(random, Grid::any(random, 0.05), shape.back(), random.chance());
    const Tensor x = random.tensor(shape, DType::float32, -12, 12);
    const Tensor q = run_as("Quantize", {x}, [&](const Values& v) { return grids.quantize(v[0]); });
    grids.expect_rounded(q, doubles(x));
    const Tensor back =
        run_as("Dequantize", {q}, [&](const Values& v) { return grids.dequantize(v[0]); });
    EXPECT_TRUE(is_close(back, doubles(grids.real(q))));
  }
}

// Three tensors of bytes, and the real numbers of their concatenation.
struct Joined {
  std::vector<Grid> grids;
  std::vector<Tensor> parts;
  Tensor real;

  Joined(Random& random, bool is_one_type) {
    std::vector<Numbers> numbers;
    int64_t channels = 0;
    while (parts.size() < 3) {
      const Grid grid = Grid::any(random, random.uniform(0.02, 0.1));
      if (is_one_type && !grids.empty() && grid.dtype != grids[0].dtype) continue;
      grids.push_back(grid);
      parts.push_back(grid.bytes(random, {2, 8, 10, random.pick({16, 19, 32, 40})}));
      numbers.push_back(doubles(grid.real(parts.back())));
      channels += parts.back().shape().back();
    }
    Numbers all;
    for (int64_t pixel = 0; pixel < 160; ++pixel) {
      for (const Numbers& part : numbers) {
        const int64_t width = std::ssize(part) / 160;
        all.insert(all.end(), part.begin() + pixel * width, part.begin() + (pixel + 1) * width);
      }
    }
    real = from_doubles(DType::float64, {2, 8, 10, channels}, all);
  }
  Value in(const Values& v) const {
    return concat({grids[0].dequantize(v[0]), grids[1].dequantize(v[1]), grids[2].dequantize(v[2])},
                  -1);
  }
};

TEST(IntegerChannels, PartsOfAConcatenationKeepTheirScales) {
  Random random(4);
  for (int i = 0; i < 20; ++i) {
    const Joined x(random, false);
    const int64_t taps = random.pick({1, 3}), outputs = random.pick({5, 32, 70});
    const ConvolutionProblem p{x.real.shape(),
                               {taps, taps, x.real.shape().back(), outputs},
                               1,
                               {{1, 1}, {1, 1}, op::Window::same}};
    const Weights weights(random, p.weights, random.chance(0.8));
    const Tensor bias = random.tensor({outputs}, DType::float32, -9, 9);
    const Activation& activation = any_activation(random);
    Numbers expected = convolve(p, x.real, weights.real);
    const Numbers biases = doubles(bias);
    for (size_t at = 0; at < expected.size(); ++at)
      expected[at] = activation.naive(expected[at] + biases[at % biases.size()]);
    const Grids out(random, Grid::any(random, 1), 1, true);
    const bool rounds = i % 3 != 0;
    const Tensor got = run_as("IntegerConv IntegerConv IntegerConv", x.parts, [&](const Values& v) {
      Builder& builder = v[0].builder();
      const Value y =
          map(activation.function,
              apply(op::Conv{p.window}, {x.in(v), weights.in(builder), builder.constant(bias)}));
      return rounds ? out.quantize(y) : y;
    });
    if (rounds) {
      out.expect_rounded(got, expected);
    } else {
      EXPECT_TRUE(is_close(got, expected, 1e-4)) << i;
    }
  }
}

// The float kernels, which have their own tests, give the real numbers.
TEST(IntegerChannels, PartsArePooledApart) {
  Random random(5);
  for (const bool is_depthwise : {false, true}) {
    const Joined x(random, is_depthwise);
    const int64_t channels = x.real.shape().back();
    const Weights weights(random, {3, 3, is_depthwise ? 1 : channels, channels}, true);
    const auto layers = [&](Value joined, Value factors) {
      const Value pooled = apply(op::Pool{op::Pool::max, {2, 2}, {{2, 2}}}, {joined});
      return apply(op::Conv{{{1, 1}, {1, 1}, op::Window::same}, is_depthwise ? channels : 1},
                   {pooled, factors});
    };
    const Numbers expected = doubles(run_graph({x.real.cast(DType::float32)}, [&](const Values& v) {
      return Values{layers(v[0], v[0].builder().constant(weights.real.cast(DType::float32)))};
    })[0]);
    const Grid out = Grid::around(random, expected);
    const Tensor got = run_as(is_depthwise ? "Pool Pool Pool Concat IntegerDepthwise"
                                           : "Pool Pool Pool IntegerConv IntegerConv IntegerConv",
                              x.parts, [&](const Values& v) {
                                return out.quantize(layers(x.in(v), weights.in(v[0].builder())));
                              });
    expect_rounded(got, out, expected, expected);
  }
}

TEST(IntegerChannels, ResidualsOfFloatsFuse) {
  Random random(6);
  for (int i = 0; i < 12; ++i) {
    const ConvolutionProblem p =
        i % 3 == 0 ? three_by_three(random) : dense(37, 20, random.pick({5, 16, 70}));
    const Grid in = Grid::any(random, 0.05);
    const Tensor x = in.bytes(random, p.x);
    const Weights weights(random, p.weights, true);
    const auto layer = [&](Value bytes) {
      return apply(op::Conv{p.window}, {in.dequantize(bytes), weights.in(bytes.builder())});
    };
    const Shape shape =
        run_graph({x}, [&](const Values& v) { return Values{layer(v[0])}; })[0].shape();
    const Tensor residual = random.tensor(shape, DType::float32, -20, 20);
    const Activation& activation = any_activation(random);
    Numbers expected = convolve(p, in.real(x), weights.real);
    const Numbers added = doubles(residual);
    for (size_t at = 0; at < added.size(); ++at)
      expected[at] = activation.naive(expected[at] + added[at]);
    const Tensor got = run_as("IntegerConv", {x, residual}, [&](const Values& v) {
      return map(activation.function, layer(v[0]) + v[1]);
    });
    EXPECT_TRUE(is_close(got, expected, 1e-4)) << i;
  }
}

}  // namespace
}  // namespace forerun::testing
