// Products and lookups with weights that stay compressed, against naive loops.
#include "graph/compressed.h"

#include <cmath>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/products.h"
#include "support/run_graph.h"
#include "support/tensors.h"

namespace forerun::testing {
namespace {

using Doubles = std::vector<double>;

// A stack of matrices in blocks along `axis`.
struct Blocks {
  Blocks(Random& random, const Shape& extents, int along, int64_t length)
      : shape(extents),
        axis(along),
        block(length),
        bits(random.pick({2, 4, 4, 8})),
        is_signed(random.chance()) {
    const int lowest = is_signed ? -(1 << (bits - 1)) : 0, highest = lowest + (1 << bits) - 1;
    const DType dtype = is_signed ? DType::int8 : DType::uint8;
    Shape by_block = shape;
    by_block[axis] = divide_up(shape[axis], block);
    const DType stored = random.pick({DType::float32, DType::float16, DType::bfloat16});
    scales = random.tensor(by_block, DType::float32, 0.01, 0.1).cast(stored).cast(DType::float32);
    zeros = random.tensor(random.chance() ? by_block : Shape{}, dtype, lowest, highest);
    const Doubles levels = doubles(random.tensor(shape, dtype, lowest, highest));
    bytes = Tensor::zeros(DType::uint8, {divide_up(shape.count() * bits, 8)});
    const Doubles scale = doubles(scales), zero = doubles(zeros);
    for_each_index(shape, [&](Shape at) {
      const int64_t index = flat_index(shape, at);
      const int level = static_cast<int>(levels[index]) & ((1 << bits) - 1);
      bytes.values<uint8_t>()[index * bits / 8] |= level << index * bits % 8;
      at[axis] /= block;
      const int64_t place = flat_index(by_block, at);
      values.push_back((levels[index] - zero[place % zero.size()]) * scale[place]);
    });
  }

  Value build(Builder& builder, bool rounds = false) const {
    return dequantize_blocks(unpack_integers(builder.constant(bytes), bits, is_signed, shape),
                             builder.constant(scales), builder.constant(zeros), axis, block,
                             rounds);
  }

