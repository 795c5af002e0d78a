#include <cmath>

#include "graph/arithmetic.h"
#include "support/naive.h"
#include "support/run_graph.h"
#include "support/tensors.h"

namespace forerun::testing {
namespace {

using F = Function;

Tensor run_map(const Function& function, const std::vector<Tensor>& operands) {
  return run_graph(operands,
                   [&](const Values& in) { return in[0].builder().add(op::Map{function}, in); })[0];
}

::testing::AssertionResult maps_rightly(const Function& function,
                                        const std::vector<Tensor>& operands) {
  Shape shape;
  for (const Tensor& operand : operands) shape = broadcast_shapes(shape, operand.shape());
  const DType dtype = operands.back().dtype();
  const std::vector<double> expected = tabulate(shape, [&](const Shape& index) {
    std::vector<double> numbers;
    for (const Tensor& operand : operands) numbers.push_back(element(operand, index));
    return stored_as(dtype, naive(function, dtype, numbers));
  });
  return is_close(run_map(function, operands), expected, tolerance_for(dtype))
         << " in " << to_string(function.kind) << " of " << to_string(dtype);
}

Tensor run_cast(const Tensor& x, DType to) {
  return run_graph({x}, [&](const Values& in) { return Values{cast(in[0], to)}; })[0];
}

TEST(Map, ComputesEveryFunctionInEveryType) {
  Random random(1);
  for (const DType dtype : all_dtypes) {
    for (int kind = 0; kind <= F::select; ++kind) {
      const Function function{static_cast<F::Kind>(kind), kind == F::clamp ? -2 : 0.25F, 3};
      if (is_float(dtype) ? function.needs_bits() : function.needs_float()) continue;
      std::vector<Tensor> operands;
      for (int i = 0; i < function.arity(); ++i) {
        const bool condition = kind == F::select && i == 0;
        const DType type = condition ? DType::boolean : dtype;
        operands.push_back(random.tensor({67}, type, -5, type == DType::boolean ? 1 : 5));
      }
      EXPECT_TRUE(maps_rightly(function, operands));
    }
  }
}

TEST(Map, BroadcastsEitherOperand) {
  Random random(2);
  const Shape shapes[] = {{700, 3},
                          {2, 90, 50},
                          {3, 5000},
                          {33, 7, 2, 2},
                          {65, 129},
                          {2, 0, 3},
                          {2, 3, 2, 3, 2, 3, 2, 3}};
  for (int round = 0; round < 6; ++round) {
    for (const Shape& shape : shapes) {
      const DType dtype = round < 4 ? DType::float32 : random.pick({DType::int8, DType::int64});
      const auto operand = [&](DType type, double high) {
        const auto mask = static_cast<unsigned>(random.chance(0.3) ? 0 : random.integer(0, 255));
        Shape own = reduced_shape(shape, mask);
        while (own.rank() > 0 && own[0] == 1) own.erase(0);
        return random.tensor(own, type, -9, high);
      };
      const Function function{random.pick({F::subtract, F::subtract, F::less, F::select})};
      std::vector<Tensor> operands = {operand(dtype, 9), operand(dtype, 9)};
      if (function.arity() == 3) operands.insert(operands.begin(), operand(DType::boolean, 1));
      EXPECT_TRUE(maps_rightly(function, operands));
    }
  }
}

TEST(Map, RaisesToConstantPowers) {
  const Tensor x = Random(3).tensor({40}, DType::float32, -3, 3);
  for (const double exponent : {0.0, 0.5, 1.0, 2.0, 3.0, 4.0, -1.0, 2.5}) {
    EXPECT_TRUE(maps_rightly({F::power}, {x, scalar_tensor(DType::float32, exponent)})) << exponent;
  }
}

TEST(Map, KeepsNanAndInfinities) {
  const Tensor column = Tensor::of<float>({5, 1}, {NAN, INFINITY, -INFINITY, -1, 2});
  for (const F::Kind kind : {F::add, F::multiply, F::divide, F::minimum, F::maximum, F::prelu,
                             F::equal, F::not_equal, F::less, F::less_equal}) {
    EXPECT_TRUE(maps_rightly({kind}, {column, column.view({5})}));
  }
  EXPECT_TRUE(maps_rightly(F::relu(), {column}));
}

TEST(Map, WrapsAtTheEndsOfIntegers) {
  const auto check = [](F::Kind kind, int64_t a, int64_t b, int64_t expected) {
    const Tensor got = run_map({kind}, {integer_tensor(Ints{a}), integer_tensor(Ints{b})});
    EXPECT_EQ(got.values<int64_t>()[0], expected) << to_string(kind);
  };
  check(F::add, INT64_MAX, 1, INT64_MIN);
  check(F::divide, INT64_MIN, -1, INT64_MIN);
  check(F::modulo, INT64_MIN, -1, 0);
  check(F::divide, INT64_MAX, 3, 3074457345618258602);
  check(F::power, 3, 39, 4052555153018976267);
  check(F::shift_left, 1, 64, 0);
  check(F::shift_right, -5, 200, -1);
}

TEST(Map, DividesExactlyWhereQuotientsAreHuge) {
  const Tensor wholes =
      Tensor::of<int32_t>({6, 1}, {INT32_MIN, INT32_MAX, INT32_MAX - 1, -1, 0, 3});
  EXPECT_TRUE(maps_rightly({F::divide}, {wholes, wholes.view({6})}));
  for (const float a : {1e20F, -1e9F, 0.3F, 1.0F}) {
    EXPECT_TRUE(maps_rightly(
        {F::remainder}, {Tensor::of<float>({}, {a}), Tensor::of<float>({4}, {0.1F, -0.7F, 0, 3})}));
  }
  EXPECT_TRUE(maps_rightly({F::remainder},
                           {Tensor::of<float>({}, {2}), Tensor::of<float>({}, {INFINITY})}));
}

TEST(Cast, ConvertsBetweenAllTypes) {
  Random random(4);
  for (const DType from : all_dtypes) {
    for (const DType to : all_dtypes) {
      const double low = is_float(from) && is_unsigned(to) ? 0 : -120;
      const Tensor x = random.tensor({37}, from, low, from == DType::boolean ? 1 : 120);
      std::vector<double> expected = doubles(x);
      for (double& value : expected) value = stored_as(to, value);
      EXPECT_TRUE(is_close(run_cast(x, to), expected, 0))
          << to_string(from) << " to " << to_string(to);
    }
  }
}

TEST(Cast, HandlesFloatsOutOfRange) {
  const Tensor x = Tensor::of<float>({6}, {NAN, INFINITY, -1e20F, 65520, 2049, 300});
  EXPECT_TRUE(is_close(run_cast(x, DType::int32), {0, INT32_MAX, INT32_MIN, 65520, 2049, 300}, 0));
  EXPECT_TRUE(is_close(run_cast(x, DType::int64), {0, 0x1p63, -0x1p63, 65520, 2049, 300}, 0));
  EXPECT_TRUE(is_close(run_cast(x, DType::uint8), {0, 255, 0, 240, 1, 44}, 0));
  EXPECT_TRUE(is_close(run_cast(x, DType::boolean), {1, 1, 1, 1, 1, 1}, 0));
  EXPECT_TRUE(
      is_close(run_cast(x, DType::float16), {NAN, INFINITY, -INFINITY, INFINITY, 2048, 300}, 0));
}

// Small numbers have a quicker way, which must end at the right size.
TEST(Cast, RoundsLongIntegersOnce) {
  if (test_options().device != "cpu") GTEST_SKIP() << "a GPU refuses integers past 32 bits";
  std::vector<int64_t> whole;
  for (int bits = 25; bits < 63; ++bits) {
    const int64_t power = int64_t{1} << bits, tie = power + (power >> 24);
    for (const int64_t value : {power - 1, power, tie, tie + 1, -power, -power - 1, -tie, -tie - 1})
      whole.insert(whole.end(), 8, value);
  }
  const std::vector<float> rounded(whole.begin(), whole.end());
  const Shape shape{std::ssize(whole)};
  const Tensor floats = run_cast(
      Tensor::copy_of(DType::int64, shape, std::as_bytes(std::span(whole))), DType::float32);
  EXPECT_TRUE(std::ranges::equal(floats.values<float>(), rounded));
  EXPECT_EQ(doubles(run_cast(floats, DType::int64)), doubles(floats));
}

// Random formulas, long enough to need several chains, whose values are read any number of times.
TEST(MapChain, GivesWhatItsMapsGive) {
  Random random(5);
  for (int round = 0; round < trials(30); ++round) {
    const Shape shape = round % 10 == 0 ? Shape{3, 130, 24} : Shape{2, 19, random.integer(1, 20)};
    std::vector<Tensor> inputs = {random.tensor(shape)};
    for (int64_t more = random.integer(0, 11); more > 0; --more) {
      inputs.push_back(random.tensor(reduced_shape(shape, random.pick({0U, 3U, 3U, 4U, 7U}))));
    }
    Formula formula(random.integer(2, round % 10 == 0 ? 8 : 40));
    auto last = std::ssize(inputs) - 1;
    for (Term& term : formula) {
      term = {
          {random.pick({F::multiply, F::multiply, F::add, F::add, F::clamp, F::tanh, F::maximum}),
           -0.5F, 0.75F},
          {static_cast<uint8_t>(last), static_cast<uint8_t>(random.integer(0, last))}};
      if (term.function.arity() == 2 && random.chance())
        std::swap(term.operands[0], term.operands[1]);
      ++last;
    }
    const Tensor got = run_graph(inputs, [&](Values values) {
      for (const auto& [function, at] : formula) {
        values.push_back(function.arity() == 1 ? map(function, values[at[0]])
                                               : map(function.kind, values[at[0]], values[at[1]]));
      }
      return Values{values.back()};
    })[0];
    const std::vector<double> expected = tabulate(got.shape(), [&](const Shape& index) {
      std::vector<double> values;
      for (const Tensor& input : inputs) values.push_back(element(input, index));
      for (const auto& [function, at] : formula) {
        values.push_back(naive(function, DType::float32, {values[at[0]], values[at[1]]}));
      }
      return values.back();
    });
    EXPECT_TRUE(is_close(got, expected)) << "round " << round;
  }
}

}  // namespace
}  // namespace forerun::testing
