#include "import/onnx/ops/window.h"

#include "graph/arrange.h"
#include "import/onnx/ops/axes.h"

namespace forerun::import::onnx {

op::Window read_window(const Call& node, int64_t spatial_axes) {
  if (spatial_axes < 1 || spatial_axes > 3) {
    unsupported("a window over {} axes is not supported; 1 to 3 are", spatial_axes);
  }
  const auto list = [&](std::string_view name, int64_t count, int64_t fallback) {
    const Ints values = node.integers(name);
    if (!values.empty() && std::ssize(values) != count) {
      invalid("{} is {}, expected {} numbers", name, list_text(values), count);
    }
    return values.empty() ? Ints(count, fallback) : values;
  };
  op::Window window{list("strides", spatial_axes, 1), list("dilations", spatial_axes, 1)};
  enum AutoPad : uint8_t { not_set, same_upper, same_lower, valid, blank };
  const int mode = node.choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", ""});
  node.ignore("pads");  // Writers leave it in beside automatic padding.
  if (mode == same_upper) window.padding = op::Window::same;
  if (mode == same_lower) window.padding = op::Window::same_before;
  const Ints pads =
      mode == not_set || mode == blank ? list("pads", 2 * spatial_axes, 0) : Ints(2 * spatial_axes);
  window.pads_before.assign(pads.begin(), pads.begin() + spatial_axes);
  window.pads_after.assign(pads.begin() + spatial_axes, pads.end());
  return window;
}

Value channels_last(Value x, int64_t spatial_axes) {
  Ints order = axes_between(1, spatial_axes + 2);
  order[0] = 0;
  order.push_back(1);
  return transpose(x, order);
}

Value channels_first(Value x, int64_t spatial_axes) {
  Ints order = axes_between(0, spatial_axes + 1);
  order.insert(order.begin() + 1, spatial_axes + 1);
  return transpose(x, order);
}

}  // namespace forerun::import::onnx
