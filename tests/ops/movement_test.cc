// The ops that arrange elements, against index arithmetic on seeded random shapes.
#include <algorithm>
#include <numeric>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "support/run_graph.h"
#include "support/tensors.h"

namespace forerun::testing {
namespace {

// Extents lie on both sides of every tile size.
Tensor random_input(Random& random, int64_t most_elements = 3000) {
  Shape shape;
  for (int64_t axis = random.integer(1, 5); axis > 0; --axis) {
    const int64_t extent = random.pick({1, 2, 3, 4, 5, 9, 16, 19, 33, 70});
    shape.insert(static_cast<int>(random.integer(0, shape.rank())),
                 shape.count() * extent <= most_elements ? extent : 1);
  }
  const DType dtype = random.pick({DType::uint8, DType::int16, DType::float32, DType::int64});
  return random.tensor(shape, dtype, 0, 250);
}

// Whether `got` has `shape`, and at each index the element of x that `source` moves the index to.
// Where that is outside x the element is `fill`.
::testing::AssertionResult reads(const Tensor& got, const Shape& shape, const Tensor& x,
                                 const std::function<Shape(Shape)>& source, double fill = 0) {
  if (got.shape() != shape) return ::testing::AssertionFailure() << to_string(got.shape());
  const std::vector<double> values = doubles(x);
  std::vector<double> expected;
  for_each_index(shape, [&](const Shape& index) {
    const Shape from = source(index);
    bool inside = true;
    for (int axis = 0; axis < x.rank(); ++axis) {
      inside = inside && from[axis] >= 0 && from[axis] < x.shape()[axis];
    }
    expected.push_back(inside ? values[flat_index(x.shape(), from)] : fill);
  });
  return is_close(got, expected, 0) << " from " << to_string(Type::of(x));
}

Tensor run_on(const Tensor& x, const std::function<Value(Value)>& build) {
  return run_graph({x}, [&](const Values& in) { return Values{build(in[0])}; })[0];
}

void expect_transpose(const Tensor& x, const Ints& order) {
  Shape shape;
  for (const int64_t axis : order) shape.push_back(x.shape()[static_cast<int>(axis)]);
  const Tensor got = run_on(x, [&](Value in) { return transpose(in, order); });
  EXPECT_TRUE(reads(got, shape, x, [&](Shape index) {
    Shape from = index;
    for (int axis = 0; axis < x.rank(); ++axis) from[static_cast<int>(order[axis])] = index[axis];
    return from;
  })) << list_text(order);
}

TEST(Movement, Transpose) {
  Random random(1);
  for (int round = 0; round < trials(80); ++round) {
    const Tensor x = random_input(random);
    Ints order(x.rank());
    std::iota(order.begin(), order.end(), 0);
    for (int axis = 1; axis < x.rank(); ++axis)
      std::swap(order[axis], order[random.integer(0, axis)]);
    expect_transpose(x, order);
  }
}

TEST(Movement, TransposePicturesAndFilters) {
  Random random(2);
  for (const DType dtype : {DType::uint8, DType::float32}) {
    for (const int64_t channels : {2, 3, 4}) {
      expect_transpose(random.tensor({2, channels, 5, 7}, dtype, 0, 250), {0, 2, 3, 1});
      expect_transpose(random.tensor({2, 5, 7, channels}, dtype, 0, 250), {0, 3, 1, 2});
    }
  }
  expect_transpose(random.tensor({67, 45, 3, 3}), {2, 3, 1, 0});
  expect_transpose(random.tensor({3, 3, 45, 67}), {3, 2, 0, 1});
}

TEST(Movement, TransposeManySmallMatrices) {
  Random random(9);
  for (const DType dtype : {DType::uint8, DType::float32, DType::int64}) {
    expect_transpose(random.tensor({150, 5, 3}, dtype, 0, 250), {0, 2, 1});
    expect_transpose(random.tensor({20, 3, 2, 7}, dtype, 0, 250), {1, 0, 3, 2});
  }
}

TEST(Movement, Slice) {
  Random random(3);
  for (int round = 0; round < trials(60); ++round) {
    const Tensor x = random_input(random);
    Ints axes, starts, ends, steps;
    Shape shape;
    for (int axis = 0; axis < x.rank(); ++axis) {
      const int64_t extent = x.shape()[axis], step = random.pick({1, 1, 1, 2, -1, -3});
      const int64_t skipped = random.chance() ? 0 : random.integer(0, extent - 1);
      axes.push_back(axis);
      steps.push_back(step);
      starts.push_back(step > 0 ? skipped : extent - 1 - skipped);
      ends.push_back(step > 0 ? to_end : to_front);
      shape.push_back(divide_up(extent - skipped, std::abs(step)));
    }
    const Tensor got = run_on(x, [&](Value in) {
      return apply(op::Slice{axes, steps},
                   {in, in.builder().integers(starts), in.builder().integers(ends)});
    });
    EXPECT_TRUE(reads(got, shape, x, [&](Shape index) {
      for (int axis = 0; axis < x.rank(); ++axis) {
        index[axis] = starts[axis] + index[axis] * steps[axis];
      }
      return index;
    }));
  }
}

TEST(Movement, TileAndBroadcast) {
  Random random(4);
  for (int round = 0; round < trials(60); ++round) {
    const Tensor x = random_input(random, 100);
    const bool tiles = random.chance();
    Ints repeats;
    Shape shape;
    for (const int64_t extent : x.shape()) {
      const bool grows = (tiles || extent == 1) && shape.count() < 100;
      repeats.push_back(grows ? random.pick({1, 2, 3, 21}) : 1);
      shape.push_back(extent * repeats.back());
    }
    const Tensor got = run_on(x, [&](Value in) {
      const Value counts = in.builder().integers(repeats);
      return tiles ? apply(op::Tile{}, {in, counts}) : broadcast(in, counts);
    });
    EXPECT_TRUE(reads(got, shape, x, [&](Shape index) {
      for (int axis = 0; axis < x.rank(); ++axis) index[axis] %= x.shape()[axis];
      return index;
    }));
  }
}

// The parts are computed, so that they can be written in place, and one of them comes twice.
TEST(Movement, Concat) {
  Random random(5);
  for (int round = 0; round < trials(40); ++round) {
    const Tensor x = random_input(random, 1000);
    const auto axis = static_cast<int>(random.integer(0, x.rank() - 1));
    const int64_t extent = x.shape()[axis], cut = random.integer(0, extent);
    Shape shape = x.shape();
    shape[axis] = 2 * extent + cut;
    const Tensor got = run_on(x, [&](Value in) {
      const Value whole = maximum(in, in);
      return concat({whole, slice(in, axis, 0, cut), whole}, axis);
    });
    EXPECT_TRUE(reads(got, shape, x, [&](Shape index) {
      index[axis] -= index[axis] >= extent + cut ? extent + cut : index[axis] / extent * extent;
      return index;
    }));
  }
}

int64_t padded_source(op::Pad::Mode mode, int64_t index, int64_t extent) {
  if (mode == op::Pad::constant) return index;
  if (mode == op::Pad::edge || extent == 1) return std::clamp<int64_t>(index, 0, extent - 1);
  const int64_t repeated_ends = mode == op::Pad::symmetric ? 1 : 0;
  while (index < 0 || index >= extent) {
    if (mode == op::Pad::wrap) {
      index += index < 0 ? extent : -extent;
    } else {
      index = index < 0 ? -index - repeated_ends : 2 * (extent - 1) + repeated_ends - index;
    }
  }
  return index;
}

TEST(Movement, PadInEveryModeAndBeyondTheExtent) {
  Random random(6);
  for (int round = 0; round < trials(75); ++round) {
    const auto mode = static_cast<op::Pad::Mode>(round % 5);
    const Tensor x = random_input(random, 100);
    Ints before, after;
    Shape shape;
    for (const int64_t extent : x.shape()) {
      before.push_back(shape.count() < 40 ? random.pick({0, 1, 2, 11}) : 0);
      after.push_back(shape.count() < 40 ? random.pick({0, 1, 3, 8}) : 0);
      shape.push_back(before.back() + extent + after.back());
    }
    const double fill = random.pick({0, 7});
    const Tensor got = run_on(x, [&](Value in) {
      return pad(in, before, after, mode,
                 fill == 0 ? Value() : in.builder().scalar(x.dtype(), fill));
    });
    const auto source = [&](Shape index) {
      for (int axis = 0; axis < x.rank(); ++axis) {
        index[axis] = padded_source(mode, index[axis] - before[axis], x.shape()[axis]);
      }
      return index;
    };
    EXPECT_TRUE(reads(got, shape, x, source, fill)) << "mode " << int{mode};
  }
}

TEST(Movement, BlocksAtRunTimeOffsets) {
  const Tensor x = Tensor::of<float>({3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9});
  const auto at = [](int32_t row, int32_t column) {
    return Tensor::of<int32_t>({2}, {row, column});
  };
  const Build read = [](const Values& in) {
    return Values{apply(op::DynamicSlice{}, {in[0], in[1], in[0].builder().integers({2, 1})})};
  };
  EXPECT_TRUE(is_close(run_graph({x, at(1, 2)}, read)[0], {6, 9}, 0));
  EXPECT_EQ(error_of([&] {
              run_graph({x, at(2, 0)}, read);
            }),
            "start 2 of a slice of 2 elements on axis 0 is out of range [0, 1]");

  const Build write = [](const Values& in) {
    return Values{
        apply(op::DynamicUpdate{}, {-in[0], slice(slice(in[0], 0, 0, 1), 1, 0, 2), in[1]})};
  };
  EXPECT_TRUE(is_close(run_graph({x, at(1, 9)}, write)[0], {-1, -2, -3, -4, 1, 2, -7, -8, -9}, 0));
}

TEST(Movement, Range) {
  const Build range = [](const Values& in) { return Values{apply(op::Range{}, in)}; };
  const auto run = [&](DType dtype, double start, double limit, double step) {
    return run_graph(
        {scalar_tensor(dtype, start), scalar_tensor(dtype, limit), scalar_tensor(dtype, step)},
        range)[0];
  };
  EXPECT_TRUE(is_close(run(DType::int32, 5, -3, -3), {5, 2, -1}, 0));
  for (const DType dtype : {DType::int32, DType::int64}) {
    EXPECT_TRUE(is_close(run(dtype, 9, -20, -3), {9, 6, 3, 0, -3, -6, -9, -12, -15, -18}, 0));
  }
  EXPECT_TRUE(is_close(run(DType::float32, 0.5, 1.3, 0.25), {0.5, 0.75, 1, 1.25}, 0));
}

}  // namespace
}  // namespace forerun::testing
