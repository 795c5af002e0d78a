// A model whose graph depends on the types of its inputs, and is made when a run first brings them.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "graph/graph.h"

namespace forerun::import {

// The graph for inputs of some types, and what else it assumes of them.
struct Specialization {
  Graph graph;
  // Takes the same inputs. Binding folds each of its outputs to a boolean, and all must be true.
  Graph guards;
};

// Each list has an entry for each of the model's inputs, and then for each tensor of its state.
struct Specializer {
  struct Input {
    bool any_type = false;  // The stated number type and shape are only an example.
    bool by_value = false;  // It is small, and guards may read its elements.
  };
  std::vector<Input> inputs;
  size_t file_size = 0;  // For the budget of each translation.

  // Makes a graph that takes `types`, and whose guards hold for `examples`. Only those examples
  // that are read by value need to be allocated.
  std::function<Specialization(std::span<const Tensor> examples, const Types& types, Evaluator)>
      translate;
};

}  // namespace forerun::import
