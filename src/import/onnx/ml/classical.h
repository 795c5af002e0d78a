// What the linear models and the trees of ai.onnx.ml share.
#pragma once

#include "import/onnx/call.h"

namespace forerun::import::onnx {

// The input as [rows, features]. A vector is one row.
Value as_rows(Value x);

// Applies the attribute post_transform to scores [rows, targets].
Value post_transform(const Call& node, Value scores);

// The label of the first largest score in each row.
Value best_labels(Value scores, const Ints& labels);

}  // namespace forerun::import::onnx
