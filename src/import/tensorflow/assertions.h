// The assertions of a graph. They give nothing that a result is computed from, so they are
// collected as they are lowered, and then put on a result of the graph or body that they are in.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "graph/builder.h"

namespace forerun::import::tensorflow {

struct Assertion {
  Value holds;  // One boolean.
  std::string message;
  std::shared_ptr<const Layer> layer;
};
using Assertions = std::vector<Assertion>;

// Gives x, in runs where all of them hold.
Value checked(Value x, const Assertions& assertions);

}  // namespace forerun::import::tensorflow
