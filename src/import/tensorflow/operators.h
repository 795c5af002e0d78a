// Lowers one TensorFlow operator on numeric tensors, whether it comes from a graph or a Keras file.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "graph/builder.h"

namespace forerun::import::tensorflow {

// A flag is an integer. A number type that Forerun lacks is the text of its name. A list of
// texts is joined with commas.
using Attribute = std::variant<int64_t, double, std::string, DType, Ints, std::vector<double>>;
// By TensorFlow's names. One that is left out takes TensorFlow's default, and those that only
// repeat the operands' types or count (T, Tidx, N) are never needed.
using Attributes = std::map<std::string, Attribute, std::less<>>;

bool has_operator(std::string_view type);

// Gives the operator's results: lower_operator("Mean", {{"keep_dims", 1}}, {x, axes}). Operands are
// in the order of tf.raw_ops, with lists spread out, and there is at least one. Throws on a type
// that `has_operator` denies.
Values lower_operator(std::string_view type, const Attributes& attributes, const Values& operands);

}  // namespace forerun::import::tensorflow
