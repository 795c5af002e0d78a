#include "backends/cpu/language/compressed_weights.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "backends/cpu/backend.h"
#include "backends/cpu/language/stored_weights.h"
#include "graph/arithmetic.h"
#include "graph/ops/indexing.h"
#include "graph/rewrite.h"
#include "kernels/integer/features.h"
#include "platform/memory.h"

namespace forerun::cpu {
namespace {

// Smaller or narrower weights gain nothing. A table must also be worth a slower lookup.
constexpr int64_t least_weights = 4 << 10, least_floats = 16 << 10, least_table = 1 << 20;
constexpr int64_t least_columns = 16;

bool is_weights(const ValueInfo& value, int rank) {
  return value.is_constant && value.type.dtype == DType::float32 && value.type.is_static() &&
         value.type.shape->rank() == rank && value.type.shape->count() >= least_weights;
}

bool picks_rows(const op::Gather* gather) {
  return gather != nullptr && gather->axis == 0 && gather->batch_axes == 0;
}

class Compressor {
 public:
  Compressor(const Graph& graph, WeightMemory& memory, Workers workers, Precision precision)
      : memory_(memory), workers_(workers), is_half_(precision == Precision::half) {
    std::set<Ints> tables, products;
    for (const Node& node : graph.nodes) {
      has_quantize_ = has_quantize_ || node.op.is<op::Quantize>() ||
                      (node.op.is<op::Dequantize>() && !graph.values[node.outputs[0]].is_constant);
      const auto* product = node.op.as<op::MatMul>();
      if (product == nullptr && !picks_rows(node.op.as<op::Gather>())) continue;
      const ValueInfo& weights = graph.values[node.inputs[product != nullptr ? 1 : 0]];
      has_work_ = has_work_ || is_weights(weights, 2) || is_weights(weights, 3);
      if (!is_weights(weights, 2)) continue;
      Ints by_column(weights.type.shape->begin(), weights.type.shape->end());
      if (product != nullptr && !product->transpose_b) std::swap(by_column[0], by_column[1]);
      if (by_column[0] * by_column[1] >= least_table)
        (product != nullptr ? products : tables).insert(by_column);
    }
    std::set_intersection(tables.begin(), tables.end(), products.begin(), products.end(),
                          std::inserter(tied_, tied_.end()));
  }

  bool has_work() const { return has_work_; }

  Value visit(const Site& site) {
    if (const auto* gather = site.op<op::Gather>(); picks_rows(gather) && !site[1].is_constant()) {
      if (!is_weights(site[0].info(), 2)) return {};
      const CompressedWeights* table = compressed(site[0], true, Use::table);
      return table != nullptr ? apply(CompressedLookup{*table, gather->allow_negative}, {site[1]})
                              : Value();
    }
    const auto* product = site.op<op::MatMul>();
    if (product == nullptr || product->transpose_a || site[0].is_constant()) return {};
    if (picks_rows(site[1].op<op::Gather>())) return by_experts(site, *product);
    if (!is_weights(site[1].info(), 2)) return {};
    const CompressedWeights* weights = compressed(site[1], product->transpose_b, Use::product);
    if (weights == nullptr) return {};
    return site.copy({site[0], site.builder.add(*weights, {})[0], site[2], site[3]})[0];
  }

 private:
  enum class Use : uint8_t { product, table, experts };

  Value by_experts(const Site& site, const op::MatMul& product) {
    const Value x = site[0], all = site[1].operand(0), chosen = site[1].operand(1);
    if (!is_weights(all.info(), 3) || !x.has_rank() || x.rank() != 4 || x.extent(2) != 1 ||
        !chosen.has_rank() || chosen.rank() != 2 || !site[1].op<op::Gather>()->allow_negative) {
      return {};
    }
    const CompressedWeights* experts = compressed(all, product.transpose_b, Use::experts);
    if (experts == nullptr) return {};
    Value y = apply(ExpertProduct{*experts}, {x, chosen});
    for (const Value term : {site[2], site[3]}) y = term ? y + term : y;
    return map(product.activation, y);
  }

  bool gains(const StoredWeights& stored, Use use) const {
    const kernels::CompressedLayout& layout = stored.layout;
    const int64_t count = layout.depth * layout.columns;
    if (use == Use::experts) return true;
    if (layout.columns < least_columns) return false;
    if (layout.has_blocks()) {
      // The integer kernels have the first claim on weights with one scale for each column.
      const bool is_theirs = stored.is_dequantized && stored.bits == 8 && layout.blocks() == 1 &&
                             (has_quantize_ || stored.dynamic_range);
      return !is_theirs;
    }
    if (is_half_ && kernels::half_kernels() != nullptr) return false;
    if (tied_.contains({layout.columns, layout.depth})) return true;
    if (layout.format == kernels::WeightFormat::float32) return false;
    return use == Use::table ? count >= least_table && stored.dtype == DType::float32
                             : count >= least_floats;
  }

  // A byte with a scale for every 32 is about as fine as a bfloat16.
  bool rounds(const StoredWeights& stored) const {
    const bool is_quicker =
        stored.layout.format == kernels::WeightFormat::int4 || kernels::integer_features().dot;
    return stored.dynamic_range || (is_half_ && stored.layout.has_blocks() && is_quicker);
  }

  const CompressedWeights* compressed(Value weights, bool transposed, Use use) {
    std::optional<CompressedWeights>& entry = done_[{weights.id(), transposed}];
    if (entry) return &*entry;
    const std::optional<StoredWeights> stored = StoredWeights::of(weights, transposed);
    if (!stored || !gains(*stored, use)) return nullptr;
    return &entry.emplace(CompressedWeights{weights.type(), stored->layout, packed(*stored),
                                            stored->column_scales, rounds(*stored)});
  }

  // Exporters write tied embeddings in many ways, even twice, so equal ones are found by content.
  std::shared_ptr<std::byte> packed(const StoredWeights& stored) {
    const kernels::CompressedLayout& layout = stored.layout;
    const size_t bytes = checked_multiply(stored.count, layout.bytes());
    const bool may_be_tied = stored.count == 1 && tied_.contains({layout.columns, layout.depth});
    std::shared_ptr<std::byte> data = may_be_tied ? allocate(bytes) : memory_.take(bytes);
    stored.pack(data.get(), workers_);
    if (!may_be_tied) return data;
    for (const auto& [other_layout, other] : candidates_) {
      if (other_layout == layout && std::memcmp(other.get(), data.get(), bytes) == 0) return other;
    }
    return candidates_.emplace_back(layout, data).second;
  }

  WeightMemory& memory_;
  Workers workers_;
  bool is_half_;
  bool has_work_ = false, has_quantize_ = false;
  std::set<Ints> tied_;  // The columns and the depth that both a table and a product have.
  std::map<std::pair<ValueId, bool>, std::optional<CompressedWeights>> done_;
  std::vector<std::pair<kernels::CompressedLayout, std::shared_ptr<std::byte>>> candidates_;
};

}  // namespace

Graph compress_weights(Graph graph, WeightMemory& memory, Workers workers, Precision precision) {
  Compressor compressor(graph, memory, workers, precision);
  if (!compressor.has_work()) return graph;
  return rewrite(graph, evaluate, [&](const Site& site) {
    const Value value = compressor.visit(site);
    return value ? Values{value} : Values();
  });
}

}  // namespace forerun::cpu
