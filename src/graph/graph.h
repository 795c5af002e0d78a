// A computation as a list of nodes, in which each value is defined once and before its uses.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "forerun/error.h"
#include "forerun/tensor.h"
#include "graph/op.h"
#include "graph/type.h"

namespace forerun {

class Budget;
class NearMisses;

using ValueId = int32_t;
inline constexpr ValueId no_value = -1;  // An optional operand that is left out.

struct ValueInfo {
  Type type;
  // The contiguous value of a literal. Not allocated in an input or the result of a node.
  Tensor literal;
  // Whether the value follows from literals alone. Large ones stay nodes until they are needed.
  bool is_constant = false;
  // What is known of the elements of a short integer vector. See `Operands::elements`.
  Ints elements;
  // The index of the node that computes the value, or -1.
  int32_t producer = -1;
};

// The layer or operator of the model file that a node comes from.
struct Layer {
  std::string name;
  std::string kind;
};

// `layer "gru_1" (GRU)`
std::string to_string(const Layer& layer);

struct Graph;
using Bodies = std::vector<std::shared_ptr<const Graph>>;

struct Node {
  Op op;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::shared_ptr<const Layer> layer;  // May be null.
  Bodies bodies;                       // The subgraphs of If and While.

  ValueId input(size_t index) const { return index < inputs.size() ? inputs[index] : no_value; }
  // `error`, with the node's layer named before it.
  Error blame(const Error& error) const { return layer ? error.within(to_string(*layer)) : error; }
};

struct Graph {
  std::vector<ValueInfo> values;
  std::vector<Node> nodes;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;

  const Type& type(ValueId value) const { return values[value].type; }
  // How often each value is read, as an operand or as an output.
  std::vector<int> use_counts() const;
  // A graph of the given nodes alone. Literals come along; all else that they read is in `inputs`.
  Graph subgraph(std::span<const int32_t> node_indices, std::span<const ValueId> inputs,
                 std::span<const ValueId> outputs) const;
};

// One line for each node, with its op's fields.
std::string to_string(const Graph& graph);

// Computes the outputs of a graph that has no inputs and whose types are all static.
class Evaluator {
 public:
  using Compute = std::vector<Tensor> (*)(const Graph&);

  // What it computes for a load is charged to that load's budget. As every pass is given an
  // evaluator, it also carries the list of near misses, where one is wanted.
  // NOLINTNEXTLINE(google-explicit-constructor)
  Evaluator(Compute compute, Budget* budget = nullptr, NearMisses* near_misses = nullptr)
      : compute_(compute), budget_(budget), near_misses_(near_misses) {}

  std::vector<Tensor> operator()(const Graph& graph) const;
  Budget* budget() const { return budget_; }
  NearMisses* near_misses() const { return near_misses_; }

 private:
  Compute compute_;
  Budget* budget_;
  NearMisses* near_misses_;
};

}  // namespace forerun
