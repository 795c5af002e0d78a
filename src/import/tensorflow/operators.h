// Lowers one TensorFlow operator on tensors, whether it comes from a graph or a Keras file.
#pragma once

#include <string_view>

#include "graph/builder.h"
#include "import/common/attributes.h"

namespace forerun::import::tensorflow {

bool has_operator(std::string_view type);

// Gives the operator's results: lower_operator("Mean", {{"keep_dims", 1}}, {x, axes}). Operands are
// in the order of tf.raw_ops, with lists spread out, and there is at least one. An attribute that
// is left out takes TensorFlow's default, and those that only repeat the operands' types or count
// (T, Tidx, N) are never needed. Throws on a type that `has_operator` denies.
Values lower_operator(std::string_view type, const Attributes& attributes, const Values& operands);

// The same for attributes that come from a file, of which one that has no known meaning is refused.
Values lower_node(std::string_view type, const Attributes& attributes, const Values& operands);

}  // namespace forerun::import::tensorflow
