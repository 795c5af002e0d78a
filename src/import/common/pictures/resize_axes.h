// Resizes any axes of a tensor with `op::Resize`, which takes only the inner ones.
#pragma once

#include <map>

#include "graph/builder.h"
#include "graph/ops/spatial.h"

namespace forerun::import {

// The new extent of one axis and its scale, with one element each. Either all axes have a size, or
// none has and the scales settle them.
struct Stretch {
  Value size;
  Value scale;
};
using Stretches = std::map<int64_t, Stretch>;  // By axis, counted from the front.

// Which sample is nearest in a tie depends on the scale being the rounded quotient of the sizes.
Stretch stretch_to(Value x, int64_t axis, Value size);

struct Resizing {
  op::Resize op;
  // Whether `nearest` rounds up on an axis that shrinks and down on the others, as early ONNX does.
  bool rounds_by_scale = false;

  // Whether an axis that keeps its size would be moved by half a pixel that does not round away.
  bool moves_idle_axes() const;
};

// An axis whose scale is known to be 1 stays as it is. Needs the rank of x.
Value resize_axes(const Resizing& resizing, Value x, Stretches stretches);

}  // namespace forerun::import
