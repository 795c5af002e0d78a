#include "import/tensorflow/regions.h"

#include <algorithm>
#include <unordered_set>

namespace forerun::import::tensorflow {

std::string_view plain_op(const NodeDef& node) {
  return node.op.starts_with("Ref") ? node.op.substr(3) : node.op;
}

Regions::Regions(const Network& network, std::vector<int> roots)
    : network_(network),
      entries_(network.nodes.size()),
      places_(network.nodes.size()),
      readers_(network.nodes.size()) {
  const auto steers = [](const NodeDef& node) {
    return plain_op(node) == "Switch" || plain_op(node) == "Enter";
  };
  if (std::none_of(network.nodes.begin(), network.nodes.end(), steers)) return;

  // The edges that go back to the head of a loop lead to the roots of the next round.
  std::vector<Mark> marks(network.nodes.size());
  while (!roots.empty()) {
    std::vector<int> later;
    const auto needs = [&](int node) {
      std::vector<int> earlier;
      for (const int source : network.nodes[node].sources()) {
        (is(source, "NextIteration") ? later : earlier).push_back(source);
      }
      return earlier;
    };
    walk(network, roots, marks, needs, [&](int node) { settle(node); });
    roots = later;
  }
}

Place Regions::place(Endpoint tensor) const {
  const std::vector<Endpoint>& inputs = network_.nodes[tensor.node].inputs;
  if (is(tensor.node, "Switch") && inputs.size() == 2 && !is(inputs[1].node, "LoopCond")) {
    return {tensor.node, tensor.result == 1, depth(tensor.node) + 1};
  }
  return places_[tensor.node];
}

bool Regions::is_loop_head(int node) const {
  const std::vector<Endpoint>& inputs = network_.nodes[node].inputs;
  return is(node, "Merge") && inputs.size() == 2 &&
         is(inputs[0].node, "NextIteration") != is(inputs[1].node, "NextIteration");
}

void Regions::settle(int node) {
  const NodeDef& definition = network_.nodes[node];
  Place& entry = entries_[node];
  const auto deepen = [&](Place source) { entry = source.depth > entry.depth ? source : entry; };
  for (const Endpoint input : definition.inputs) {
    readers_[input.node].push_back(node);
    deepen(place(input));
  }
  for (const int control : definition.controls) deepen(places_[control]);

  const bool closes =
      entry.opener >= 0 &&
      (is(entry.opener, "Enter") ? is(node, "Exit")
                                 : is(node, "Merge") && definition.inputs.size() == 2);
  places_[node] = is(node, "Enter") ? Place{node, false, entry.depth + 1}
                  : closes          ? entries_[entry.opener]
                                    : entry;
}

// Conditionals on one predicate are told apart by what is connected within them. Constants, which
// an optimiser may have shared among them, do not connect.
Region Regions::closed_by(int closer) const {
  const int outside = depth(closer);
  Region region{.closers = {closer}};
  std::unordered_set<int> seen{closer};
  for (std::vector<int> pending{closer}; !pending.empty();) {
    const int node = pending.back();
    pending.pop_back();
    const auto reach = [&](int other, std::vector<int>& others) {
      if (!seen.insert(other).second) return;
      (depth(other) > outside ? region.interior : others).push_back(other);
      if (depth(other) > outside || &others == &region.closers) pending.push_back(other);
    };
    const NodeDef& definition = network_.nodes[node];
    for (const int source : definition.sources()) reach(source, region.boundary);
    if (depth(node) <= outside || definition.inputs.empty()) continue;
    for (const int reader : readers_[node]) reach(reader, region.closers);
  }
  return region;
}

}  // namespace forerun::import::tensorflow
