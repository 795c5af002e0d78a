// Reductions, rankings and matrix products.
#include <algorithm>
#include <cmath>

#include "core/sizes.h"
#include "draw.h"

namespace forerun::testing {
namespace {

using Line = std::vector<double>;

TEST(Reductions, CombineAnyAxes) {
  Draw draw(1);
  for (int round = 0; round < 200; ++round) {
    const Tensor x = draw.operand(draw.shape(), draw.dtype(), -3, 9);
    const bool all = draw.chance(0.2), keep = draw.chance();
    unsigned mask = 0;
    Ints list;
    Shape shape;
    for (int axis = 0; axis < x.rank(); ++axis) {
      const bool reduced = all || draw.chance(0.4);
      if (reduced) mask |= 1U << axis, list.push_back(draw.spell(axis, x));
      if (keep || !reduced) shape.push_back(reduced ? 1 : x.shape()[axis]);
    }
    const Axes axes = all ? Axes() : Axes(std::span(list));
    std::vector<Line> lines;
    for_each_index(reduced_shape(x.shape(), mask),
                   [&](const Shape& at) { lines.push_back(line_through(x, at, mask)); });
    const auto gives = [&](const Tensor& got, DType dtype,
                           const std::function<double(const Line&)>& fold) {
      EXPECT_EQ(got.layout(), got.rank() == 4 && x.rank() == 4 ? x.layout() : Layout::nchw);
      return holds(got, shape, dtype,
                   [&](const Shape& at) { return fold(lines[flat_index(shape, at)]); });
    };
    const auto by = [](Reduction reduction) {
      return [=](const Line& line) { return naive(reduction, line); };
    };

    const DType own = x.dtype();
    const DType real = is_float(own) ? own : DType::float32;
    const DType total = is_float(own) ? own : is_unsigned(own) ? DType::uint64 : DType::int64;
    EXPECT_TRUE(gives(sum(x, axes, keep), total, by(Reduction::sum)));
    EXPECT_TRUE(gives(mean(x, axes, keep), real, by(Reduction::mean)));
    const double order = draw.pick({1.0, 2.0, 2.0, 3.0, HUGE_VAL});
    EXPECT_TRUE(gives(norm(x, axes, keep, order), real, [&](Line line) {
      for (double& value : line) value = std::pow(std::abs(value), std::isinf(order) ? 1 : order);
      return std::isinf(order) ? std::max(0.0, naive(Reduction::max, line))
                               : std::pow(naive(Reduction::sum, line), 1 / order);
    }));
    const Tensor out =
        ones(shape, total, shape.rank() == 4 && x.rank() == 4 ? x.layout() : Layout::nchw);
    sum(x, axes, out, 2, 3);
    EXPECT_TRUE(
        gives(out, total, [](const Line& line) { return 2 * naive(Reduction::sum, line) + 3; }));
    if (reduced_shape(x.shape(), ~mask).count() == 0) continue;
    EXPECT_TRUE(gives(min(x, axes, keep), own, by(Reduction::min)));
    EXPECT_TRUE(gives(max(x, axes, keep), own, by(Reduction::max)));
    EXPECT_TRUE(gives(argmax(x, axes, keep), DType::int64,
                      [](const Line& line) { return naive_arg_reduce(line, true); }));
    EXPECT_TRUE(gives(argmin(x, axes, keep), DType::int64,
                      [](const Line& line) { return naive_arg_reduce(line, false); }));
  }
}

TEST(Reductions, SumAHundredMillionFloatsAccurately) {
  const Tensor x = full({100'000'000}, 0.1F);
  const double total = sum(x).item();
  EXPECT_NEAR(total, 1e8 * 0.1F, 10);
  const ThreadLimit alone(1);
  EXPECT_EQ(sum(x).item(), total);
}

TEST(Reductions, SoftmaxAndTopKAlongAnyAxis) {
  Draw draw(2);
  for (int round = 0; round < 100; ++round) {
    const Tensor x = draw.operand(1);
    const int axis = draw.axis(x);
    const bool logarithm = draw.chance(), largest = draw.chance();
    const Line shares = naive_softmax(x, axis, logarithm);
    EXPECT_TRUE(holds(logarithm ? log_softmax(x, draw.spell(axis, x)) : softmax(x, axis), x.shape(),
                      is_float(x.dtype()) ? x.dtype() : DType::float32,
                      [&](const Shape& at) { return shares[flat_index(x.shape(), at)]; }));

    Shape shape = x.shape();
    shape[axis] = draw.integer(0, shape[axis]);
    const auto ranked = [&](const Shape& at) {
      std::vector<std::pair<double, int64_t>> order;
      for (const double value : line_through(x, at, 1U << axis)) {
        order.emplace_back(largest ? -value : value, order.size());
      }
      std::sort(order.begin(), order.end());
      return order[at[axis]];
    };
    const Ranking best = top_k(x, shape[axis], draw.spell(axis, x), largest);
    EXPECT_TRUE(holds(best.indices, shape, DType::int64,
                      [&](const Shape& at) { return ranked(at).second; }));
    EXPECT_TRUE(holds(best.values, shape, x.dtype(),
                      [&](const Shape& at) { return ranked(at).first * (largest ? -1 : 1); }));
  }
}

TEST(Reductions, TopKRanksNanFirstAndZerosAlike) {
  const Tensor line = from_list<float>({-0.0F, -INFINITY, NAN, 0, INFINITY, -NAN, -1});
  const Tensor rows = full({20, 7}, line);
  for (const int axis : {0, 1}) {
    const Tensor x = axis == 0 ? rows.permute({1, 0}) : rows;
    EXPECT_TRUE(is_close(top_k(x, 6, axis).indices.slice(1 - axis, 19, 20), {2, 5, 4, 0, 3, 6}, 0));
    EXPECT_TRUE(
        is_close(top_k(x, 7, axis, false).indices.slice(1 - axis, 0, 1), {1, 6, 0, 3, 4, 2, 5}, 0));
  }
}

TEST(Comparisons, OfWholeTensors) {
  const Tensor x = arange(0, 24).reshape({1, 2, 3, 4});
  EXPECT_TRUE(array_equal(x, x.to(Layout::nhwc).cast(DType::int8)));
  EXPECT_FALSE(array_equal(x, x.squeeze()));
  EXPECT_FALSE(array_equal(x, minimum(x, 22)));
  EXPECT_TRUE(array_equal(ones({0}), zeros({0})));
  EXPECT_TRUE(all_close(x * 1.000005, x));
  EXPECT_FALSE(all_close(x * 1.00002, x));
  EXPECT_TRUE(all_close(x + 0.4, x, 0, 0.5));
  EXPECT_TRUE(all_close(zeros({1}, DType::uint8), ones({1}, DType::uint8), 0, 1));
  EXPECT_TRUE(all_close(full({1}, INFINITY), full({1}, INFINITY)));
  EXPECT_FALSE(all_close(ones({1}), full({1}, INFINITY)));
  EXPECT_FALSE(all_close(full({1}, NAN), full({1}, NAN)));
}

TEST(Products, MatmulBroadcastsBatchesAndTakesVectors) {
  Draw draw(3);
  for (int round = 0; round < 150; ++round) {
    const DType dtype = draw.dtype();
    const Shape batches = draw.pick({Shape{}, {3}, {2, 3}, {2, 3}, {0, 2}});
    const int64_t rows = draw.integer(0, 7), depth = draw.integer(0, 9),
                  columns = draw.pick({1, 4, 19});
    const bool left_vector = draw.chance(0.15), right_vector = draw.chance(0.15);
    Shape left = left_vector ? Shape() : draw.part_of(batches);
    Shape right = right_vector ? Shape() : draw.part_of(batches);
    const Shape batch = broadcast_shapes(left, right);
    Shape shape = batch;
    if (!left_vector) left.push_back(rows), shape.push_back(rows);
    left.push_back(depth);
    right.push_back(depth);
    if (!right_vector) right.push_back(columns), shape.push_back(columns);
    const Tensor a = draw.operand(left, dtype), b = draw.operand(right, dtype);
    EXPECT_TRUE(holds(matmul(a, b), shape, dtype, [&](const Shape& at) {
      double total = 0;
      for (int64_t k = 0; k < depth; ++k) {
        Shape in_a = at.slice(0, batch.rank() + (left_vector ? 0 : 1)),
              in_b = at.slice(0, batch.rank());
        in_a.push_back(k);
        in_b.push_back(k);
        if (!right_vector) in_b.push_back(at.back());
        total += element(a, in_a) * element(b, in_b);
      }
      return total;
    }));
  }
}

// The order of a rank-4 tensor's axes in storage, applied to a shape or an index.
Shape as_stored(const Shape& x, Layout layout) {
  return layout == Layout::nchw ? x : Shape{x[0], x[2], x[3], x[1]};
}

TEST(Products, DotFollowsTheStoredOrder) {
  Draw draw(4);
  // A tensor and its elements, which in stored order make a matrix of rows x columns.
  const auto matrix = [&](int64_t rows, int64_t columns, DType dtype) {
    const int64_t batch = rows % 2 == 0 ? 2 : 1;
    const Tensor stored = draw.operand({batch, 1, rows / batch, columns}, dtype).contiguous();
    return std::pair(draw.chance() ? stored : stored.permute({0, 3, 1, 2}), doubles(stored));
  };
  for (int round = 0; round < 100; ++round) {
    const DType dtype = draw.dtype();
    const int64_t m = draw.integer(1, 8), depth = draw.integer(1, 8), n = draw.integer(1, 18);
    const bool flip_a = draw.chance(), flip_b = draw.chance();
    const auto a = flip_a ? matrix(depth, m, dtype) : matrix(m, depth, dtype);
    const auto b = flip_b ? matrix(n, depth, dtype) : matrix(depth, n, dtype);
    const Layout layout = a.first.layout();
    Shape shape = flip_a ? Shape{1, 1, m, 1} : a.first.shape();
    shape[layout == Layout::nchw ? 3 : 1] = n;
    const Tensor got = dot(a.first, b.first, flip_a, flip_b);
    EXPECT_EQ(got.layout(), layout);
    EXPECT_TRUE(holds(got, shape, dtype, [&](const Shape& at) {
      const int64_t place = flat_index(as_stored(shape, layout), as_stored(at, layout));
      const int64_t i = place / n, j = place % n;
      double total = 0;
      for (int64_t k = 0; k < depth; ++k) {
        total += a.second[flip_a ? k * m + i : i * depth + k] *
                 b.second[flip_b ? j * depth + k : k * n + j];
      }
      return total;
    }));
  }
}

}  // namespace
}  // namespace forerun::testing
