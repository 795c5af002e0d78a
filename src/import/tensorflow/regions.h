// Finds the branches and loops that TensorFlow 1 spells with Switch, Merge, Enter and Exit.
//
// A branch runs from one side of a Switch to a Merge, and a loop from its Enters to its Exits. The
// Switches, Merges and Exits themselves lie outside. Each node is as deep as its deepest input.
#pragma once

#include <string_view>
#include <vector>

#include "import/tensorflow/network.h"

namespace forerun::import::tensorflow {

// The op, without the "Ref" of its twin for references to variables.
std::string_view plain_op(const NodeDef& node);

// Where a tensor lives.
struct Place {
  int opener = -1;  // The Switch or Enter that leads there.
  bool side = false;
  int depth = 0;
};

// One loop, or both branches of one conditional.
struct Region {
  std::vector<int> closers;   // Its Exits or Merges.
  std::vector<int> interior;  // With the regions within it.
  std::vector<int> boundary;  // What it needs from outside.
};

class Regions {
 public:
  // Looks only at the nodes that the roots need.
  Regions(const Network& network, std::vector<int> roots);

  Place place(Endpoint tensor) const;
  int depth(int node) const { return places_[node].depth; }
  bool closes_region(int node) const { return depth(node) < entries_[node].depth; }
  // Whether the node is the Merge at the head of a loop, which is one of its variables.
  bool is_loop_head(int node) const;
  Region closed_by(int closer) const;

 private:
  bool is(int node, std::string_view op) const { return plain_op(network_.nodes[node]) == op; }
  void settle(int node);

  const Network& network_;
  std::vector<Place> entries_;  // Of each node's deepest input.
  std::vector<Place> places_;
  std::vector<std::vector<int>> readers_;
};

}  // namespace forerun::import::tensorflow
