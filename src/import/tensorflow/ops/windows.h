// How the operators that slide a window describe it.
#pragma once

#include <array>

#include "graph/ops/spatial.h"
#include "import/tensorflow/call.h"

namespace forerun::import::tensorflow {

// The axes of a tensor with a batch, spatial axes and channels, in the order of `data_format`.
class Axes {
 public:
  Axes(const Call& in, int spatial)
      : spatial_(spatial),
        channels_first_(
            in.one_of("data_format", {"NHWC", "NDHWC", "CHANNELS_LAST", "NCHW", "NCDHW"})
                .starts_with("NC")) {}

  Value enter(Value x) const {
    return channels_first_ ? to_channels_last(refine(x, Ints(spatial_ + 2, -1))) : x;
  }
  Value leave(Value x) const { return channels_first_ ? to_channels_first(x) : x; }

  Ints all_but_channels() const {
    Ints axes{0};
    for (int axis = 0; axis < spatial_; ++axis) axes.push_back(first() + axis);
    return axes;
  }

  Value spatial(Value extents) const { return slice(extents, 0, first(), first() + spatial_); }
  // The spatial part of a list with an entry for every axis. The other entries must be `neutral`.
  Ints spatial(std::string_view name, const Ints& list, int64_t neutral = 1) const {
    if (list.empty()) return {};
    if (std::ssize(list) != spatial_ + 2) invalid("{} is {}", name, list_text(list));
    if (list[0] != neutral || list[channels_first_ ? 1 : spatial_ + 1] != neutral) {
      unsupported("{} is {}, which reaches across the batch or the channels", name,
                  list_text(list));
    }
    return {list.begin() + first(), list.begin() + first() + spatial_};
  }

  op::Window window(const Call& in, const Ints& strides,
                    std::string_view rates = "dilations") const {
    op::Window window{spatial("strides", strides), spatial(rates, in.integers(rates))};
    const std::string_view padding = in.one_of("padding", {"VALID", "SAME", "EXPLICIT"});
    if (padding == "SAME") window.padding = op::Window::same;
    if (padding != "EXPLICIT") return window;
    std::array<Ints, 2> sides;
    const Ints pairs = in.integers("explicit_paddings");
    for (size_t index = 0; index < pairs.size(); ++index) sides[index % 2].push_back(pairs[index]);
    window.pads_before = spatial("explicit_paddings", sides[0], 0);
    window.pads_after = spatial("explicit_paddings", sides[1], 0);
    return window;
  }

 private:
  int first() const { return channels_first_ ? 2 : 1; }

  int spatial_;
  bool channels_first_;
};

}  // namespace forerun::import::tensorflow
