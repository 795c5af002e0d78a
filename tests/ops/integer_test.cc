// Quantised products, recurrence and element-wise ops against their real arithmetic.
#include "forerun/model.h"
#include "ops/integer_grids.h"

namespace forerun::testing {
namespace {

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

TEST(Integer, OneOperandOfFewChannelsServesManyPixels) {
  Random random(24);
  for (int i = 0; i < 24; ++i) {
    const auto kind = random.pick({Function::subtract, Function::multiply});
    const int64_t channels = random.pick({3, 16, 72});
    const Shape shape{2, random.pick({17, 20}), random.pick({19, 24}), channels};
    const Shape part = random.pick<Shape>({{channels}, {1, 1, 1, channels}, {2, 1, 1, channels}});
    const bool is_first = random.chance(0.5);
    const Grid p = Grid::any(random, 0.1), q = Grid::any(random, 0.07);
    const Tensor a = p.bytes(random, is_first ? part : shape);
    const Tensor b = q.bytes(random, is_first ? shape : part);
    const Tensor real_a = p.real(a), real_b = q.real(b);
    const Numbers expected = tabulate(shape, [&](const Shape& at) {
      return naive({kind}, DType::float64, {element(real_a, at), element(real_b, at)});
    });
    const Grid out = Grid::around(random, expected);
    const Tensor got = run_graph({a, b}, [&](const Values& v) -> Values {
      return {out.quantize(map(kind, p.dequantize(v[0]), q.dequantize(v[1])))};
    })[0];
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
