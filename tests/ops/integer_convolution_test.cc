// Quantised convolutions and dense layers against the real arithmetic that they stand for.
#include "forerun/model.h"
#include "ops/integer_grids.h"

namespace forerun::testing {
namespace {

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

TEST(Integer, Convolutions) {
  Random random(1);
  for (int i = 0; i < 60; ++i)
    check_convolution(random_problem(random, false), random, "IntegerConv");
  // Many blocks and strips; then weights that the threads share out.
  const op::Window window{{2, 1}, {1, 1}, op::Window::same};
  check_convolution({{1, 70, 45, 3}, {3, 3, 3, 20}, 1, window}, random, "IntegerConv");
  check_convolution({{2, 5, 3, 40}, {3, 3, 40, 150}, 1, window}, random, "IntegerConv");
}

TEST(Integer, ConvolutionsWhereMostTapsReadPadding) {
  Random random(23);
  for (int i = 0; i < 30; ++i) {
    const int64_t groups = random.pick({1, 1, 2}), inputs = random.pick({3, 16, 37});
    const op::Window window{{random.integer(1, 2), 1},
                            {random.pick({5, 9, 30}), random.pick({1, 9, 30})},
                            op::Window::same};
    check_convolution({{random.integer(1, 2), random.integer(9, 15), 13, groups * inputs},
                       {3, 3, inputs, groups * random.pick({5, 70})},
                       groups,
                       window},
                      random, "IntegerConv");
  }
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

TEST(Integer, RareLargePairsOfWeightsDoNotSaturate) {
  Random random(18);
  constexpr int64_t rows = 11, depth = 256, columns = 72;
  const std::array<double, 2> pairs[] = {{64, 65}, {-64, -65}, {127, 127}, {-128, -128},
                                         {1, 127}, {-128, -1}, {127, -128}};
  Numbers w = doubles(random.tensor({depth, columns}, DType::int8, -64, 64));
  for (int i = 0; i < 70; ++i) {
    const int64_t at =
        random.integer(0, depth / 2 - 1) * 2 * columns + random.integer(0, columns - 1);
    w[at] = pairs[i % 7][0];
    w[at + columns] = pairs[i % 7][1];
  }
  const Tensor x = random.tensor({1, rows, depth}, DType::uint8, 254, 255);
  const Tensor weights = from_doubles(DType::int8, {1, depth, columns}, w);
  const Tensor got = run_as("IntegerConv", {x}, [&](const Values& v) {
    return apply(op::Conv{},
                 {cast(v[0], DType::int32), cast(v[0].builder().constant(weights), DType::int32)});
  });
  EXPECT_EQ(doubles(got), convolve(dense(rows, depth, columns), x, weights));
}

TEST(Integer, RareLargePairsOfLevelsDoNotSaturate) {
  Random random(19);
  const op::Window halving{{2, 2}, {1, 1}, op::Window::same};
  for (const ConvolutionProblem& p :
       {dense(1, 72, 40), dense(301, 200, 72), dense(13, 1028, 300),
        ConvolutionProblem{{2, 9, 11, 23}, {3, 3, 23, 37}, 1, halving}}) {
    Numbers levels = doubles(random.tensor(p.x, DType::uint8, 0, 128));
    for (size_t at = 1; at < levels.size(); ++at) {
      if (!random.chance(0.01)) continue;
      levels[at] = random.pick({129, 255});
      levels[at - 1] = random.pick({128, 255});
    }
    const Tensor x = from_doubles(DType::uint8, p.x, levels);
    Numbers w(p.weights.count());
    for (double& weight : w) weight = random.pick({-128, -128, 127, 5});
    const Tensor weights = from_doubles(DType::int8, p.weights, w);
    const Tensor got = run_as("IntegerConv", {x}, [&](const Values& v) {
      return apply(op::Conv{p.window}, {cast(v[0], DType::int32),
                                        cast(v[0].builder().constant(weights), DType::int32)});
    });
    EXPECT_EQ(doubles(got), convolve(p, x, weights)) << to_string(p.weights);
  }
}

TEST(Integer, LevelsAroundTheirZeroDoNotSaturate) {
  Random random(24);
  const op::Window halving{{2, 2}, {1, 1}, op::Window::same};
  for (const ConvolutionProblem& p :
       {dense(1, 72, 40), dense(301, 64, 72), dense(90, 83, 96), dense(13, 1028, 300),
        ConvolutionProblem{{2, 9, 11, 68}, {1, 1, 68, 37}, 1, halving},
        ConvolutionProblem{{2, 5, 21, 22}, {1, 3, 22, 64}, 1, halving}}) {
    // With the most outliers, they are too many to list.
    for (const auto& [zero, outliers] :
         {std::pair{64, 0.001}, {131, 0.004}, {255, 0.001}, {128, 0.3}}) {
      Numbers levels =
          doubles(random.tensor(p.x, DType::uint8, zero - 64, std::min(zero + 64, 255)));
      for (size_t at = 1; at < levels.size(); ++at) {
        if (!random.chance(outliers)) continue;
        levels[at] = random.pick({0, 255, std::min(zero + 65, 255)});
        levels[at - 1] = random.pick({0, 255, std::min(zero + 64, 255)});
      }
      const Tensor x = from_doubles(DType::uint8, p.x, levels);
      Numbers w(p.weights.count());
      for (double& weight : w) weight = random.pick({-128, 127, 127, 5});
      const Tensor weights = from_doubles(DType::int8, p.weights, w);
      const Tensor zero_point = scalar_tensor(DType::int32, zero);
      const Tensor got = run_as("IntegerConv", {x}, [&](const Values& v) {
        Builder& builder = v[0].builder();
        return apply(op::Conv{p.window}, {cast(v[0], DType::int32) - builder.constant(zero_point),
                                          cast(builder.constant(weights), DType::int32)});
      });
      for (double& level : levels) level -= zero;
      EXPECT_EQ(doubles(got), convolve(p, from_doubles(DType::int32, p.x, levels), weights))
          << to_string(p.weights) << " around " << zero;
    }
  }
}

TEST(Integer, GroupsNarrowerThanAVector) {
  Random random(25);
  for (int i = 0; i < 16; ++i) {
    const int64_t groups = random.pick({2, 6, 7, 32}), inputs = random.pick({2, 3, 4, 32});
    check_convolution({{1, 9, 8, groups * inputs},
                       {3, 3, inputs, groups * random.pick({1, 2, 4})},
                       groups,
                       {{1, 1}, {1, 1}, op::Window::same}},
                      random, "IntegerConv");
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

}  // namespace
}  // namespace forerun::testing
