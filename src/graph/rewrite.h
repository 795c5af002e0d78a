// Rebuilds a graph node by node, with a rule that may replace each. Every pass is such a rule.
#pragma once

#include <vector>

#include "core/function_ref.h"
#include "graph/builder.h"

namespace forerun {

// A node of the old graph, with its operands as values of the new one. A rule looks upstream
// through `Value::op` and `Value::operand`, and so sees what it has rewritten already.
struct Site {
  Builder& builder;
  const Node& node;
  const Values& operands;
  const std::vector<int>& use_counts;  // By value of the new graph.

  template <class T>
  const T* op() const {
    return node.op.as<T>();
  }
  Value operator[](size_t index) const {
    return index < operands.size() ? operands[index] : Value();
  }
  // Whether one node alone reads `value`, so that fusing with its producer repeats no work.
  bool used_once(Value value) const {
    return value.id() >= std::ssize(use_counts) || use_counts[value.id()] <= 1;
  }
  // The node as it is, or with other operands.
  Values copy() const { return copy(operands); }
  Values copy(const Values& others) const { return builder.add(node.op, others, node.bodies); }
};

// Gives the values that replace the node's results, or none to keep the node.
using Rule = FunctionRef<Values(const Site&)>;

// Applies `rule` to each node in order, but not to those of subgraphs. Types are inferred anew, and
// nodes that fall out of use are dropped.
Graph rewrite(const Graph& graph, Evaluator evaluator, Rule rule);

// Adds the nodes of `graph` to `builder`, with `inputs` for its inputs, and gives its outputs.
Values inline_graph(Builder& builder, const Graph& graph, const Values& inputs, Rule rule);
Values inline_graph(Builder& builder, const Graph& graph, const Values& inputs);

}  // namespace forerun
