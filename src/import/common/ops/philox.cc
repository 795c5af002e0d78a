#include "import/common/ops/philox.h"

#include <array>
#include <atomic>
#include <cmath>
#include <numbers>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/bitcast.h"
#include "import/common/ops/lookup.h"

namespace forerun::import {
namespace {

using Block = std::array<uint32_t, 4>;

constexpr uint32_t low(uint64_t bits) { return static_cast<uint32_t>(bits); }
constexpr uint32_t high(uint64_t bits) { return static_cast<uint32_t>(bits >> 32); }

// From Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
Block hash(Block block, uint64_t key) {
  uint32_t first = low(key), second = high(key);
  for (int round = 0; round < 10; ++round, first += 0x9e3779b9, second += 0xbb67ae85) {
    const uint64_t a = uint64_t{0xd2511f53} * block[0], b = uint64_t{0xcd9e8d57} * block[2];
    block = {high(b) ^ block[1] ^ first, low(b), high(a) ^ block[3] ^ second, low(a)};
  }
  return block;
}

// (key, counter, offsets)
struct PhiloxBlocks {
  static constexpr std::string_view name = "PhiloxBlocks";
  static constexpr Folding folding = Folding::eager;

  static Types infer(const Operands& in) {
    Type result{DType::uint32, in[2].shape};
    if (result.shape) result.shape->push_back(4);
    return {result};
  }

  static std::vector<Tensor> run(std::span<const Tensor> in) {
    const uint64_t key = in[0].values<uint64_t>()[0];
    const std::span<const uint64_t> counter = in[1].values<uint64_t>();
    Shape shape = in[2].shape();
    shape.push_back(4);
    Tensor words(DType::uint32, shape);
    uint32_t* next = words.values<uint32_t>().data();
    for (const int64_t offset : in[2].values<int64_t>()) {
      const uint64_t lower = counter[0] + static_cast<uint64_t>(offset);
      const uint64_t upper = counter[1] + (lower < counter[0] ? 1 : 0);
      for (const uint32_t word : hash({low(lower), high(lower), low(upper), high(upper)}, key)) {
        *next++ = word;
      }
    }
    return {words};
  }
};

// (amount) The sum of the amounts of the runs before. It is not model state, as runs that have
// state take turns.
struct RunningTotal {
  static constexpr std::string_view name = "RunningTotal";
  std::shared_ptr<std::atomic<int64_t>> total = std::make_shared<std::atomic<int64_t>>(0);

  static Types infer(const Operands& /*in*/) { return {{DType::int64, Shape()}}; }

