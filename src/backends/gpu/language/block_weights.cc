// The kernels that read weights in blocks.
#include "backends/gpu/language/block_weights.h"

#include <algorithm>

namespace forerun::gpu {
namespace {

// A group takes four columns of one row, and a thread one word of each at a time.
constexpr std::string_view few_rows_text = R"(
  int row = GROUP, first_column = peel(row, $column_quads) * 4;
  float sums[4];
  UNROLL for (int j = 0; j < 4; ++j) sums[j] = 0.0f;
  for (int word = THREAD; word < $words; word += $threads) {
    int block = word;
    peel(block, $block_words);
    vec4 x[$word_quads];
    UNROLL for (int q = 0; q < $word_quads; ++q) x[q] = $x(((row * $words + word) * $word_quads + q) * 4);
    UNROLL for (int j = 0; j < 4; ++j) {
      int column = min(first_column + j, $columns - 1), levels = $levels(column * $words + word);
      float zero = $zeros(column * $blocks + block);
      vec4 sum = vec4(0.0f);
      UNROLL for (int q = 0; q < $word_quads; ++q) {
        sum = sum + x[q] * ($unpack(levels >> (4 * $bits * q)) + vec4(-zero));
      }
      sums[j] += (sum.x + sum.y + sum.z + sum.w) * $scales(column * $blocks + block);
    }
  }
  UNROLL for (int j = 0; j < 4; ++j) partial[j * $threads + THREAD] = sums[j];
  SYNC;
  if (THREAD < 32) {
    float sum = 0.0f;
    UNROLL for (int k = 0; k < $threads; k += 8) sum += partial[THREAD / 8 * $threads + k + THREAD % 8];
    eighths[THREAD] = sum;
  }
  SYNC;
  if (THREAD < 4 && first_column + THREAD < $columns) {
    float sum = 0.0f;
    UNROLL for (int k = 0; k < 8; ++k) sum += eighths[THREAD * 8 + k];
    int i = row * $columns + first_column + THREAD;
    $store(i, $finish(i, sum));
  })";

// The levels as words, the scales and the zero points.
Expressions parts_of(const Planner& planner, const BlockWeights& weights) {
  const Tensor& bytes = weights.levels;
  const Tensor words =
      Tensor::wrap(DType::int32, {bytes.count() / 4},
                   {static_cast<const std::byte*>(bytes.data()), bytes.byte_count()},
                   std::make_shared<Tensor>(bytes));
  // As vectors they are not rounded to float16.
  const auto vector = [&](const Tensor& x) { return planner.literal(x.reshape({x.count()})); };
  return {planner.literal(words), vector(weights.scales), vector(weights.zeros)};
}

Names part_names(Kernel& kernel, const Expressions& parts, int64_t bits) {
  const std::string lane =
      fmt::format("float((levels >> ({} * $place)) & {})", bits, (1 << bits) - 1);
  return {{"bits", bits},
          {"levels", kernel.reader(parts[0])},
          {"scales", kernel.reader(parts[1])},
          {"zeros", kernel.reader(parts[2])},
          {"unpack", kernel.define("vec4 $self(int levels) { return $quad; }",
                                   {{"quad", lanes_text("vec4", lane)}})}};
}

// It counts as no work, so that it is never stored.
ExpressionRef lower(const BlockWeights& op, const Lowering& node) {
  const Expressions parts = parts_of(node.planner, op);
  const auto element = [parts, bits = op.bits, block = op.block](Kernel& kernel, int width) {
    return kernel.define(
        R"($T $self(int i) {
      int block = i, levels = $levels(i / $each) >> (i % $each * $bits);
      peel(block, $block);
      return ($unpack(levels)$first + $T(-$zeros(block))) * $scales(block);
    })",
        part_names(kernel, parts, bits) + Names{{"T", type_name(DType::float32, width)},
                                                {"first", width == 1 ? ".x" : ""},
                                                {"each", 32 / bits},
                                                {"block", kernel.extent(block)}});
  };
  return node.planner.make({.count = node.output_shape().count(),
                            .operands = parts,
                            .width = 4,
                            .work = 0,
                            .element = element});
}

}  // namespace

ExpressionRef multiply_few_rows(Planner& planner, const ExpressionRef& x,
                                const BlockWeights& weights) {
  const int64_t columns = weights.columns(), depth = weights.depth(), rows = x->count / depth;
  const int64_t bits = weights.bits, block = weights.block, words = depth * bits / 32;
  const auto threads = static_cast<int>(std::min<int64_t>(round_up(words, 32), planner.threads()));
  Expressions operands = parts_of(planner, weights);
  operands.push_back(planner.often(x));
  const auto main = [=](Kernel& kernel, const Sink& sink) {
    kernel.share("float", "partial", 4 * threads);
    kernel.share("float", "eighths", 32);
    kernel.set_main(few_rows_text,
                    part_names(kernel, operands, bits) +
                        Names{{"word_quads", 8 / bits},
                              {"column_quads", kernel.extent(divide_up(columns, 4))},
                              {"columns", kernel.uniform(columns)},
                              {"words", kernel.uniform(words)},
                              {"blocks", kernel.uniform(depth / block)},
                              {"block_words", kernel.extent(block * bits / 32)},
                              {"x", kernel.reader(x, 4)},
                              {"finish", sink.finish},
                              {"store", sink.store}},
                    threads, rows * divide_up(columns, 4));
  };
  return planner.make({.count = rows * columns, .operands = operands, .heavy = true, .main = main},
                      2 * static_cast<double>(x->count * columns));
}

LoweringTable block_lowerings() {
  static constexpr LoweringRow rows[] = {row<BlockWeights, lower>};
  return rows;
}

}  // namespace forerun::gpu
