// What the lowerings of PyTorch's operators are written with.
#pragma once

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/spatial.h"
#include "import/common/ops/lookup.h"
#include "import/torch/dtypes.h"
#include "import/torch/operators.h"

namespace forerun::import::torch {

inline Result self(Call& call) { return call.item(0); }
inline Result nothing_back(Call& /*call*/) { return Item(Item::none); }

// first, first + 1, ... end - 1
Ints axes_between(int64_t first, int64_t end);
// The listed axes of x from the front, or all where none are listed.
Ints listed_axes(const Call& call, Key key, Value x);
// x with `count` more axes of extent 1 at the back.
Value with_trailing_axes(Value x, int64_t count);
// 0, 1, ... for each index along an axis of x.
inline Value positions(Value x, int64_t axis) { return count_up(extent_of(x, axis)); }
Value filled(Value shape, DType dtype, double number);
// x repeated to a shape that it broadcasts to. It is x itself where that is seen to have the shape.
Value broadcast_to(Value x, Value shape);
Value swap_axes(Value x, int64_t first, int64_t second);
Value vector_norm(Value x, double order, const Ints& axes, bool keep_axes);
// x w' + bias, for w [outputs, inputs]. The input takes the type of the weights.
Value project(Value x, Value weights, Value bias);

// A convolution with PyTorch's layouts. An input may lack the batch axis.
struct Convolution {
  op::Window window;
  int64_t groups = 1;
  bool is_transposed = false;
  Ints output_padding;
};
Value convolve(const Convolution& convolution, Value x, Value weights, Value bias);
// Applies `channels_last` to x, which has its channels first and may lack the batch axis.
Value on_channels_last(Value x, int64_t spatial_axes, FunctionRef<Value(Value)> channels_last);

// Normalises over the trailing axes that the argument "normalized_shape" lists.
Value normalize_layer(Call& call, bool center);
Value normalize_batch(Value x, Value mean, Value variance, double epsilon, Value scale, Value bias);

// Add, subtract, multiply or divide, where at least one of the first two arguments is complex.
Result complex_arithmetic(Call& call, Function::Kind kind);
Value complex_magnitude(Call& call);

}  // namespace forerun::import::torch
