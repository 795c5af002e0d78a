// Pooling and resizing, against their definitions in double precision.
#include <algorithm>
#include <cmath>

#include "graph/arrange.h"
#include "graph/ops/regions.h"
#include "graph/ops/spatial.h"
#include "support/run_graph.h"
#include "support/tensors.h"

namespace forerun::testing {
namespace {

using op::Pool;
using op::Resize;

// The result at one index, which is channels last like x.
double pooled(const Pool& op, const Shape& shape, const std::vector<double>& x,
              const Shape& index) {
  double sum = 0, largest = -HUGE_VAL, inside_count = 0, padded_count = 0;
  for_each_index(Shape(op.taps), [&](const Shape& tap) {
    Shape at = index;
    bool inside = true, padded = true;
    for (int axis = 0; axis < tap.rank(); ++axis) {
      const op::Window& window = op.window;
      const int64_t place = at[axis + 1] = index[axis + 1] * window.strides[axis] +
                                           tap[axis] * window.dilations[axis] -
                                           window.pads_before[axis];
      inside = inside && place >= 0 && place < shape[axis + 1];
      padded = padded && place < shape[axis + 1] + window.pads_after[axis];
    }
    padded_count += padded ? 1 : 0;
    if (!inside) return;
    sum += x[flat_index(shape, at)];
    largest = std::max(largest, x[flat_index(shape, at)]);
    ++inside_count;
  });
  if (op.kind == Pool::max) return largest;
  return sum / (op.kind == Pool::average ? inside_count : padded_count);
}

// A pooling of `rank` axes, and an input's shape without its channels.
std::pair<Pool, Shape> random_pool(Random& random, int rank, int64_t most_spare) {
  Pool op{.kind = random.pick({Pool::max, Pool::max, Pool::average, Pool::padded_average}),
          .ceil_mode = random.chance()};
  Shape shape{random.integer(1, 2)};
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t taps = random.integer(1, rank == 3 ? 2 : 4), dilation = random.pick({1, 1, 2});
    op.taps.push_back(taps);
    op.window.strides.push_back(random.integer(1, 3));
    op.window.dilations.push_back(dilation);
    op.window.pads_before.push_back(random.integer(0, taps - 1));
    op.window.pads_after.push_back(random.integer(0, taps - 1));
    shape.push_back(taps * dilation + random.integer(0, most_spare));
  }
  return {op, shape};
}

// Runs `op` on a channels-first copy of x, as a model of that layout would.
Tensor run_channels_first(const Op& op, const Tensor& x, const Ints& sizes = {}) {
  const auto moved = [](const Tensor& tensor, Value (*move)(Value)) {
    return run_graph({tensor}, [&](const Values& in) { return Values{move(in[0])}; })[0];
  };
  const Build build = [&](const Values& in) {
    Values operands{to_channels_last(in[0])};
    if (!sizes.empty()) operands.push_back(in[0].builder().integers(sizes));
    return Values{to_channels_first(apply(op, operands))};
  };
  return moved(run_graph({moved(x, to_channels_first)}, build)[0], to_channels_last);
}

TEST(Resampling, PoolChannelsFirst) {
  Random random(4);
  for (int round = 0; round < trials(60); ++round) {
    const std::pair<Pool, Shape> drawn = random_pool(random, 2, 50);
    Shape shape = drawn.second;
    shape.push_back(random.pick({1, 3, 9}));
    const Tensor x = random.tensor(shape, DType::float32, -120, 20);
    const Tensor got = run_channels_first(drawn.first, x);
    const std::vector<double> values = doubles(x);
    std::vector<double> expected;
    for_each_index(got.shape(), [&](const Shape& at) {
      expected.push_back(pooled(drawn.first, shape, values, at));
    });
    EXPECT_TRUE(is_close(got, expected)) << "round " << round;
  }
}

TEST(Resampling, Pool) {
  Random random(1);
  for (int round = 0; round < trials(90); ++round) {
    const int rank = 1 + round % 3;
    Pool op;
    Shape shape;
    std::tie(op, shape) = random_pool(random, rank, 12 / rank - 3);
    shape.push_back(rank == 1 ? random.pick({1, 3, 17, 64, 117, 270}) : random.pick({1, 3, 5, 18}));
    const DType dtype = op.kind == Pool::max
                            ? random.pick({DType::float32, DType::int8, DType::uint8})
                            : DType::float32;
    const Tensor x = random.tensor(shape, dtype, dtype == DType::uint8 ? 0 : -120, 120);
    const Tensor got = run_graph({x}, [&](const Values& in) { return Values{apply(op, in)}; })[0];
    const std::vector<double> values = doubles(x);
    std::vector<double> expected;
    for_each_index(got.shape(),
                   [&](const Shape& at) { expected.push_back(pooled(op, shape, values, at)); });
    EXPECT_TRUE(is_close(got, expected)) << "round " << round;
  }
}

TEST(Resampling, PoolBoxesLeavesOutWhatIsOutside) {
  const Tensor x = Tensor::of<float>({2, 2, 2, 1}, {1, 2, 3, 4, -5, -6, -7, -9});
  const Tensor boxes =
      Tensor::of<int32_t>({4, 5}, {0, -3, 1, 9, 9, 1, 1, 0, 2, 2, 0, 1, 1, 1, 2, 2, 0, 0, 2, 2});
  const std::vector<Tensor> got = run_graph({x, boxes}, [](const Values& in) {
    return Values{apply(op::PoolBoxes{false}, in), apply(op::PoolBoxes{true}, in)};
  });
  EXPECT_TRUE(is_close(got[0], {4, -7, 0, 0}));
  EXPECT_TRUE(is_close(got[1], {3, -8, 0, 0}));
}

double position(Resize::Coordinates coordinates, double at, double input, double output) {
  switch (coordinates) {
    case Resize::half_pixel_or_first:
      if (output == 1) return 0;
      [[fallthrough]];
    case Resize::half_pixel:
    case Resize::half_pixel_symmetric: return (at + 0.5) * input / output - 0.5;
    case Resize::pixel_center: return (at + 0.5) * input / output;
    case Resize::asymmetric: return at * input / output;
    case Resize::align_corners: break;
  }
  return output == 1 ? 0 : at * (input - 1) / (output - 1);
}

// The share of each input in one output.
std::vector<double> shares(const Resize& op, int64_t at, int64_t input, int64_t output) {
  const auto inputs = static_cast<double>(input), outputs = static_cast<double>(output);
  const double x = position(op.coordinates, static_cast<double>(at), inputs, outputs);
  const double shrink = op.antialias ? std::min(1.0, outputs / inputs) : 1;
  const double nearest[] = {std::floor(x), std::ceil(x), std::ceil(x - 0.5), std::floor(x + 0.5)};
  std::vector<double> weights(input);
  double total = 0;
  for (int64_t tap = -3 * input; tap < 4 * input; ++tap) {
    const double t = std::abs(static_cast<double>(tap) - x) * shrink, a = op.cubic_coefficient;
    const double cubic = t <= 1  ? (a + 2) * t * t * t - (a + 3) * t * t + 1
                         : t < 2 ? a * (t - 1) * (t - 2) * (t - 2)
                                 : 0;
    const double weight = op.method == Resize::cubic                         ? cubic
                          : op.method == Resize::linear                      ? std::max(0.0, 1 - t)
                          : static_cast<double>(tap) == nearest[op.rounding] ? 1
                                                                             : 0;
    if (op.exclude_outside && (tap < 0 || tap >= input)) continue;
    weights[std::clamp<int64_t>(tap, 0, input - 1)] += weight;
    total += weight;
  }
  for (double& weight : weights) weight /= total;
  return weights;
}

std::vector<double> resize_axis(const Resize& op, const std::vector<double>& x, const Shape& shape,
                                int axis, int64_t output) {
  const int64_t input = shape[axis], inner = shape.count(axis + 1, shape.rank());
  std::vector<double> result(shape.count(0, axis) * output * inner);
  for (int64_t at = 0; at < output; ++at) {
    const std::vector<double> weights = shares(op, at, input, output);
    for_each_index({shape.count(0, axis), input, inner}, [&](const Shape& from) {
      result[(from[0] * output + at) * inner + from[2]] +=
          weights[from[1]] * x[(from[0] * input + from[1]) * inner + from[2]];
    });
  }
  return result;
}

TEST(Resampling, EnlargementsThatEndChannelsFirst) {
  Random random(7);
  for (int round = 0; round < trials(12); ++round) {
    const Resize op{.method = random.pick({Resize::linear, Resize::cubic}),
                    .coordinates = static_cast<Resize::Coordinates>(round % 6)};
    Shape shape{random.integer(1, 2), random.integer(1, 5), random.integer(1, 20),
                random.pick({2, 3, 21})};
    const Ints sizes{random.integer(10, 20), random.integer(16, 37)};
    const Tensor x = random.tensor(shape);
    const Tensor got = run_graph({x}, [&](const Values& in) {
      return Values{to_channels_first(apply(op, {in[0], in[0].builder().integers(sizes)}))};
    })[0];
    std::vector<double> expected = doubles(x);
    for (const int axis : {1, 2}) {
      expected = resize_axis(op, expected, shape, axis, sizes[axis - 1]);
      shape[axis] = sizes[axis - 1];
    }
    EXPECT_TRUE(is_close(got.permute({0, 2, 3, 1}).contiguous(), expected)) << "round " << round;
  }
}

TEST(Resampling, Resize) {
  Random random(2);
  for (int round = 0; round < 108; ++round) {
    const auto method = static_cast<Resize::Method>(round % 3);
    const bool filters = method != Resize::nearest;
    const Resize op{.method = method,
                    .coordinates = static_cast<Resize::Coordinates>(round / 3 % 6),
                    .rounding = static_cast<Resize::Rounding>(random.integer(0, 3)),
                    .cubic_coefficient = random.pick({-0.5F, -0.75F}),
                    .exclude_outside = filters && random.chance(),
                    .antialias = filters && random.chance()};
    const int64_t rank = random.integer(1, 3);
    Shape shape{random.integer(1, 2)};
    Ints sizes;
    for (int axis = 0; axis < rank; ++axis) {
      shape.push_back(random.integer(1, 9 - 2 * rank));
      // Division by a power of two is exact, so both precisions put a tie on the same side.
      const int64_t exact =
          random.pick({1, 2, 4, 8}) + (op.coordinates == Resize::align_corners ? 1 : 0);
      sizes.push_back(filters ? random.integer(1, 11 - 2 * rank) : exact);
    }
    shape.push_back(random.pick({1, 3, 6, 19}));
    const Tensor x = random.tensor(shape, filters ? DType::float32 : DType::int8, -99, 99);
    const Tensor got = run_graph({x}, [&](const Values& in) {
      return Values{apply(op, {in[0], in[0].builder().integers(sizes)})};
    })[0];
    std::vector<double> expected = doubles(x);
    for (int axis = 1; axis <= rank; ++axis) {
      expected = resize_axis(op, expected, shape, axis, sizes[axis - 1]);
      shape[axis] = sizes[axis - 1];
    }
    EXPECT_EQ(got.shape(), shape);
    EXPECT_TRUE(is_close(got, expected)) << "round " << round;
  }
}

TEST(Resampling, ResizeChannelsFirst) {
  const Tensor x = Random(5).tensor({2, 5, 11, 3});
  const Resize op{.coordinates = Resize::asymmetric};
  const std::vector<double> taller = resize_axis(op, doubles(x), x.shape(), 1, 8);
  EXPECT_TRUE(is_close(run_channels_first(op, x, {8, 32}),
                       resize_axis(op, taller, {2, 8, 11, 3}, 2, 32), 0));
}

// 0.6 times 4 is no whole size, so the scale and the ratio of the sizes differ.
TEST(Resampling, ResizeByScale) {
  const Tensor x = Tensor::of<float>({1, 4, 1}, {1, 2, 3, 4});
  const auto resized = [&](Resize::Coordinates coordinates) {
    return run_graph({x}, [&](const Values& in) {
      const Value scales = in[0].builder().constant(Tensor::of<float>({1}, {0.6F}));
      return Values{apply(Resize{Resize::linear, coordinates}, {in[0], Value(), scales})};
    })[0];
  };
  EXPECT_TRUE(is_close(resized(Resize::half_pixel), {4.0 / 3, 3}));
  EXPECT_TRUE(is_close(resized(Resize::half_pixel_symmetric), {5.0 / 3, 10.0 / 3}));
}

// These are large enough for threads to share, and `run_graph` compares them with one thread.
TEST(Resampling, ThreadsDivideRows) {
  const Tensor x = Random(3).tensor({1, 37, 41, 24});
  const std::vector<Tensor> got = run_graph({x}, [](const Values& in) {
    const Value doubled = apply(Resize{.coordinates = Resize::asymmetric},
                                {in[0], in[0].builder().integers({74, 82})});
    return Values{apply(Pool{Pool::average, {2, 2}, {.strides = {2, 2}}}, {doubled}),
                  apply(Pool{Pool::max, {5, 5}}, {in[0]}),
                  apply(Resize{Resize::linear}, {in[0], in[0].builder().integers({90, 99})})};
  });
  EXPECT_TRUE(is_close(got[0], doubles(x)));
}

}  // namespace
}  // namespace forerun::testing
