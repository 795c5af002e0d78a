#include "passes/fuse/fuse_map_chains.h"

#include <algorithm>

#include "core/formula_limits.h"
#include "graph/ops/elementwise.h"

namespace forerun::passes {
namespace {

struct Chain {
  std::vector<int32_t> nodes;  // The last first.
  std::vector<ValueId> operands;
};

bool can_fuse(const Graph& graph, const Node& node) {
  if (!node.op.is<op::Map>()) return false;
  const ValueInfo& result = graph.values[node.outputs[0]];
  // What follows from constants alone is computed once, and so stays apart.
  return !result.is_constant && result.type.is_static() && result.type.dtype == DType::float32 &&
         graph.type(node.inputs[0]).dtype == DType::float32;
}

// Adds the node that computes one of the chain's operands, unless the chain would get too large.
bool extend(Chain& chain, const Graph& graph, int32_t index) {
  const Node& node = graph.nodes[index];
  std::vector<ValueId> operands = chain.operands;
  std::erase(operands, node.outputs[0]);
  for (const ValueId input : node.inputs) {
    if (std::count(operands.begin(), operands.end(), input) == 0) operands.push_back(input);
  }
  if (chain.nodes.size() == most_formula_terms || operands.size() > most_formula_operands) {
    return false;
  }
  chain.nodes.push_back(index);
  chain.operands = std::move(operands);
  return true;
}

// Goes from the last node to the first, so that all readers of a value have their chains by the
// time its producer is met.
std::vector<Chain> find_chains(const Graph& graph) {
  constexpr int32_t unread = -1;
  constexpr int32_t elsewhere = -2;
  std::vector<int32_t> reading_chain(graph.values.size(), unread);
  for (const ValueId output : graph.outputs) reading_chain[output] = elsewhere;
  const auto count_of = [&](int32_t node) {
    return graph.type(graph.nodes[node].outputs[0]).shape->count();
  };

  std::vector<Chain> chains;
  for (auto index = static_cast<int32_t>(graph.nodes.size()); index-- > 0;) {
    const Node& node = graph.nodes[index];
    int32_t chain = elsewhere;
    if (can_fuse(graph, node)) {
      chain = reading_chain[node.outputs[0]];
      if (chain < 0 || count_of(index) != count_of(chains[chain].nodes[0]) ||
          !extend(chains[chain], graph, index)) {
        chain = static_cast<int32_t>(chains.size());
        extend(chains.emplace_back(), graph, index);
      }
    }
    for (const ValueId input : node.inputs) {
      if (input == no_value) continue;
      int32_t& reader = reading_chain[input];
      reader = reader == unread || reader == chain ? chain : elsewhere;
    }
  }
  return chains;
}

Formula formula_of(const Graph& graph, const Chain& chain) {
  std::vector<ValueId> numbered = chain.operands;
  Formula formula;
  for (auto index = chain.nodes.rbegin(); index != chain.nodes.rend(); ++index) {
    const Node& node = graph.nodes[*index];
    Term& term = formula.emplace_back(Term{node.op.as<op::Map>()->function});
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const auto found = std::find(numbered.begin(), numbered.end(), node.inputs[i]);
      term.operands[i] = static_cast<uint8_t>(found - numbered.begin());
    }
    numbered.push_back(node.outputs[0]);
  }
  return formula;
}

}  // namespace

Graph fuse_map_chains(Graph graph, Evaluator /*evaluator*/) {
  std::vector<bool> absorbed(graph.nodes.size());
  for (const Chain& chain : find_chains(graph)) {
    if (chain.nodes.size() == 1) continue;
    Node& last = graph.nodes[chain.nodes[0]];
    last.op = op::MapChain{formula_of(graph, chain)};
    last.inputs = chain.operands;
    for (const int32_t index : std::span(chain.nodes).subspan(1)) absorbed[index] = true;
  }
  std::vector<int32_t> kept;
  for (int32_t index = 0; index < std::ssize(absorbed); ++index) {
    if (!absorbed[index]) kept.push_back(index);
  }
  if (kept.size() == graph.nodes.size()) return graph;
  return graph.subgraph(kept, graph.inputs, graph.outputs);
}

}  // namespace forerun::passes
