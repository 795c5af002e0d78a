// Runs one graph of an exported program, whose nodes refer to earlier results by name.
#pragma once

#include <unordered_map>

#include "import/torch/operators.h"

namespace forerun::import::torch {

// The schema's unions are objects with one entry, whose key names the alternative.
const std::string& tag_of(const Item& choice);
// The name in an argument that refers to a tensor or a symbol, or "" in any other.
std::string referred_name(const Item& argument);

class Scope {
 public:
  explicit Scope(Trace& trace, int depth = 0) : trace_(trace), depth_(depth) {}

  // Takes an item for each of the graph's inputs, and gives its outputs.
  Items run(const Item& graph, const Items& inputs);

 private:
  void state_inferred_extent(Invocation& reshape, const Items& outputs);
  void run_node(const Item& node);
  Item run_higher_order(const std::string& name, const std::vector<Argument>& arguments);
  Item run_inner(const Item& graph, const Items& inputs);
  Item evaluate(const Item& argument, int depth);
  Item find(const Item& reference);
  void define(const Item& argument, const Item& item, int depth);
  void define_name(const std::string& name, const Item& item);

  Trace& trace_;
  int depth_;
  Item types_;
  std::unordered_map<std::string, Item> items_;
};

}  // namespace forerun::import::torch
