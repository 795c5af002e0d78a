// What the functions that turn one node into expressions are given, and the tables that list them.
#pragma once

#include <span>
#include <string_view>

#include "backends/gpu/planner.h"
#include "core/fail.h"
#include "core/numbers.h"
#include "graph/graph.h"

namespace forerun::gpu {

// A node of a bound graph, on a device with the given traits.
struct BoundNode {
  const Graph& graph;
  const Node& node;
  const Traits& traits;

  size_t input_count() const { return node.inputs.size(); }
  bool has_input(size_t index) const { return node.input(index) != no_value; }
  DType input_dtype(size_t index) const { return graph.type(node.inputs[index]).dtype; }
  const Shape& input_shape(size_t index) const { return *graph.type(node.inputs[index]).shape; }
  DType output_dtype() const { return graph.type(node.outputs[0]).dtype; }
  const Shape& output_shape() const { return *graph.type(node.outputs[0]).shape; }
  // The operand's value if it is a literal, as every parameter is. Otherwise null.
  const Tensor* literal(size_t index) const {
    if (!has_input(index)) return nullptr;
    const Tensor& tensor = graph.values[node.inputs[index]].literal;
    return tensor.allocated() ? &tensor : nullptr;
  }
  Ints integers(size_t index) const { return to_integers(*literal(index)); }
};

struct Lowering : BoundNode {
  Planner& planner;
  Expressions& values;  // By `ValueId`. Literals are made when first asked for.

  // Null for an operand that is left out.
  ExpressionRef input(size_t index) const {
    if (!has_input(index)) return nullptr;
    ExpressionRef& value = values[node.inputs[index]];
    if (!value) value = planner.literal(*literal(index));
    return value;
  }
  ExpressionRef broadcast_input(size_t index) const {
    return planner.broadcast(input(index), input_shape(index), output_shape());
  }
};

struct LoweringRow {
  std::string_view op;
  bool (*supports)(const BoundNode&);
  Expressions (*lower)(const Lowering&);
};

template <class T>
bool always(const T& /*op*/, const BoundNode& /*node*/) {
  return true;
}
template <class T>
bool on_floats(const T& /*op*/, const BoundNode& node) {
  return node.input_dtype(0) == DType::float32;
}

// A row for an op of one result: row<op::Softmax, lower, supports>.
template <class T, ExpressionRef (*Lower)(const T&, const Lowering&),
          bool (*Supports)(const T&, const BoundNode&) = always<T>>
inline constexpr LoweringRow row{
    T::name, [](const BoundNode& node) { return Supports(*node.node.op.as<T>(), node); },
    [](const Lowering& node) { return Expressions{Lower(*node.node.op.as<T>(), node)}; }};

using LoweringTable = std::span<const LoweringRow>;

LoweringTable attention_lowerings();
LoweringTable block_lowerings();
LoweringTable cache_lowerings();
LoweringTable elementwise_lowerings();
LoweringTable movement_lowerings();
LoweringTable product_lowerings();
LoweringTable recurrent_lowerings();
LoweringTable reduction_lowerings();
LoweringTable spatial_lowerings();

}  // namespace forerun::gpu
