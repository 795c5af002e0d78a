// Making, viewing, rearranging and printing tensors.
#include <cmath>

#include "draw.h"

namespace forerun::testing {
namespace {

ByIndex elements_of(const Tensor& x) {
  return [=](const Shape& at) { return element(x, at); };
}

TEST(Making, FromListsRangesAndMemory) {
  const Tensor listed = from_list<int16_t>({{{{1, 2}}, {{3, 4}}}}, Layout::nhwc);
  EXPECT_TRUE(holds(listed, {1, 2, 1, 2}, DType::int16,
                    [](const Shape& at) { return 1 + 2 * at[1] + at[3]; }));
  EXPECT_EQ(from_list<float>({{1}, {2}}).shape(), Shape({2, 1}));
  EXPECT_TRUE(is_close(arange(1, -0.1, -0.25), {1, 0.75, 0.5, 0.25, 0}, 0));

  float memory[] = {1, 2, 3, 4};
  Tensor wrapped = Tensor::wrap({1, 2, 1, 2}, std::span(memory), Layout::nhwc);
  wrapped.at<float>({0, 1, 0, 0}) = 9;
  EXPECT_EQ(memory[1], 9);
  EXPECT_EQ(wrapped.padded_at<float>({0, 0, 0, 1}, -1), 3);
  EXPECT_EQ(wrapped.padded_at<float>({0, 0, -1, 1}, -1), -1);
  EXPECT_EQ(wrapped.padded_at<float>({0, 0, 0, 2}), 0);

  Tensor later = Tensor::describe(DType::int8, {Shape::free, 3, 2, 2}, Layout::nhwc);
  EXPECT_FALSE(later.allocated());
  EXPECT_EQ(error_of([&] {
              later.allocate({5, 4, 2, 2});
            }),
            "the shape [5, 4, 2, 2] does not fit the described [?, 3, 2, 2]");
  later.allocate({5, 3, 2, 2});
  EXPECT_EQ(later.strides(), Shape({12, 1, 6, 3}));
}

TEST(Making, RandomTensorsHaveTheirMoments) {
  const Shape shape{60, 40, 5, 3};
  const auto expect_moments = [](const Tensor& x, double center, double variance, double kurtosis) {
    double moments[5] = {};
    for (const double value : doubles(x)) {
      for (const int power : {1, 2, 4})
        moments[power] += std::pow(value - center, power) / static_cast<double>(x.count());
    }
    EXPECT_NEAR(moments[1], 0, 0.02 * std::sqrt(variance));
    EXPECT_NEAR(moments[2], variance, 0.03 * variance);
    EXPECT_NEAR(moments[4] / variance / variance, kurtosis, 0.08 * kurtosis);
  };
  expect_moments(uniform(shape, 2, 8, 1, DType::float64), 5, 3, 1.8);
  expect_moments(normal(shape, -1, 2, 1, DType::float16), -1, 4, 3);
  const double variances[] = {1.0 / 600, 2.0 / 1500, 2.0 / 600};
  for (int kind = 0; kind < 6; ++kind) {
    expect_moments(initialize(shape, static_cast<Initializer>(kind), kind), 0, variances[kind / 2],
                   kind % 2 == 0 ? 3 : 1.8);
  }
  expect_moments(dropout_mask(shape, 0.2, 1), 1, 0.25, 3.25);
  const ZoneoutMasks masks = zoneout_masks(shape, 0.2, 1);
  expect_moments(masks.mask, 0.2, 0.16, 3.25);
  EXPECT_TRUE(array_equal(masks.mask + masks.complement, ones(shape)));

  EXPECT_TRUE(
      same_bits(normal(shape, 0, 1, 7), normal(shape, 0, 1, 7, DType::float32, Layout::nhwc)));
  EXPECT_FALSE(same_bits(normal(shape, 0, 1, 7), normal(shape, 0, 1, 8)));
}

TEST(Views, CopiesKeepTheElements) {
  Draw draw(1);
  for (int round = 0; round < 150; ++round) {
    const Tensor x = draw.operand(draw.shape(), draw.dtype(), 0, 9);
    const DType dtype = draw.dtype();
    const Layout layout = x.rank() == 4 && draw.chance() ? Layout::nhwc : Layout::nchw;
    EXPECT_TRUE(holds(x.clone(), x.shape(), x.dtype(), elements_of(x)));
    EXPECT_TRUE(holds(x.cast(dtype), x.shape(), dtype, elements_of(x)));
    EXPECT_TRUE(holds(x.to(layout), x.shape(), x.dtype(), elements_of(x)));
    EXPECT_EQ(x.to(layout).layout(), layout);
    const Tensor part = draw.operand(draw.part_of(x.shape()), dtype, 0, 9);
    EXPECT_TRUE(holds(Tensor(x).fill(part), x.shape(), x.dtype(), elements_of(part)));
    EXPECT_TRUE(holds(Tensor(x).fill(7), x.shape(), x.dtype(), [](const Shape&) { return 7; }));
    const std::vector<double> flat = tabulate(part.shape(), elements_of(part));
    EXPECT_TRUE(holds(part.reshape({1, Shape::free}), {1, part.count()}, dtype,
                      [&](const Shape& at) { return flat[at[1]]; }));
  }
}

TEST(Views, ShareStorage) {
  const Tensor x = arange(0, 24).reshape({2, 3, 1, 4}).to(Layout::nhwc);
  const Tensor copy = x.clone();
  x.batch(1).slice(3, -1, -5, -3).fill(from_list<float>({-1, -2}));
  EXPECT_EQ(x.at<float>({1, 2, 0, 3}), -1);
  EXPECT_EQ(x.at<float>({1, 0, 0, 0}), -2);
  EXPECT_EQ(copy.at<float>({1, 2, 0, 3}), 23);

  const Tensor reshaped = x.reshape({1, 6, 2, 2});
  EXPECT_EQ(reshaped.data(), x.data());
  EXPECT_EQ(reshaped.strides(), Shape({24, 1, 12, 6}));
  EXPECT_EQ(reshaped.layout(), Layout::nhwc);
  EXPECT_TRUE(x.permute({0, 2, 3, 1}).is_contiguous());
  EXPECT_EQ(x.permute({0, 2, 3, 1}).permute({0, 3, 1, 2}).layout(), Layout::nhwc);
  for (const Tensor& squeezed : {x.squeeze(), x.squeeze({-2}), x.keep_axes(0b1011)}) {
    EXPECT_TRUE(holds(squeezed.unsqueeze(2), x.shape(), x.dtype(), elements_of(x)));
  }
}

TEST(Arranging, TransposesSplitsAndJoins) {
  Draw draw(2);
  for (int round = 0; round < 150; ++round) {
    const Tensor x = draw.operand(1);
    const Shape axes = draw.order(x.rank());
    Shape shape;
    for (const int64_t axis : axes) shape.push_back(x.shape()[static_cast<int>(axis)]);
    const ByIndex moved = [&](const Shape& at) {
      Shape from = at;
      for (int axis = 0; axis < at.rank(); ++axis) from[static_cast<int>(axes[axis])] = at[axis];
      return element(x, from);
    };
    const Tensor out = draw.operand(shape, x.dtype());
    transpose(x, axes, out);
    for (const Tensor& got : {out, transpose(x, axes), x.permute(axes)}) {
      EXPECT_TRUE(holds(got, shape, x.dtype(), moved));
    }

    const int axis = draw.axis(x);
    const int64_t extent = x.shape()[axis];
    shape = x.shape();
    shape[axis] = draw.integer(0, 3);
    const Tensor more = draw.operand(shape, x.dtype());
    const Tensor joined = concatenate({x, more}, draw.spell(axis, x));
    shape[axis] += extent;
    EXPECT_EQ(joined.layout(), x.layout());
    EXPECT_TRUE(holds(joined, shape, x.dtype(), [&](Shape at) {
      if (at[axis] < extent) return element(x, at);
      at[axis] -= extent;
      return element(more, at);
    }));
    const std::vector<Tensor> parts = split_sizes(joined, {extent, more.shape()[axis]}, axis);
    EXPECT_TRUE(holds(parts[1], more.shape(), x.dtype(), elements_of(more)));
    EXPECT_TRUE(holds(split(concatenate({x, x, x}, axis), 3, axis)[2], x.shape(), x.dtype(),
                      elements_of(x)));
  }
}

// The texts are those of NumPy 2.4's `print`.
TEST(Printing, LooksLikeNumPy) {
  const std::pair<Tensor, const char*> rows[] = {
      {from_list<float>({{1, -2.5F}, {0.1F, 30}}),
       "[[ 1.  -2.5]\n"
       " [ 0.1 30. ]]"},
      {from_list<float>({1e-5F, 1.5F, NAN, -INFINITY}), "[1.0e-05 1.5e+00     nan    -inf]"},
      {from_list<float>({1e7F, 2e7F}), "[1.e+07 2.e+07]"},
      {from_list<double>({1.0 / 3, 2, NAN}), "[0.33333333 2.                nan]"},
      {from_list<float>({0.1F, 3.14159F}).cast(DType::float16), "[0.1  3.14]"},
      {from_list<bool>({true, false}), "[ True False]"},
      {full({}, -3, DType::int8), "-3"},
      {full({}, 2.5), "2.5"},
      {ones({2, 0}), "[]"},
      {arange(0, 8, 1, DType::uint8).reshape({1, 2, 2, 2}).to(Layout::nhwc),
       "[[[[0 1]\n"
       "   [2 3]]\n"
       "\n"
       "  [[4 5]\n"
       "   [6 7]]]]"},
      {arange(0, 14, 0.5),
       "[ 0.   0.5  1.   1.5  2.   2.5  3.   3.5  4.   4.5  5.   5.5  6.   6.5\n"
       "  7.   7.5  8.   8.5  9.   9.5 10.  10.5 11.  11.5 12.  12.5 13.  13.5]"},
      {arange(0, 2000, 1, DType::int32).reshape({20, 100}),
       "[[   0    1    2 ...   97   98   99]\n"
       " [ 100  101  102 ...  197  198  199]\n"
       " [ 200  201  202 ...  297  298  299]\n"
       " ...\n"
       " [1700 1701 1702 ... 1797 1798 1799]\n"
       " [1800 1801 1802 ... 1897 1898 1899]\n"
       " [1900 1901 1902 ... 1997 1998 1999]]"},
  };
  for (const auto& [tensor, text] : rows) EXPECT_EQ(to_string(tensor), text);
}

TEST(Files, HoldTheLogicalOrder) {
  const Tensor x = Draw(3).tensor({2, 3, 4, 5}).to(Layout::nhwc);
  const std::string path = ::testing::TempDir() + "forerun_" + std::string(isa()) + ".npy";
  save_npy(path, x);
  EXPECT_TRUE(holds(load_npy(path), x.shape(), x.dtype(), elements_of(x)));
  std::filesystem::remove(path);
}

}  // namespace
}  // namespace forerun::testing
