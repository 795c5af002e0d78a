// Finds the weights that a file has in blocks, and lays them out column by column.
#include <algorithm>
#include <map>

#include "backends/cpu/language/stored_weights.h"
#include "backends/gpu/language/block_weights.h"
#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/cached_attention.h"
#include "graph/ops/products.h"
#include "graph/ops/unpack.h"
#include "graph/rewrite.h"

namespace forerun::gpu {
namespace {

constexpr int64_t least_weights = 4 << 10;

Tensor levels_by_column(const cpu::StoredWeights& stored, int64_t bits) {
  const int64_t bytes = stored.layout.depth * bits / 8;
  const Tensor levels(DType::uint8, {stored.layout.columns, bytes});
  const auto* from = static_cast<const uint8_t*>(stored.elements.data());
  auto* to = static_cast<uint8_t*>(levels.data());
  const auto level = [&](int64_t k, int64_t column) {
    const int64_t bit = stored.strides(k, column) * stored.bits;
    return (from[bit / 8] >> bit % 8 & ((1 << stored.bits) - 1)) ^ stored.flip;
  };
  const bool lies_so = stored.bits == bits && stored.strides.depth == 1 && stored.flip == 0;
  for (int64_t column = 0; column < stored.layout.columns; ++column, to += bytes) {
    if (lies_so) {
      std::copy_n(from + stored.strides(0, column) * bits / 8, bytes, to);
      continue;
    }
    for (int64_t at = 0; at < bytes; ++at) {
      to[at] =
          bits == 8 ? level(at, column) : level(2 * at, column) | level(2 * at + 1, column) << 4;
    }
  }
  return levels;
}

// A copy, as `values` may lie in the file.
Tensor blocks_by_column(const cpu::StoredWeights& stored, const Tensor& values) {
  const kernels::MatrixStrides& strides = stored.block_strides;
  return values
      .view({stored.layout.columns, stored.layout.blocks()}, {strides.column, strides.depth})
      .contiguous()
      .clone();
}

class BlockFinder {
 public:
  // Outside decoders, weights of 8 bits are few, and faster as floats on tensor cores.
  explicit BlockFinder(bool is_decoder) : most_bits_(is_decoder ? 8 : 4) {}

  Value visit(const Site& site) {
    if (const auto* gather = site.op<op::Gather>()) {
      const bool picks_rows =
          gather->axis == 0 && gather->batch_axes == 0 && !site[1].is_constant();
      const BlockWeights* table = picks_rows ? find(site[0], true) : nullptr;
      return table != nullptr ? widened_rows(site, *table) : Value();
    }
    const auto* product = site.op<op::MatMul>();
    if (product == nullptr || product->transpose_a || site[0].is_constant()) return {};
    const BlockWeights* weights = find(site[1], product->transpose_b);
    if (weights == nullptr) return {};
    return apply(op::MatMul{.transpose_b = true, .activation = product->activation},
                 {site[0], site.builder.add(*weights, {})[0], site[2], site[3]});
  }

 private:
  static Value widened_rows(const Site& site, const BlockWeights& table) {
    const auto rows = [&](const Tensor& all) {
      return site.copy({site.builder.constant(all), site[1]})[0];
    };
    const auto by_block = [&](const Tensor& all) {
      return all.rank() == 0 ? site.builder.constant(all) : unsqueeze(rows(all), {-1});
    };
    Value levels = rows(table.levels);
    if (table.bits < 8) levels = apply(op::Unpack{table.bits}, {levels});
    const int64_t blocks = table.scales.shape()[1];
    levels = split_axis(cast(levels, DType::float32), -1, {blocks, table.depth() / blocks});
    return merge_axes((levels - by_block(table.zeros)) * by_block(table.scales), -2);
  }

  const BlockWeights* find(Value weights, bool transposed) {
    if (!weights.is_constant() || weights.dtype() != DType::float32 || weights.rank() != 2 ||
        weights.shape().count() < least_weights) {
      return nullptr;
    }
    std::optional<BlockWeights>& entry = found_[{weights.id(), transposed}];
    if (entry) return &*entry;
    const std::optional<cpu::StoredWeights> stored = cpu::StoredWeights::of(weights, transposed);
    if (!stored || !stored->layout.has_blocks() || stored->bits > most_bits_) return nullptr;
    const int64_t depth = stored->layout.depth, block = std::min(stored->layout.block, depth);
    if (depth % block != 0 || block % 8 != 0) return nullptr;

    const int64_t bits = std::max(stored->bits, 4);
    Tensor scales = blocks_by_column(*stored, stored->scales);
    if (stored->column_scales.allocated()) {
      Builder& builder = weights.builder();
      scales = (builder.constant(scales) *
                builder.constant(stored->column_scales.reshape({scales.shape()[0], 1})))
                   .tensor();
    }
    return &entry.emplace(BlockWeights{bits, block, levels_by_column(*stored, bits), scales,
                                       stored->layout.has_zeros
                                           ? blocks_by_column(*stored, stored->zeros)
                                           : Tensor::of<float>({}, {stored->layout.zero})});
  }

  int most_bits_;
  std::map<std::pair<ValueId, bool>, std::optional<BlockWeights>> found_;
};

}  // namespace

Graph keep_blocks(Graph graph, Evaluator evaluator) {
  const auto has = [&]<class T>() {
    return std::ranges::any_of(graph.nodes, [](const Node& node) { return node.op.is<T>(); });
  };
  const bool is_decoder = has.operator()<op::CachedAttention>();
  if (!is_decoder && !has.operator()<op::Unpack>()) return graph;
  BlockFinder finder(is_decoder);
  return rewrite(graph, evaluator, [&](const Site& site) {
    const Value value = finder.visit(site);
    return value ? Values{value} : Values();
  });
}

}  // namespace forerun::gpu
