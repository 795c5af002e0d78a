#include <cmath>

#include "core/sizes.h"
#include "draw.h"

namespace forerun::testing {
namespace {

using F = Function;
using Argument = const TensorOrScalar&;

struct Binary {
  F::Kind kind;
  Tensor (*fresh)(Argument, Argument);
  void (*into)(Argument, Argument, const Tensor&) = nullptr;
  Tensor& (Tensor::*in_place)(Argument) = nullptr;
  bool swapped = false;
};

const Binary binaries[] = {{F::add, operator+, add, &Tensor::operator+= },
                            {F::subtract, operator-, subtract, &Tensor::operator-= },
                             {F::multiply, operator*, multiply, &Tensor::operator*= },
                              {F::divide, operator/, divide, &Tensor::operator/= },
                               {F::power, pow, pow}, {F::minimum, minimum}, {F::maximum, maximum},
                               {F::bit_and, operator& },
                                {F::bit_or, operator| },
                                 {F::equal, operator== },
                                  {F::not_equal, operator!= },
                                   {F::less, operator<},
                                    {F::less_equal, operator<= },
                                     {F::less, operator>, nullptr, nullptr, true},
                                     {F::less_equal, operator>=, nullptr, nullptr, true}};

void check_binary(const Binary& op, Draw& draw) {
  const DType dtype = draw.dtype();
  const Function function{op.kind};
  if (function.needs_bits() && is_float(dtype)) return;
  const Shape whole = draw.shape();
  const Tensor a = draw.operand(draw.part_of(whole), dtype, -4, 4);
  const Tensor b = draw.operand(draw.part_of(whole), dtype, -4, 4);
  const Shape shape = broadcast_shapes(a.shape(), b.shape());
  const DType result = function.compares() ? DType::boolean : dtype;
  const auto of = [&](double x, double y) {
    return naive(function, dtype, op.swapped ? std::vector{y, x} : std::vector{x, y});
  };
  const ByIndex expected = [&](const Shape& at) { return of(element(a, at), element(b, at)); };

  const Tensor fresh = op.fresh(a, b);
  EXPECT_TRUE(holds(fresh, shape, result, expected));
  EXPECT_EQ(fresh.layout(), shape.rank() == 4 ? (a.rank() == 4 ? a : b).layout() : Layout::nchw);
  if (dtype != DType::boolean) {
    EXPECT_TRUE(holds(op.fresh(a, 3), a.shape(), result,
                      [&](const Shape& at) { return of(element(a, at), 3); }));
    EXPECT_TRUE(holds(op.fresh(2, b), b.shape(), result,
                      [&](const Shape& at) { return of(2, element(b, at)); }));
  }
  Tensor out = draw.operand(shape, dtype);
  if (op.into != nullptr) {
    op.into(a, b, out);
    EXPECT_TRUE(holds(out, shape, dtype, expected));
  }
  if (op.in_place != nullptr) {
    EXPECT_TRUE(holds((out.fill(a).*op.in_place)(b), shape, dtype, expected));
  }
}

TEST(Arithmetic, BinaryOperationsInEveryForm) {
  Draw draw(1);
  for (const Binary& op : binaries) {
    SCOPED_TRACE(to_string(op.kind));
    for (int round = 0; round < 60; ++round) check_binary(op, draw);
  }
}

TEST(Arithmetic, UnaryFunctions) {
  const std::pair<Function, Tensor (*)(const Tensor&)> functions[] = {{{F::negate}, operator- },
                                                                       {{F::abs}, abs},
                                                                       {{F::sign}, sign},
                                                                       {{F::floor}, floor},
                                                                       {{F::ceil}, ceil},
                                                                       {{F::round}, round},
                                                                       {F::relu(), relu},
                                                                       {{F::sqrt}, sqrt},
                                                                       {{F::rsqrt}, rsqrt},
                                                                       {{F::exp}, exp},
                                                                       {{F::log}, log},
                                                                       {{F::sin}, sin},
                                                                       {{F::cos}, cos},
                                                                       {{F::tan}, tan},
                                                                       {{F::tanh}, tanh},
                                                                       {{F::erf}, erf},
                                                                       {{F::sigmoid}, sigmoid}};
  Draw draw(2);
  for (const auto& row : functions) {
    for (const DType dtype : all_dtypes) {
      const Tensor x = draw.operand(draw.shape(), dtype);
      const DType result = row.first.needs_float() && !is_float(dtype) ? DType::float32 : dtype;
      EXPECT_TRUE(holds(row.second(x), x.shape(), result, [&](const Shape& at) {
        return naive(row.first, result, {element(x, at)});
      })) << to_string(row.first.kind);
    }
  }
}

TEST(Arithmetic, FormsOfThreeOperands) {
  Draw draw(3);
  for (int round = 0; round < 100; ++round) {
    const Tensor a = draw.operand();
    const Shape& shape = a.shape();
    const DType dtype = a.dtype();
    const Tensor b = draw.operand(draw.part_of(shape), dtype);
    const Tensor condition =
        draw.operand(draw.part_of(shape), draw.pick({DType::boolean, DType::int8}), 0, 1);
    EXPECT_TRUE(holds(where(condition, a, b), shape, dtype, [&](const Shape& at) {
      return element(element(condition, at) != 0 ? a : b, at);
    }));
    EXPECT_TRUE(
        holds(!a, shape, DType::boolean, [&](const Shape& at) { return element(a, at) == 0; }));
    EXPECT_TRUE(holds(apply<double>(a, [](double x) { return x / 2; }), shape, DType::float64,
                      [&](const Shape& at) { return element(a, at) / 2; }));
    if (dtype == DType::boolean) continue;
    EXPECT_TRUE(holds(clamp(a, 1, 5), shape, dtype,
                      [&](const Shape& at) { return std::clamp(element(a, at), 1.0, 5.0); }));
    EXPECT_TRUE(holds(add_scaled(a, 3, b), shape, dtype,
                      [&](const Shape& at) { return element(a, at) + 3 * element(b, at); }));
    const Tensor out = draw.operand(shape, dtype), before = out.clone();
    multiply_add(a, b, out, 2);
    EXPECT_TRUE(holds(out, shape, dtype, [&](const Shape& at) {
      return element(a, at) * element(b, at) + 2 * element(before, at);
    }));
  }
  const Tensor unset = full({3}, NAN);
  multiply_add(ones({3}), 2, unset, 0);
  EXPECT_TRUE(is_close(unset, {2, 2, 2}));
}

// Large enough for several tiles and threads.
TEST(Arithmetic, MixesLayoutsOfLargeTensors) {
  Draw draw(4);
  for (const Shape& shape : {Shape{1, 3, 90, 70}, {2, 40, 17, 19}, {1, 300, 5, 9}}) {
    for (int round = 0; round < 4; ++round) {
      const Tensor a = draw.operand(shape, draw.pick({DType::float32, DType::uint8}));
      const Tensor b = draw.operand(round == 0 ? Shape{shape[1], 1, 1} : shape, DType::float32);
      const Tensor out = draw.operand(shape, DType::float32);
      subtract(a, b, out);
      EXPECT_TRUE(holds(out, shape, DType::float32,
                        [&](const Shape& at) { return element(a, at) - element(b, at); }));
    }
  }
}

TEST(Arithmetic, PromotesTypes) {
  using enum DType;
  const DType rows[][3] = {{uint8, float32, float32},   {int64, float16, float16},
                           {float16, float64, float64}, {uint8, int8, int16},
                           {uint16, int64, int64},      {uint32, int8, int64},
                           {uint64, int8, float64},     {boolean, uint8, uint8}};
  for (const auto& [a, b, result] : rows) {
    EXPECT_TRUE(holds(ones({2}, a) + ones({}, b), {2}, result, [](const Shape&) { return 2; }));
    EXPECT_EQ((ones({2}, b) + ones({}, a)).dtype(), result);
  }
  EXPECT_TRUE(holds(full({2}, 51, uint8) / 255.0, {2}, float32, [](const Shape&) { return 0.2; }));
  EXPECT_EQ((ones({}, int64) + (INT64_MAX - 1)).at<int64_t>({}), INT64_MAX);
  EXPECT_EQ((ones({}, float64) * 0.1).item(), 0.1);
}

TEST(Arithmetic, OutputsMayOverlapOperands) {
  const Tensor numbers = arange(0, 4900).reshape({70, 70});
  const auto number = [](int64_t row, int64_t column) {
    return static_cast<double>(row * 70 + column);
  };
  Tensor x = numbers.clone();
  x += x.permute({1, 0});
  EXPECT_TRUE(holds(x, {70, 70}, DType::float32,
                    [&](const Shape& at) { return number(at[0], at[1]) + number(at[1], at[0]); }));
  x.fill(numbers) -= x.batch(0);
  EXPECT_TRUE(
      holds(x, {70, 70}, DType::float32, [&](const Shape& at) { return number(at[0], 0); }));
  x.fill(numbers).slice(1, 1, 70) *= x.slice(1, 0, 69);
  EXPECT_EQ(x.at<float>({0, 69}), 69 * 68);
  transpose(x.fill(numbers), {1, 0}, x);
  EXPECT_TRUE(
      holds(x, {70, 70}, DType::float32, [&](const Shape& at) { return number(at[1], at[0]); }));
}

TEST(Arithmetic, RefusesBadInputAndChangesNothing) {
  Tensor x = ones({2, 3});
  Tensor whole = ones({2, 3}, DType::uint8);
  const Tensor described = Tensor::describe(DType::float32, {2, 3});
  const std::pair<std::function<void()>, const char*> faults[] = {
      {[&] { x + ones({4}); }, "shapes [2, 3] and [4] do not broadcast"},
      {[&] {
         x += ones({5, 2, 3});
       },
       "the output has the shape [2, 3], and the result [5, 2, 3]"},
      {[&] { add(1, ones({3}), x); }, "the output has the shape [2, 3], and the result [3]"},
      {[&] {
         x.fill(ones({5, 2, 3}));
       },
       "the output has the shape [2, 3], and the result [5, 2, 3]"},
      {[&] { x /= 0; }, "the shape [2, 3] is divided by the scalar zero"},
      {[&] { x *= described; }, "the tensor of float32 [2, 3] is not allocated"},
      {[&] { add(x, x, described); }, "the tensor of float32 [2, 3] is not allocated"},
      {[&] { whole += x; }, "the output holds uint8, and the result is float32 [2, 3]"},
      {[&] { whole += 300; }, "the scalar 300 is out of the range of uint8"},
      {[&] {
         x.view({2, 3}, {0, 1}) += 1;
       },
       "the output of shape [2, 3] and strides [0, 1] overlaps itself"},
      {[&] { x& x; }, "bit_and is not defined on float32"},
      {[&] { sum(x, 2); }, "axis 2 is out of range for the shape [2, 3]"},
      {[&] { sum(x, 0, x); }, "the output has the shape [2, 3], and the result [1, 3]"},
      {[&] {
         argmax(ones({0, 2}), 0);
       },
       "the shape [0, 2] has no element to pick"},
      {[&] { top_k(x, 4); }, "axis -1 of the shape [2, 3] does not have 4 elements to pick"},
      {[&] { matmul(x, x); }, "the shapes [2, 3] and [2, 3] do not fit a matrix product"},
      {[&] { dot(x, x); }, "the shapes [2, 3] and [2, 3] do not fit a matrix product"},
      {[&] { split(x, 2, 1); }, "axis 1 of the shape [2, 3] does not split into 2 equal parts"},
      {[&] {
         split_sizes(x, {4, -1}, 1);
       },
       "the sizes [4, -1] do not add up to axis 1 of the shape [2, 3]"},
      {[&] {
         concatenate({x, ones({2, 4})}, 0);
       },
       "float32 [2, 3] and float32 [2, 4] cannot be concatenated along axis 0"},
      {[&] {
         x.reshape({4, Shape::free});
       },
       "the shape [2, 3] cannot be reshaped to [4, ?]"},
      {[&] { x.permute({1}); }, "[1] is not an order of the axes of the shape [2, 3]"},
      {[&] { x.slice(1, 0, 4); }, "the slice 0:4:1 does not fit axis 1 of the shape [2, 3]"},
      {[&] { x.batch(1, 2); }, "2 items from item 1 on do not fit the shape [2, 3]"},
      {[&] { x.squeeze({0}); }, "axis 0 of the shape [2, 3] cannot be squeezed"},
      {[&] {
         x.at<float>({0, 3});
       },
       "the index [0, 3] is outside the shape [2, 3]"},
      {[&] { x.to(Layout::nhwc); }, "the layout NHWC needs rank 4, and the shape is [2, 3]"},
      {[&] { Tensor::wrap({7}, x.values<float>()); },
       "float32 [7] takes 28 bytes, and the buffer has 24"},
      {[&] {
         from_list<float>({{1, 2}, {3}});
       },
       "a nested list has rows of the shapes [2] and [1]"}};
  for (const auto& [action, message] : faults) EXPECT_EQ(error_of(action), message);
  EXPECT_TRUE(is_close(x, std::vector<double>(6, 1), 0));
  EXPECT_TRUE(is_close(whole, std::vector<double>(6, 1), 0));
}

}  // namespace
}  // namespace forerun::testing
