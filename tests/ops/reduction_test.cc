#include <cmath>

#include "graph/arithmetic.h"
#include "support/naive.h"
#include "support/run_graph.h"
#include "support/tensors.h"

namespace forerun::testing {
namespace {

constexpr Reduction reductions[] = {Reduction::sum, Reduction::mean, Reduction::product,
                                    Reduction::min, Reduction::max};

// [outer, length, inner], on both sides of each size at which the kernels change their ways.
const Shape line_shapes[] = {{1, 1, 1},    {600, 2, 1},  {35, 4, 1},  {41, 64, 1}, {37, 5, 1},
                             {20, 9, 1},   {19, 21, 1},  {3, 64, 1},  {5, 333, 1}, {2, 9001, 1},
                             {3, 7, 2},    {1, 2200, 3}, {2, 128, 9}, {2, 13, 70}, {1, 130, 65},
                             {1, 3, 1100}, {75, 5, 3},   {33, 15, 7}};

Tensor run_op(const Op& op, const std::vector<Tensor>& operands) {
  return run_graph(operands, [&](const Values& in) { return in[0].builder().add(op, in); })[0];
}

::testing::AssertionResult reduces_rightly(Reduction reduction, const Tensor& x, unsigned mask) {
  Ints axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if ((mask >> axis & 1) != 0) axes.push_back(axis);
  }
  const std::vector<double> expected =
      tabulate(reduced_shape(x.shape(), mask), [&](const Shape& at) {
        return stored_as(x.dtype(), naive(reduction, line_through(x, at, mask)));
      });
  const double slack = reduction == Reduction::product ? 5 : 1;  // Every factor rounds.
  return is_close(run_op(op::Reduce{reduction, axes}, {x}), expected,
                  slack * tolerance_for(x.dtype()))
         << " in reduction " << static_cast<int>(reduction) << " of " << to_string(Type::of(x))
         << " over " << list_text(axes);
}

TEST(Reduce, CombinesRowsAndColumns) {
  Random random(1);
  for (const Shape& shape : line_shapes) {
    const Tensor x = random.tensor(shape, DType::float32, 0.9, 1.1);
    for (const Reduction reduction : reductions) EXPECT_TRUE(reduces_rightly(reduction, x, 2));
  }
}

TEST(Reduce, CombinesAnyAxesOfEveryType) {
  Random random(2);
  for (const DType dtype : all_dtypes) {
    for (const Reduction reduction : reductions) {
      if (dtype == DType::boolean && reduction < Reduction::min) continue;
      const double high = dtype == DType::boolean || reduction == Reduction::product ? 1 : 99;
      const Tensor x = random.tensor({3, 2, 1, 5, 4}, dtype, high == 1 ? -1 : -20, high);
      EXPECT_TRUE(reduces_rightly(reduction, x, static_cast<unsigned>(random.integer(0, 31))));
      EXPECT_TRUE(reduces_rightly(reduction, x, 0b11000));
    }
  }
  const Tensor x = random.tensor({2, 3, 4, 5, 2}, DType::float32, 0, 1);
  for (unsigned mask = 0; mask < 32; ++mask) EXPECT_TRUE(reduces_rightly(Reduction::mean, x, mask));
}

TEST(Reduce, GivesTheIdentityOverNoElements) {
  for (const Reduction reduction : reductions) {
    EXPECT_TRUE(reduces_rightly(reduction, Tensor(DType::float32, {2, 0, 3}), 2));
  }
  const Tensor none(DType::int8, {0});
  EXPECT_TRUE(is_close(run_op(op::Reduce{Reduction::min, {0}}, {none}), {127}, 0));
  EXPECT_TRUE(is_close(run_op(op::Reduce{Reduction::max, {0}}, {none}), {-128}, 0));
}

// `run_graph` compares the bits that one thread and all threads give.
TEST(Reduce, StaysAccurateOverLongLines) {
  Tensor x(DType::float32, {1 << 20});
  for (float& value : x.values<float>()) value = 0.1F;
  for (const int64_t inner : {1, 2, 128}) {
    const Tensor mean =
        run_op(op::Reduce{Reduction::mean, {0}}, {x.view({x.count() / inner, inner})});
    EXPECT_TRUE(is_close(mean, std::vector<double>(inner, 0.1F), 1e-6));
  }
}

TEST(Reductions, KeepNan) {
  Random random(3);
  for (const Shape& shape : {Shape{9, 3, 1}, {4, 70, 1}, {1, 5000, 1}, {2, 30, 19}}) {
    Tensor x = random.tensor(shape);
    for (const float odd : {NAN, NAN, -INFINITY})
      x.values<float>()[random.integer(0, x.count() - 1)] = odd;
    for (const Reduction reduction : {Reduction::sum, Reduction::min, Reduction::max}) {
      EXPECT_TRUE(reduces_rightly(reduction, x, 2));
    }
    const auto first = [&](const Shape& at) {
      return naive_arg_reduce(line_through(x, at, 2), true);
    };
    EXPECT_TRUE(
        is_close(run_op(op::ArgReduce{true, 1}, {x}), tabulate(reduced_shape(shape, 2), first), 0));
    EXPECT_TRUE(is_close(run_op(op::Softmax{1}, {x}), naive_softmax(x, 1, false)));
  }
}

TEST(ArgReduce, FindsTheFirstOrLastOfEquals) {
  Random random(4);
  const auto check = [&](const Shape& shape, DType dtype) {
    const double high = dtype == DType::boolean ? 1 : shape[1] < 50 ? 2 : 120;
    const Tensor x =
        random.tensor(shape, DType::int8, dtype >= DType::uint8 ? 0 : -high, high).cast(dtype);
    const bool largest = random.chance();
    for (const bool last : {false, true}) {
      const std::vector<double> expected = tabulate(reduced_shape(shape, 2), [&](const Shape& at) {
        return naive_arg_reduce(line_through(x, at, 2), largest, last);
      });
      EXPECT_TRUE(is_close(run_op(op::ArgReduce{largest, 1, false, last}, {x}), expected, 0))
          << to_string(Type::of(x));
    }
  };
  for (const Shape& shape : line_shapes) check(shape, DType::float32);
  check({1, 120'000, 1}, DType::float32);
  for (const DType dtype : all_dtypes) check({3, 9, random.integer(1, 3)}, dtype);
}

TEST(Accumulate, RunsEitherWayWithOrWithoutTheElement) {
  Random random(5);
  for (unsigned flags = 0; flags < 32; ++flags) {
    const op::Accumulate op{flags % 2 == 0 ? Reduction::sum : Reduction::product, 1,
                            (flags & 2) != 0, (flags & 4) != 0};
    const DType dtype = flags < 16 ? DType::float32 : all_dtypes[flags % 11];
    const int64_t inner = (flags & 8) != 0 ? random.pick({21, 70}) : random.integer(1, 2);
    const Tensor x =
        random.tensor({random.pick({2, 37}), random.integer(1, 6), inner}, dtype, -3, 3);
    const std::vector<double> expected = tabulate(x.shape(), [&](const Shape& at) {
      const std::vector<double> line = line_through(x, at, 2);
      const auto cut = line.begin() + at[1] + (op.exclusive == op.reverse ? 1 : 0);
      return stored_as(dtype, naive(op.reduction, op.reverse ? std::vector(cut, line.end())
                                                             : std::vector(line.begin(), cut)));
    });
    EXPECT_TRUE(is_close(run_op(op, {x}), expected, tolerance_for(dtype))) << flags;
  }
}

TEST(Softmax, NormalisesRowsAndColumns) {
  Random random(6);
  const auto check = [&](const Shape& shape, DType dtype) {
    const Tensor x = random.tensor(shape, dtype, 990, 1000);
    for (const bool logarithm : {false, true}) {
      EXPECT_TRUE(is_close(run_op(op::Softmax{1, logarithm}, {x}), naive_softmax(x, 1, logarithm),
                           tolerance_for(dtype)))
          << to_string(Type::of(x));
    }
  };
  for (const Shape& shape : line_shapes) check(shape, DType::float32);
  check({70, 301, 1}, DType::float32);
  check({2, 5, 3}, DType::float16);
  check({2, 5, 3}, DType::float64);
}

TEST(Softmax, LogarithmKeepsWhatIsTinyBesideOne) {
  for (const auto& [dtype, gap] : {std::pair(DType::float32, 18.0), {DType::float64, 40.0}}) {
    for (const int64_t length : {3, 40}) {
      std::vector<double> line(length, -gap);
      line[0] = 0;
      const Tensor got = run_op(op::Softmax{0, true}, {from_doubles(dtype, {length}, line)});
      EXPECT_TRUE(
          is_close(got.view({1}), {-std::log1p(static_cast<double>(length - 1) * std::exp(-gap))}));
    }
  }
}

TEST(InstanceNorm, NormalisesColumnsAboutAnyMeanWithoutStoringSquares) {
  Random random(31);
  for (const Shape& shape :
       {Shape{2, 5, 3}, {2, 131, 7}, {1, 2500, 32}, {3, 300, 70}, {1, 9, 4200}}) {
    const Tensor x = random.tensor(shape, DType::float32, 10, 20);
    const Build build = [](const Values& v) { return Values{standardize(v[0], {1}, 1e-3)}; };
    std::vector<double> expected(x.count());
    for (int64_t at = 0; at < shape[0] * shape[2]; ++at) {
      const int64_t image = at / shape[2], channel = at % shape[2];
      const std::vector<double> line = line_through(x, {image, 0, channel}, 2);
      const double mean = naive(Reduction::mean, line);
      double variance = 0;
      for (const double one : line)
        variance += std::pow(one - mean, 2) / static_cast<double>(shape[1]);
      for (int64_t i = 0; i < shape[1]; ++i)
        expected[(image * shape[1] + i) * shape[2] + channel] =
            (line[i] - mean) / std::sqrt(variance + 1e-3);
    }
    EXPECT_TRUE(is_close(run_graph({x}, build)[0], expected)) << to_string(shape);
    EXPECT_TRUE(has_step("Variance", x, build));
  }
}

TEST(LayerNorm, NormalisesRowsAboutAnyMean) {
  Random random(7);
  const auto check = [&](const Shape& shape, DType dtype, size_t operand_count) {
    const op::LayerNorm op{1e-3F, random.chance(0.7)};
    const int64_t length = shape[1];
    const std::vector<Tensor> operands = {random.tensor(shape, dtype, 10, 20),
                                          random.tensor({length}, dtype),
                                          random.tensor({length}, dtype)};
    std::vector<double> expected;
    for (int64_t row = 0; row < shape[0]; ++row) {
      const std::vector<double> line = line_through(operands[0], {row, 0}, 2);
      const double mean = op.center ? naive(Reduction::mean, line) : 0;
      double variance = 0;
      for (const double x : line) variance += std::pow(x - mean, 2) / static_cast<double>(length);
      for (int64_t i = 0; i < length; ++i) {
        const double scale = operand_count > 1 ? element(operands[1], {i}) : 1;
        const double bias = operand_count > 2 ? element(operands[2], {i}) : 0;
        expected.push_back((line[i] - mean) / std::sqrt(variance + op.epsilon) * scale + bias);
      }
    }
    const Tensor got = run_op(op, {operands.begin(), operands.begin() + operand_count});
    EXPECT_TRUE(is_close(got, expected, 5 * tolerance_for(dtype))) << to_string(Type::of(got));
  };
  for (const Shape& shape : {Shape{3, 1}, {20, 4}, {35, 17}, {70, 384}, {2, 2500}}) {
    for (const size_t count : {1, 2, 3}) check(shape, DType::float32, count);
  }
  check({3, 9}, DType::float16, 3);
  check({3, 9}, DType::float64, 3);
}

}  // namespace
}  // namespace forerun::testing
