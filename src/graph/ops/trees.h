// Ensembles of decision trees.
#pragma once

#include <memory>

#include "core/trees/forest.h"
#include "graph/op.h"

namespace forerun::op {

// (x [rows, features]) -> [rows, targets] The weights of the leaves that each row reaches, combined
// in the order of the trees. x and the result have the number type of the forest.
struct TreeEnsemble {
  static constexpr std::string_view name = "TreeEnsemble";
  std::shared_ptr<const Forest> forest;
  Types infer(const Operands& in) const;
};

}  // namespace forerun::op