  std::vector<Tensor> run(std::span<const Tensor> in) const {
    return {Tensor::of<int64_t>({}, {total->fetch_add(to_integer(in[0]))})};
  }
};

Value unsigned_vector(Builder& builder, std::initializer_list<uint64_t> values) {
  return builder.constant(Tensor::of({std::ssize(values)}, values));
}

// Each pair of words as one number, whose low half is the first.
Value join_words(Value words) {
  return apply(op::Bitcast{DType::uint64}, {reshape(words, Ints{-1, 2})});
}

Value divide_up(Value count, double divisor) { return (count + (divisor - 1)) / divisor; }

// The numbers in [0, 1) whose mantissas are the low bits of the words. A double takes two words.
Value to_uniform(Value words, DType dtype) {
  const auto fraction = [](Value x, int bits, DType type) {
    return cast(x & (std::ldexp(1, bits) - 1), type) * std::ldexp(1, -bits);
  };
  words = reshape(words, Ints{-1});
  if (dtype != DType::float64) {
    return fraction(words, dtype == DType::float16 ? 10 : 23, DType::float32);
  }
  return fraction(slice(words, 0, 0, to_end, 2), 20, dtype) +
         cast(slice(words, 0, 1, to_end, 2), dtype) * 0x1p-52;
}

// Box and Muller's method, which makes two numbers of two.
Value to_normal(Value words, DType dtype) {
  const Value pairs =
      reshape(to_uniform(words, dtype == DType::float64 ? dtype : DType::float32), Ints{-1, 2});
  const Value length =
      map(Function::sqrt, -2 * map(Function::log, maximum(slice(pairs, 1, 0, 1), 1e-7)));
  const Value angle = slice(pairs, 1, 1, 2) * (2 * std::numbers::pi);
  return concat({map(Function::sin, angle), map(Function::cos, angle)}, 1) * length;
}

// The first elements of x, as many as fill the shape.
Value fill(Value shape, Value x) {
  const Value count = reshape(element_count(shape), Ints{1});
  return reshape(slice(reshape(x, Ints{-1}), 0, x.builder().integers({0}), count), shape);
}

// How many numbers of a type one block makes.
double per_block(DType dtype) { return size_of(dtype) == 8 ? 2 : 4; }

Value enough_blocks(Value shape, DType dtype) {
  return count_up(divide_up(element_count(shape), per_block(dtype)));
}

}  // namespace

Value element_count(Value shape) {
  return reduce(Reduction::product, reshape(cast(shape, DType::int64), Ints{-1}), {0});
}

Philox Philox::of_operator(int64_t seed, int64_t second_seed, Value blocks) {
  Builder& builder = blocks.builder();
  const Value counter = unsigned_vector(builder, {0, static_cast<uint64_t>(second_seed)});
  if (seed == 0 && second_seed == 0) {
    const Value fresh = draw(Noise::uniform, builder.integers({1}), DType::float64);
    return {cast(fresh * 0x1p53, DType::uint64), counter};
  }
  return {unsigned_vector(builder, {static_cast<uint64_t>(seed)}), counter,
          apply(RunningTotal{}, {blocks})};
}

Philox Philox::of_seeds(Value seeds) {
  Builder& builder = seeds.builder();
  const Philox mixer{unsigned_vector(builder, {0x02461e29'3ec8f720}),
                     cast(cast(seeds, DType::int64), DType::uint64)};
  const Value halves = join_words(mixer.blocks(builder.integers({0})));
  return {slice(halves, 0, 0, 1),
          concat({unsigned_vector(builder, {0}), slice(halves, 0, 1, 2)}, 0)};
}

Value Philox::blocks(Value offsets) const {
  return apply(PhiloxBlocks{}, {reshape(cast(key, DType::uint64), Ints{1}),
                                reshape(cast(counter, DType::uint64), Ints{2}),
                                skipped ? offsets + skipped : offsets});
}

Value Philox::bits(Value shape, DType dtype) const {
  const Value words = blocks(enough_blocks(shape, dtype));
  return fill(shape, dtype == DType::uint64 ? join_words(words) : words);
}

Value Philox::noise(Noise noise, Value shape, DType dtype) const {
  if (!is_float(dtype)) invalid("random numbers are floats, not {}", dtype);
  const Value words = blocks(enough_blocks(shape, dtype));
  return cast(fill(shape, (noise == Noise::uniform ? to_uniform : to_normal)(words, dtype)), dtype);
}

// Each block's worth of results has 64 blocks for each of them to choose from. Among the first 16
// candidates too few are accepted about once in 10^15 times.
Value Philox::truncated_normal(Value shape, DType dtype) const {
  Builder& builder = shape.builder();
  const auto group = static_cast<int64_t>(per_block(dtype));
  const Value starts = unsqueeze(enough_blocks(shape, dtype) * (64 * per_block(dtype)), {1});
  const Value words = blocks(starts + count_up(builder.integers({16 / group})));
  const Value candidates = reshape(to_normal(words, dtype), Ints{-1, 16});
  const Value accepted = cast(less(map(Function::abs, candidates), 2), DType::int32);
  const Value first = builder.add(op::TopK{}, {accepted, builder.integers({group})})[1];
  return cast(fill(shape, apply(op::GatherElements{1}, {candidates, first})), dtype);
}

Value Philox::classes(Value logits, Value count) const {
  const Value x = cast(logits, DType::float64);
  const Value finite = select(less(map(Function::abs, x), INFINITY), x, -INFINITY);
  const Value chances = map(Function::exp, finite - reduce(Reduction::max, finite, {1}, true));
  const Value sums = apply(op::Accumulate{Reduction::sum, 1}, {chances});
  const Value shape = concat({extent_of(x, 0), reshape(cast(count, DType::int64), Ints{1})}, 0);
  const Value uniform = noise(Noise::uniform, shape, DType::float64);
  const Value targets = uniform * slice(sums, 1, -1, to_end);
  return cast(count_bounds(targets, sums, false), DType::int64);
}

}  // namespace forerun::import
