#include "import/common/ops/local_response.h"

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/control_flow.h"

namespace forerun::import {
namespace {

constexpr int64_t longest_reach = 512;  // Each place of the window is a node.

Value window_sum(Value x, int axis, int64_t before, int64_t after) {
  Ints pads_before(x.rank());
  Ints pads_after(x.rank());
  pads_before[axis] = before;
  pads_after[axis] = after;
  const Value padded = pad(x, pads_before, pads_after);
  const int64_t last = before + after;
  Value sum = slice(padded, axis, last, to_end);
  for (int64_t place = 0; place < last; ++place)
    sum = sum + slice(padded, axis, place, place - last);
  return sum;
}

}  // namespace

Value normalize_local_response(Value x, const LocalResponse& response) {
  for (const int64_t reach : {response.before, response.after}) {
    if (reach < 0 || reach > longest_reach) {
      unsupported("the window reaches {} places, expected 0 to {}", reach, longest_reach);
    }
  }
  return defer({x}, {}, [response](const Values& in) {
    const int rank = in[0].rank();
    const unsigned axes = axis_mask(response.axes, rank);
    // float16 is too coarse for a usual alpha.
    const Value x = in[0].dtype() == DType::float16 ? cast(in[0], DType::float32) : in[0];
    Value sum = x * x;
    for (int axis = 0; axis < rank; ++axis) {
      if ((axes >> axis & 1U) != 0) sum = window_sum(sum, axis, response.before, response.after);
    }
    return cast(x * power(sum * response.alpha + response.bias, -response.beta), in[0].dtype());
  });
}

}  // namespace forerun::import
