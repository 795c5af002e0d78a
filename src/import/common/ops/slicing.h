// Slicing as TensorFlow, TFLite and OpenVINO spell it. An offset that comes at run time leaves the
// shape static wherever the operator allows, so that a loop body is bound once.
#pragma once

#include <cstdint>

#include "graph/builder.h"

namespace forerun::import {

// Bit i of each mask speaks of entry i of the bounds.
struct SliceMasks {
  int64_t begin = 0;     // x[:end]
  int64_t end = 0;       // x[begin:]
  int64_t ellipsis = 0;  // x[...]
  int64_t new_axis = 0;  // x[None]
  int64_t shrink = 0;    // x[begin]
};

// NumPy's basic indexing. The bounds are integer vectors of one length; `strides` may be absent.
Value strided_slice(Value x, Value begin, Value end, Value strides, const SliceMasks& masks);

// The block of x that starts at `begin`. A size of -1 runs to the end of its axis.
Value slice_by_size(Value x, Value begin, Value size);

}  // namespace forerun::import