  Shape shape;
  int axis;
  int64_t block;
  int bits;
  bool is_signed;
  Tensor bytes, scales, zeros;
  Doubles values;
};

Doubles naive_product(const Tensor& x, const Doubles& weights, bool transposed) {
  const Doubles a = doubles(x);
  const int64_t depth = x.shape().back(), columns = std::ssize(weights) / depth;
  Doubles product;
  for_each_index({x.count() / depth, columns}, [&](const Shape& at) {
    double sum = 0;
    for (int64_t k = 0; k < depth; ++k) {
      sum += a[at[0] * depth + k] * weights[transposed ? at[1] * depth + k : k * columns + at[1]];
    }
    product.push_back(sum);
  });
  return product;
}

// The labels of the steps that the CPU takes.
std::string steps_of(const std::vector<Tensor>& inputs, const Build& build) {
  Types types;
  for (const Tensor& input : inputs) types.push_back(Type::of(input));
  Profile profile;
  LoadedGraph(build_graph(types, build), {}).run(inputs, &profile);
  std::string labels;
  for (const StepTime& step : profile) labels += (labels.empty() ? "" : ", ") + step.op;
  return labels;
}

TEST(Compressed, BlocksGiveWhatTheirFloatsGive) {
  Random random(1);
  for (int trial = 0; trial < trials(48); ++trial) {
    const int64_t rows = random.pick({1, 1, 2, 3, 4, 5, 7, 13}),
                  columns = random.pick({65, 96, 113});
    const int64_t block = random.pick({16, 32, 64, 1000}), depth = random.pick({128, 192, 448, 75});
    const bool transposed = random.chance(0.7), rounds = random.chance(0.3);
    const Blocks blocks(random, transposed ? Shape{columns, depth} : Shape{depth, columns},
                        transposed ? 1 : 0, block);
    // With 127 in each group, whole numbers round to themselves.
    Tensor x = rounds ? random.tensor({rows, depth}, DType::int8, -127, 127).cast(DType::float32)
                      : random.tensor({rows, depth});
    for (int64_t at = 0; rounds && at < rows * depth; ++at) {
      if (at % depth % 16 == 0) x.values<float>()[at] = 127;
    }
    const Tensor bias = random.tensor({columns}), residual = random.tensor({rows, columns});
    Doubles expected = naive_product(x, blocks.values, transposed);
    const Doubles biases = doubles(bias), added = doubles(residual);
    for (size_t at = 0; at < expected.size(); ++at) {
      expected[at] = std::max(0.0, expected[at] + biases[at % columns] + added[at]);
    }
    const bool may_round = rounds && block < depth;
    const Tensor got = run_graph({x, residual}, [&](const Values& in) -> Values {
      Builder& builder = in[0].builder();
      const op::MatMul product{.transpose_b = transposed};
      return {
          relu(apply(product, {in[0], blocks.build(builder, may_round), builder.constant(bias)}) +
               in[1])};
    })[0];
    EXPECT_TRUE(is_close(got, expected, 2e-6)) << "trial " << trial;
  }
}

TEST(Compressed, RoundedRowsAreWithinHalfAStep) {
  Random random(2);
  Blocks blocks(random, {64, 256}, 1, 32);
  const Tensor x = random.tensor({9, 256});
  const Build build = [&](const Values& in) -> Values {
    return {apply(op::MatMul{.transpose_b = true}, {in[0], blocks.build(in[0].builder(), true)})};
  };
  const Doubles got = doubles(run_graph({x}, build)[0]),
                exact = naive_product(x, blocks.values, true);
  for (size_t at = 0; at < got.size(); ++at) {
    double bound = 0;
    for (size_t k = 0; k < 256; ++k) bound += std::abs(blocks.values[at % 64 * 256 + k]) / 254;
    EXPECT_NEAR(got[at], exact[at], bound);
  }
  EXPECT_EQ(steps_of({x}, build),
            blocks.bits == 8 ? "MatMul (8-bit weights)" : "MatMul (4-bit weights)");
}

TEST(Compressed, HalfPrecisionRoundsTheRowsForFourBits) {
  Random random(8);
  Blocks blocks(random, {64, 256}, 1, 32);
  while (blocks.bits != 4) blocks = Blocks(random, {64, 256}, 1, 32);
  const Tensor x = random.tensor({9, 256});
  const auto product = [&](bool file_rounds, Precision precision) {
    const Graph graph = build_graph({Type::of(x)}, [&](const Values& in) -> Values {
      return {apply(op::MatMul{.transpose_b = true},
                    {in[0], blocks.build(in[0].builder(), file_rounds)})};
    });
    return doubles(LoadedGraph(graph, {.precision = precision}).run({x})[0]);
  };
  EXPECT_EQ(product(false, Precision::half), product(true, Precision::f32));
  EXPECT_NE(product(false, Precision::f32), product(true, Precision::f32));
}

TEST(Compressed, InfinitiesAndNansStayInTheirRows) {
  Random random(3);
  const Blocks blocks(random, {40, 128}, 1, 32);
  Tensor x = random.tensor({3, 128});
  x.at<float>({0, 5}) = INFINITY;
  x.at<float>({1, 77}) = NAN;
  const Tensor got = run_graph({x}, [&](const Values& in) -> Values {
    return {apply(op::MatMul{.transpose_b = true}, {in[0], blocks.build(in[0].builder())})};
  })[0];
  EXPECT_TRUE(is_close(got, naive_product(x, blocks.values, true)));
}

TEST(Compressed, FloatsThatFitSixteenBitsAreHeldSo) {
  Random random(4);
  for (int trial = 0; trial < trials(24); ++trial) {
    const int64_t rows = random.pick({1, 2, 3, 4, 5, 20}), depth = random.pick({201, 530}),
                  columns = random.pick({96, 101});
    const bool transposed = random.chance(), is_widened = random.chance(),
               is_scaled = random.chance(0.3);
    const DType dtype = trial % 2 == 0 ? DType::bfloat16 : DType::float16;
    const Tensor narrow =
        random.tensor(transposed ? Shape{columns, depth} : Shape{depth, columns}).cast(dtype);
    const Tensor x = random.tensor({rows, depth}), scales = random.tensor({columns});
    Doubles expected = naive_product(x, doubles(narrow), transposed);
    for (size_t at = 0; is_scaled && at < expected.size(); ++at)
      expected[at] *= scales.values<float>()[at % columns];
    const Build build = [&](const Values& in) -> Values {
      Builder& builder = in[0].builder();
      const Value weights =
          cast(builder.constant(is_widened ? narrow.cast(DType::float32) : narrow), DType::float32);
      const Value y = apply(op::MatMul{.transpose_b = transposed}, {in[0], weights});
      return {is_scaled ? y * builder.constant(scales) : y};
    };
    EXPECT_TRUE(is_close(run_graph({x}, build)[0], expected, 2e-6)) << "trial " << trial;
    if (dtype == DType::bfloat16) {
      EXPECT_EQ(steps_of({x}, build), "MatMul (bfloat16 weights)") << "trial " << trial;
    }
  }
}

TEST(Compressed, LookupsReadTheRowsOfATable) {
  Random random(5);
  for (int trial = 0; trial < trials(6); ++trial) {
    const Blocks blocks(random, {77, 160}, 1, 32);
    const Build build = [&](const Values& in) -> Values {
      return {gather(blocks.build(in[0].builder()), in[0])};
    };
    Doubles expected;
    for (const ptrdiff_t row : {76, 0, 33, 75}) {
      expected.insert(expected.end(), blocks.values.begin() + row * 160,
                      blocks.values.begin() + (row + 1) * 160);
    }
    EXPECT_TRUE(is_close(run_graph({Tensor::of<int64_t>({2, 2}, {76, 0, 33, -2})}, build)[0],
                         expected, 1e-7));
    EXPECT_NE(error_of([&] {
                steps_of({Tensor::of<int32_t>({1}, {77})}, build);
              }).find("77 is out of range"),
              std::string::npos);
  }
}

TEST(Compressed, EachTokenMeetsOnlyItsExperts) {
  Random random(6);
  for (int trial = 0; trial < trials(8); ++trial) {
    const int64_t tokens = random.pick({1, 3, 20}), inputs = random.pick({1, 2});
    const Blocks blocks(random, {5, 40, 64}, 2, 32);
    const Tensor x = random.tensor({tokens, inputs, 1, 64}),
                 chosen = random.tensor({tokens, 2}, DType::int64, 0, 4);
    const Doubles all = naive_product(x, blocks.values, true);
    Doubles expected;
    for_each_index({tokens, 2, 40}, [&](const Shape& at) {
      expected.push_back(
          all[((at[0] * inputs + at[1] % inputs) * 5 + chosen.at<int64_t>({at[0], at[1]})) * 40 +
              at[2]]);
    });
    const Build build = [&](const Values& in) -> Values {
      return {apply(op::MatMul{.transpose_b = true},
                    {in[0], gather(blocks.build(in[0].builder()), in[1])})};
    };
    EXPECT_TRUE(is_close(run_graph({x, chosen}, build)[0], expected, 2e-6)) << "trial " << trial;
    EXPECT_TRUE(steps_of({x, chosen}, build).starts_with("Experts"));
  }
}

}  // namespace
}  // namespace forerun::testing
