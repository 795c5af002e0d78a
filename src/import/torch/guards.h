// Settles what follows from the shapes of the inputs, by looking at example inputs.
//
// A program may branch on an extent that its graph leaves free. The graph then takes the branch
// that the examples take, and a guard says for which other inputs that is right.
#pragma once

#include <optional>
#include <unordered_map>

#include "graph/builder.h"

namespace forerun::import::torch {

class Guards {
 public:
  explicit Guards(Builder& builder) : builder_(builder), shadow_(builder.evaluator()) {}

  // An example that is not allocated gives its shape alone.
  void add_input(Value input, const Tensor& example);

  // What the value is for the examples, unless it depends on their data.
  std::optional<Tensor> foresee(Value value);
  // The same as a constant, which is guarded. Otherwise it is the value itself.
  Value settle(Value value);

  bool empty() const { return conditions_.empty(); }
  Graph graph() const { return builder_.finish(inputs_, conditions_); }

 private:
  Value shadow_of(Value value);

  Builder& builder_;
  Builder shadow_;  // Holds those nodes again that were asked about, on the examples.
  std::unordered_map<ValueId, Value> shadows_;  // Absent for what depends on a loop's variable.
  Values inputs_;
  Values conditions_;
  bool examples_tell_more_ = false;
};

}  // namespace forerun::import::torch
