// Convolutions of every kind against one naive loop.

#include <algorithm>
#include <cmath>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/spatial.h"
#include "support/naive_convolution.h"
#include "support/run_graph.h"
#include "support/tensors.h"

namespace forerun::testing {
namespace {

// Runs the problem with a random epilogue, and with constant or run-time weights.
void check(const ConvolutionProblem& p, Random& random) {
  SCOPED_TRACE(to_string(p.x) + " * " + to_string(p.weights) + " by " +
               list_text(p.window.strides));
  const Shape result = result_geometry(p).first;
  const Tensor x = random.tensor(p.x), weights = random.tensor(p.weights);
  const Tensor bias = random.tensor({result.back()}), residual = random.tensor(result);
  const bool has_bias = random.chance(), has_residual = random.chance(),
             constant = random.chance(0.8);
  const int64_t activation = random.integer(0, 2);

  std::vector<double> expected = convolve(p, x, weights);
  const std::vector<double> biases = doubles(bias), residuals = doubles(residual);
  for (size_t i = 0; i < expected.size(); ++i) {
    double& y = expected[i];
    y += (has_bias ? biases[i % biases.size()] : 0) - (has_residual ? residuals[i] : 0);
    y = activation == 0 ? y : activation == 1 ? std::clamp(y, -1.0, 60.0) : y / (1 + std::exp(-y));
  }
  const Tensor got = run_graph({x, weights, residual}, [&](const Values& in) -> Values {
    Builder& builder = in[0].builder();
    const Values operands = {in[0], constant ? builder.constant(weights) : in[1],
                             has_bias ? builder.constant(bias) : Value()};
    Value y = p.transposed ? apply(op::ConvTranspose{p.window, p.groups}, operands)
                           : apply(op::Conv{p.window, p.groups}, operands);
    if (has_residual) y = y + -in[2];  // A residual in the arena, which can be overwritten.
    return {activation == 0 ? y : activation == 1 ? clamp(y, -1, 60) : map(Function::swish, y)};
  })[0];
  EXPECT_EQ(to_string(got.shape()), to_string(result));
  EXPECT_TRUE(is_close(got, expected, 2e-5));
}

ConvolutionProblem random_problem(Random& random, bool transposed, bool depthwise) {
  const int axes = random.pick({1, 2, 2, 2, 3});
  ConvolutionProblem p{.x = {random.integer(1, 2)}, .transposed = transposed};
  if (random.chance()) p.window.padding = op::Window::same;
  for (int axis = 0; axis < axes; ++axis) {
    const int64_t taps = axes == 3 ? random.integer(1, 3) : random.pick({1, 2, 3, 3, 5, 7});
    const int64_t dilation = random.pick({1, 1, 1, 2});
    const int64_t span = (taps - 1) * dilation + 1;
    p.weights.push_back(taps);
    p.window.dilations.push_back(dilation);
    p.window.strides.push_back(random.pick({1, 1, 2, 3}));
    p.window.pads_before.push_back(random.integer(0, span / 2));
    p.window.pads_after.push_back(random.integer(transposed ? -1 : 0, (span - 1) / 2));
    const bool any_size = transposed || p.window.padding == op::Window::same;
    p.x.push_back((any_size ? 1 : span) + random.integer(0, axes == 3 ? 2 : 20 / axes));
  }
  if (axes == 2 && random.chance()) {  // Square windows have kernels of their own.
    p.weights[1] = p.weights[0];
    p.x[2] = p.x[1] + random.integer(0, 3);
    for (Ints* list :
         {&p.window.strides, &p.window.dilations, &p.window.pads_before, &p.window.pads_after})
      (*list)[1] = (*list)[0];
  }
  p.groups = depthwise ? random.pick({2, 5, 16, 19, 40}) : random.pick({1, 1, 1, 3});
  const int64_t inputs = depthwise ? 1 : random.pick({1, 2, 3, 8});
  const int64_t outputs =
      depthwise ? random.pick({1, 1, 2}) : random.pick({1, 3, 5, 8, 11, 16, 24, 37, 70});
  p.x.push_back(inputs * p.groups);
  p.weights.append({inputs, outputs * p.groups});
  return p;
}

TEST(Convolution, MatchesTheNaiveLoopOnRandomWindows) {
  Random random(1);
  for (int trial = 0; trial < trials(300); ++trial) {
    check(random_problem(random, trial % 4 == 0, trial % 3 == 0), random);
  }
}

// Large enough for Winograd, for several blocks of rows, and for threads.
TEST(Convolution, MatchesTheNaiveLoopOnLargerLayers) {
  Random random(2);
  const op::Window same{{1, 1}, {1, 1}, op::Window::same},
      halving{{2, 2}, {1, 1}, op::Window::same};
  const op::Window uneven{{1, 1}, {1, 1}, op::Window::listed, {0, 2}, {1, 0}};
  for (const ConvolutionProblem& p : {
           ConvolutionProblem{{2, 23, 18, 35}, {3, 3, 35, 40}, 1, same},
           ConvolutionProblem{{1, 14, 14, 32}, {3, 3, 32, 136}, 1, uneven},
           ConvolutionProblem{{1, 6, 7, 90}, {3, 3, 90, 24}, 1, halving},
           ConvolutionProblem{{1, 4, 5, 202}, {3, 3, 202, 24}, 1, halving},
           ConvolutionProblem{{2, 7, 7, 96}, {3, 3, 96, 80}, 1, same},
           ConvolutionProblem{{1, 30, 33, 20}, {5, 3, 20, 2}, 1, same},
           ConvolutionProblem{{1, 27, 31, 24}, {3, 3, 24, 24}, 1, same},
           ConvolutionProblem{{1, 31, 29, 24}, {1, 1, 24, 88}, 1, same},
           ConvolutionProblem{{1, 5, 5, 96}, {1, 1, 96, 330}, 1, same},
           ConvolutionProblem{{2, 50, 3, 1}, {4, 3, 1, 8}, 1, same},
           ConvolutionProblem{{1, 21, 4, 2}, {3, 5, 2, 11}, 1, halving},
           ConvolutionProblem{{1, 40, 1, 8}, {4, 1, 8, 16}, 1, same},
           ConvolutionProblem{{1, 41, 37, 3}, {3, 3, 3, 32}, 1, halving},
           ConvolutionProblem{{1, 9, 11, 5}, {3, 3, 1, 15}, 5, same},
           ConvolutionProblem{{2, 28, 30, 72}, {3, 3, 1, 72}, 72, same},
           ConvolutionProblem{{1, 37, 28, 88}, {5, 5, 1, 88}, 88, halving},
           ConvolutionProblem{{1, 12, 12, 32}, {4, 4, 32, 16}, 1, halving, true},
           ConvolutionProblem{{1, 20, 23, 96}, {3, 3, 24, 96}, 4, same},
           ConvolutionProblem{{2, 14, 14, 80}, {3, 3, 16, 95}, 5, uneven},
           ConvolutionProblem{{1, 7, 8, 144}, {3, 3, 72, 152}, 2, same},
           ConvolutionProblem{{1, 29, 31, 48}, {3, 3, 8, 48}, 6, halving},
           ConvolutionProblem{
               {2, 11, 19, 40}, {5, 5, 1, 40}, 40, {{1, 1}, {2, 2}, op::Window::same}},
           ConvolutionProblem{{1, 14, 25, 19},
                              {3, 3, 1, 19},
                              19,
                              {{1, 1}, {3, 3}, op::Window::listed, {1, 4}, {0, 2}}},
           ConvolutionProblem{
               {1, 8, 8, 256}, {3, 3, 128, 256}, 2, same},  // Fewer tiles than threads.
           ConvolutionProblem{{1, 13, 9, 38}, {3, 3, 2, 38}, 19, same},
           ConvolutionProblem{{2, 9, 11, 32}, {3, 3, 4, 32}, 8, halving},
           ConvolutionProblem{{1, 8, 7, 21}, {3, 3, 3, 14}, 7, same},
           ConvolutionProblem{{1, 5, 6, 20}, {4, 4, 2, 30}, 10, halving, true},
       }) {
    check(p, random);
  }
}

// The CPU takes each region of the result with only the taps that reach the picture from there.
TEST(Convolution, MatchesTheNaiveLoopWhereMostTapsReadPadding) {
  Random random(7);
  for (const ConvolutionProblem& p : {
           ConvolutionProblem{
               {2, 28, 27, 20}, {3, 3, 20, 24}, 1, {{1, 1}, {12, 24}, op::Window::same}},
           ConvolutionProblem{
               {1, 40, 33, 70}, {3, 2, 70, 200}, 1, {{2, 1}, {17, 30}, op::Window::same}},
           ConvolutionProblem{
               {1, 300, 18}, {4, 9, 22}, 2, {{3}, {70}, op::Window::listed, {210}, {0}}},
           // Some outputs meet no input at all.
           ConvolutionProblem{
               {1, 60, 8}, {2, 8, 16}, 1, {{1}, {100}, op::Window::listed, {200}, {150}}},
       }) {
    for (int trial = 0; trial < trials(3); ++trial) check(p, random);
  }
}

// On the CPU these take Winograd's method along one axis, unless their weights come at run time.
TEST(Convolution, MatchesTheNaiveLoopOnLongWindows) {
  Random random(4);
  const auto same = [](const Ints& strides, const Ints& dilations) {
    return op::Window{strides, dilations, op::Window::same};
  };
  const op::Window causal{{1}, {3}, op::Window::listed, {6}, {0}};
  for (const ConvolutionProblem& p : {
           ConvolutionProblem{{2, 70, 72}, {3, 72, 90}, 1, causal},
           ConvolutionProblem{{1, 61, 64}, {4, 64, 70}, 1, same({1}, {1})},
           ConvolutionProblem{{1, 95, 48}, {11, 48, 56}, 1, same({1}, {2})},
           ConvolutionProblem{{1, 13, 14, 27}, {5, 5, 27, 40}, 1, same({1, 1}, {1, 1})},
           ConvolutionProblem{{2, 19, 5, 64}, {7, 1, 64, 48}, 1, same({1, 1}, {1, 1})},
           ConvolutionProblem{{1, 9, 23, 40}, {3, 3, 40, 64}, 1, same({2, 1}, {1, 2})},
           ConvolutionProblem{{1, 4, 8, 5, 32}, {3, 3, 3, 32, 32}, 1, same({1, 1, 1}, {1, 1, 1})},
       }) {
    for (int trial = 0; trial < trials(2); ++trial) check(p, random);
  }
}

TEST(Convolution, MatchesTheNaiveLoopOnLargeDepthwiseWindows) {
  Random random(12);
  for (int trial = 0; trial < trials(40); ++trial) {
    const int64_t channels = random.pick({9, 16, 37});
    ConvolutionProblem p{.x = {random.integer(1, 2)}, .groups = channels};
    for (const int64_t taps :
         random.pick({Ints{31}, Ints{8}, Ints{9, 9}, Ints{10, 1}, Ints{3, 13}})) {
      const int64_t dilation = random.pick({1, 1, 3}), span = (taps - 1) * dilation;
      p.weights.push_back(taps);
      p.window.strides.push_back(1);
      p.window.dilations.push_back(dilation);
      p.window.pads_before.push_back(random.integer(span / 2, span));
      p.window.pads_after.push_back(random.integer(span / 2, span));
      p.x.push_back(random.integer(7, taps == 8 ? 800 : 40));
    }
    p.x.push_back(channels);
    p.weights.append({1, channels * random.pick({1, 1, 2})});
    check(p, random);
  }
  const op::Window same{{1, 1}, {1, 1}, op::Window::same};
  check({{1, 7, 9, 256}, {7, 7, 1, 256}, 256, same}, random);
  check({{1, 7, 6, 1024}, {5, 5, 1, 1024}, 1024, same}, random);
}

// A part that is also an output is copied into the concatenation, and others are computed there.
TEST(Convolution, GivesTheSameBitsWithinAConcatenation) {
  Random random(13);
  const op::Window same{{1, 1}, {1, 1}, op::Window::same};
  for (int trial = 0; trial < trials(12); ++trial) {
    Tensor x = random.tensor({random.integer(1, 2), random.integer(9, 20), 17, 32});
    if (trial % 3 == 0) std::fill_n(x.values<float>().data(), 32 * 17 * 5, 0);  // Direct tiles.
    const std::vector<Tensor> weights{random.tensor({1, 1, 32, random.pick({1, 3, 21, 33})}),
                                      random.tensor({3, 3, 32, 40}), random.tensor({3, 3, 16, 32}),
                                      random.tensor({2, 2, 32, random.pick({1, 9, 17})})};
    const Function activation =
        random.pick({Function(), Function::relu(), Function{Function::tanh}});
    const int64_t axis = trial % 4 == 3 ? 2 : 3;
    const auto layers = [&](const Values& in) {
      const auto layer = [&](const auto& op, int index) {
        return map(activation, apply(op, {in[0], in[0].builder().constant(weights[index])}));
      };
      Values all{layer(op::Conv{same, 2}, 2), in[0]};
      if (axis == 3)
        all.insert(all.end(), {layer(op::Conv{same}, 0), layer(op::Conv{same}, 1),
                               layer(op::ConvTranspose{same}, 3)});
      all.push_back(concat(all, axis));
      return all;
    };
    const Tensor got =
        run_graph({x}, [&](const Values& in) { return Values{layers(in).back()}; })[0];
    EXPECT_TRUE(same_bits(got, run_graph({x}, layers).back())) << trial;
  }
}

TEST(Convolution, FiltersEachColourOfAWidePicture) {
  Random random(21);
  for (int trial = 0; trial < trials(24); ++trial) {
    const int64_t colours = random.integer(2, 4), copies = colours == 2 ? random.integer(1, 2) : 1;
    check(
        {.x = {random.integer(1, 2), random.integer(1, 6), random.pick({32, 47, 64, 81}), colours},
         .weights = {random.pick({1, 3, 5}), random.pick({1, 3, 11}), 1, colours * copies},
         .groups = colours,
         .window = {.strides = {random.integer(1, 2), random.pick({1, 1, 2})},
                    .dilations = {1, random.integer(1, 2)},
                    .padding = op::Window::same}},
        random);
  }
}

TEST(Convolution, TakesSequencesOfAnyLength) {
  Random random(5);
  const op::Window window{{1}, {2}, op::Window::listed, {1}, {2}};
  const Tensor weights = random.tensor({7, 64, 64});
  const Graph graph = build_graph(
      {{DType::float32, Shape{Shape::free, Shape::free, 64}}}, [&](const Values& in) -> Values {
        return {apply(op::Conv{window}, {in[0], in[0].builder().constant(weights)})};
      });
  const LoadedGraph loaded(graph);
  for (const int64_t length : {10, 11, 17, 18, 50}) {
    const Tensor x = random.tensor({2, length, 64});
    EXPECT_TRUE(is_close(loaded.run({x})[0],
                         convolve({x.shape(), weights.shape(), 1, window}, x, weights), 2e-5));
  }
  EXPECT_THROW(loaded.run({random.tensor({1, 9, 64})}), Error);
}

// On the CPU these run as one pipeline of lines.
TEST(Convolution, MatchesTheNaiveLoopInChains) {
  Random random(4);
  const op::Window same{{1, 1}, {1, 1}, op::Window::same},
      halving{{2, 2}, {1, 1}, op::Window::same};
  std::vector<ConvolutionProblem> layers = {
      {{}, {3, 3, 2, 20}, 1, same},     {{}, {3, 3, 1, 20}, 20, same},
      {{}, {1, 1, 20, 24}, 1, same},    {{}, {1, 1, 24, 84}, 1, same},
      {{}, {5, 5, 1, 84}, 84, halving}, {{}, {1, 1, 84, 6}, 1, same}};
  const Tensor x = random.tensor({3, 61, 55, 2});
  std::vector<Tensor> weights;
  Tensor expected = x;
  for (ConvolutionProblem& layer : layers) {
    layer.x = expected.shape();
    weights.push_back(random.tensor(layer.weights));
    expected = from_doubles(DType::float64, result_geometry(layer).first,
                            convolve(layer, expected, weights.back()));
  }
  const Tensor got = run_graph({x}, [&](const Values& in) -> Values {
    Value y = in[0];
    for (size_t i = 0; i < layers.size(); ++i) {
      y = apply(op::Conv{layers[i].window, layers[i].groups},
                {y, y.builder().constant(weights[i])});
    }
    return {y};
  })[0];
  EXPECT_TRUE(is_close(got, doubles(expected)));
}

TEST(Convolution, KeepsThePrecisionOfDoubles) {
  Random random(6);
  const ConvolutionProblem p{
      {2, 6, 7, 600}, {1, 2, 300, 38}, 2, {{1, 2}, {1, 1}, op::Window::same}};
  const Tensor x = random.tensor(p.x, DType::float64);
  const Tensor weights = random.tensor(p.weights, DType::float64);
  const Tensor got =
      LoadedGraph(build_graph({Type::of(x), Type::of(weights)}, [&](const Values& in) {
        return Values{apply(op::Conv{p.window, p.groups}, in)};
      })).run({x, weights})[0];
  EXPECT_TRUE(is_close(got, convolve(p, x, weights), 1e-13));
}

TEST(Convolution, IsExactOnIntegers) {
  Random random(3);
  const ConvolutionProblem p{{1, 6, 7, 4}, {3, 2, 2, 6}, 2, {{1, 2}, {1, 1}, op::Window::same}};
  const Tensor x = random.tensor(p.x, DType::int32, -9000, 9000);
  const Tensor weights = random.tensor(p.weights, DType::int32, -9000, 9000);
  const Tensor got = run_graph({x, weights}, [&](const Values& in) -> Values {
    return {apply(op::Conv{p.window, p.groups}, in)};
  })[0];
  EXPECT_TRUE(is_close(got, convolve(p, x, weights), 0));
}

}  // namespace
}  // namespace forerun::testing
