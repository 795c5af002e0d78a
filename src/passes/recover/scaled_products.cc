#include "passes/recover/scaled_products.h"

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/near_misses.h"
#include "graph/ops/products.h"
#include "graph/ops/spatial.h"
#include "passes/match.h"

namespace forerun::passes {
namespace {

bool is_one_number(Value value) { return value.type().is_static() && value.shape().count() == 1; }

// The uint8 that an int32 is cast from, or nothing.
Value bytes_of(Value x) {
  return x.op<op::Cast>() != nullptr && x.operand(0).dtype() == DType::uint8 ? x.operand(0)
                                                                             : Value();
}

// A scale as a number for the input times a constant for each column of the weights.
std::pair<Value, Value> factors_of(Value scale, Value weights) {
  if (is_one_number(scale)) return {scale, scale.builder().scalar(DType::float32, 1)};
  for (const size_t side : {0, 1}) {
    if (!is_map(scale, Function::multiply)) break;
    const Value number = scale.operand(side), columns = scale.operand(1 - side);
    if (is_one_number(number) && columns.is_constant() && columns.rank() > 0 &&
        columns.extent(-1) == weights.extent(-1) && columns.shape().count() == weights.extent(-1)) {
      return {number, reshape(columns, Ints{-1})};
    }
  }
  return {};
}

// cast(product(cast(bytes) - cast(zero), weights)) * scale
Value recover_product(const Site& site, Value real, Value scale) {
  if (real.op<op::Cast>() == nullptr || real.operand(0).dtype() != DType::int32) return {};
  const Value sums = real.operand(0);
  const auto* matrix = sums.op<op::MatMul>();
  if (sums.op<op::Conv>() == nullptr && (matrix == nullptr || matrix->transpose_b)) return {};
  const Value x = sums.operand(0), weights = sums.operand(1);
  if (!weights.is_constant() || weights.rank() < 2 || sums.operand(2) ||
      !is_map(x, Function::subtract) || !site.used_once(real) || !site.used_once(sums) ||
      !scale.has_rank() || scale.rank() > (real.has_rank() ? real.rank() : 1)) {
    return {};
  }
  const Value bytes = bytes_of(x.operand(0)), zero = bytes_of(x.operand(1));
  const auto [number, columns] = factors_of(scale, weights);
  if (!bytes || !zero || !is_one_number(zero) || !number) {
    missed(site.builder, "integer product",
           "it needs unsigned bytes with one zero point, and a scale for the whole or by column");
    return {};
  }
  site.builder.set_layer(sums.producer()->layer);
  const Value input =
      apply(op::Dequantize{}, {bytes, reshape(number, Ints{}), reshape(zero, Ints{})});
  const Value none = site.builder.scalar(DType::int32, 0);
  return apply(sums.producer()->op, {input, apply(op::Dequantize{}, {weights, columns, none})});
}

}  // namespace

Graph recover_scaled_products(Graph graph, Evaluator evaluator) {
  if (!contains<op::Quantize>(graph) || !contains<op::Cast>(graph)) return graph;
  return rewrite_results(
      graph, evaluator, [](const Op& op) { return op.is<op::Map>(); },
      [](const Site& site, Value result) {
        if (!is_map(result, Function::multiply)) return Value();
        const Value found = recover_product(site, result.operand(0), result.operand(1));
        return found ? found : recover_product(site, result.operand(1), result.operand(0));
      });
}

}  // namespace forerun::passes
