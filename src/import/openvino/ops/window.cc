#include "import/openvino/ops/window.h"

#include <algorithm>

namespace forerun::import::openvino {
namespace {

// A list with an entry for each spatial axis. Version 2 has an attribute for each of y and x.
Ints spatial_list(const Call& call, const char* name, const char* y, const char* x,
                  const Ints& usual) {
  if (call.has(name)) return call.integers(name);
  if (usual.size() != 2) return usual;
  return {call.integer(y, usual[0]), call.integer(x, usual[1])};
}

}  // namespace

Ints read_kernel(const Call& call) {
  if (call.has("kernel")) return call.integers("kernel");
  return {call.integer("kernel-y"), call.integer("kernel-x")};
}

op::Window read_window(const Call& call, size_t axes) {
  // Converters write several spellings at once, and pads beside automatic padding.
  call.ignore("kernel kernel-* stride stride-* dilation dilation-* pad pad-* rounding-type");
  op::Window window{
      .strides = spatial_list(call, "strides", "stride-y", "stride-x", Ints(axes, 1)),
      .dilations = spatial_list(call, "dilations", "dilation-y", "dilation-x", Ints(axes, 1)),
      .pads_before = spatial_list(call, "pads_begin", "pad-y", "pad-x", Ints(axes, 0))};
  window.pads_after = spatial_list(call, "pads_end", "pad-b", "pad-r",
                                   call.legacy() ? window.pads_before : Ints(axes, 0));
  // The legacy runtime reads a stride of 0 as 1.
  if (call.legacy()) std::replace(window.strides.begin(), window.strides.end(), 0, 1);
  const int padding =
      call.choice("auto_pad", {"explicit", "notset", "valid", "same_upper", "same_lower"});
  if (padding >= 2) window.pads_before = window.pads_after = Ints(axes, 0);
  if (padding >= 3) window.padding = padding == 3 ? op::Window::same : op::Window::same_before;
  for (const Ints& list :
       {window.strides, window.dilations, window.pads_before, window.pads_after}) {
    const auto is_huge = [](int64_t entry) { return entry > INT32_MAX || entry < -INT32_MAX; };
    if (list.size() != axes || std::any_of(list.begin(), list.end(), is_huge)) {
      invalid("the list {} does not suit a window over {} axes", list_text(list), axes);
    }
  }
  return window;
}

void fit_declared_size(const Call& call, const Ints& taps, op::Window& window) {
  const Shape& x = call[0].shape();
  if (window.padding != op::Window::listed || call.declared().rank() != x.rank() ||
      call.is_reshaped(2)) {
    return;
  }
  for (int axis = 0; axis < std::ssize(taps) && axis + 2 < x.rank(); ++axis) {
    if (x[axis + 2] == Shape::free || call.declared()[axis + 2] < 1) continue;
    const int64_t stride = window.strides[axis];
    const int64_t needed = checked_multiply(call.declared()[axis + 2] - 1, stride) +
                           checked_multiply(taps[axis] - 1, window.dilations[axis]) + 1 -
                           x[axis + 2] - window.pads_before[axis];
    int64_t& after = window.pads_after[axis];
    after = std::max<int64_t>(std::min(std::max(after, needed), needed + stride - 1), 0);
  }
}

}  // namespace forerun::import::openvino
