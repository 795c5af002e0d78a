#include "backends/cpu/integer/tables.h"

#include <map>
#include <numeric>

#include "backends/cpu/integer/ops.h"
#include "graph/ops/elementwise.h"

namespace forerun::cpu {
namespace {

constexpr int deepest_formula = 32;

// Builds a formula anew on a constant that holds every level of its source.
class Sampler {
 public:
  Value source;

  // The formula's value for each level, or none if it is no formula of one source.
  Value sample(Value value, int depth = 0) {
    const auto [entry, is_new] = samples_.try_emplace(value.id());
    if (is_new && depth <= deepest_formula) entry->second = sample_anew(value, depth);
    return entry->second;
  }

 private:
  static Value bytes_of(Builder& builder, kernels::ByteTable levels, DType dtype) {
    for (uint8_t& level : levels) level ^= kernels::flip_of(dtype);
    return builder.constant(Tensor::copy_of(dtype, {256}, std::as_bytes(std::span(levels))));
  }

  bool adopt(Value bytes) {
    if (!source) source = bytes;
    return source == bytes;
  }

  Value sample_anew(Value value, int depth) {
    if (value.is_constant()) return value.shape().count() == 1 ? value : Value();
    if (depth > 0 && kernels::is_byte(value.dtype())) {
      kernels::ByteTable levels;
      std::iota(levels.begin(), levels.end(), 0);
      const auto* table = value.op<IntegerTable>();
      if (!adopt(table ? value.operand(0) : value)) return {};
      return bytes_of(value.builder(), table ? table->levels : levels, value.dtype());
    }
    const Node* node = value.producer();
    if (node == nullptr ||
        !node->op.is_one_of<op::Map, op::MapChain, op::Quantize, op::Dequantize, IntegerPair>()) {
      return {};
    }
    Values operands;
    for (size_t index = 0; index < node->inputs.size(); ++index) {
      operands.push_back(sample(value.operand(index), depth + 1));
      if (!operands.back()) return {};
    }
    return apply(node->op, operands);
  }

  std::map<ValueId, Value> samples_;
};

}  // namespace

Value as_table(Value bytes) {
  Sampler sampler;
  const Value samples = sampler.sample(bytes);
  // A number of high rank would add axes to the result.
  if (!samples || !bytes.has_rank() || bytes.type().shape != sampler.source.type().shape) return {};
  const Tensor stored = samples.tensor();
  IntegerTable table{.dtype = bytes.dtype()};
  bool changes = bytes.dtype() != sampler.source.dtype();
  for (int level = 0; level < 256; ++level) {
    table.levels[level] =
        static_cast<const uint8_t*>(stored.data())[level] ^ kernels::flip_of(table.dtype);
    changes |= table.levels[level] != level;
  }
  return changes ? apply(table, {sampler.source}) : sampler.source;
}

}  // namespace forerun::cpu
