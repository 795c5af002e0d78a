// Ops on channels-last tensors [batch, 1 to 3 spatial axes..., channels].
#pragma once

#include "core/function.h"
#include "core/window.h"
#include "graph/op.h"

namespace forerun::op {

// How a window slides. Each list has one entry for each spatial axis, or none for the default.
struct Window {
  static constexpr std::string_view fields = "strides dilations padding pads_before pads_after";
  enum Padding : uint8_t {
    listed,       // As `pads_before` and `pads_after` say.
    same,         // The output is ceil(input / stride). An odd cell of padding goes after.
    same_before,  // The same, but it goes before.
  };
  friend constexpr std::string_view names_of(Padding) { return "listed same same_before"; }

  Ints strides;
  Ints dilations;
  Padding padding = listed;
  Ints pads_before;
  Ints pads_after;
};

// (x, weights [taps..., channels / groups, outputs], bias [outputs]?, residual?)
// activation(x * weights + bias + residual), in float32, or exactly in int32. With as many groups
// as channels it is depthwise. Passes fill in the residual, of the result's shape, and the
// activation.
struct Conv {
  static constexpr std::string_view name = "Conv";
  static constexpr std::string_view fields = "window groups activation";
  Window window;
  int64_t groups = 1;
  Function activation;
  Types infer(const Operands& in) const;
  WindowGeometry geometry(const Shape& x, const Shape& weights) const;
};

// (x, weights [taps..., channels / groups, outputs], bias [outputs]?, size?)
// Tap t of input i adds to output i * stride + t * dilation - pad_before. Listed pads crop the
// result, and negative ones extend it. With `same` padding the result is input * stride. `size`
// gives the spatial extents outright, and `same` padding is then what a Conv on them would have.
struct ConvTranspose {
  static constexpr std::string_view name = "ConvTranspose";
  static constexpr std::string_view fields = "window groups activation";
  static constexpr size_t first_parameter = 3;
  Window window;
  int64_t groups = 1;
  Function activation;
  Types infer(const Operands& in) const;
  WindowGeometry geometry(const Shape& x, const Shape& weights, const Shape& result) const;
};

// (x) Pooling over all of the spatial axes is a Reduce.
struct Pool {
  static constexpr std::string_view name = "Pool";
  static constexpr std::string_view fields = "kind taps window ceil_mode";
  enum Kind : uint8_t {
    max,
    average,         // Of the cells inside x.
    padded_average,  // Padding counts as zeros, but what `ceil_mode` adds beyond it does not count.
  };
  friend constexpr std::string_view names_of(Kind) { return "max average padded_average"; }
  Kind kind = max;
  Ints taps;
  Window window;
  // Adds a last, partial window, provided that it starts before the end of x.
  bool ceil_mode = false;
  Types infer(const Operands& in) const;
  WindowGeometry geometry(const Shape& x) const;
};

// (x, sizes?, scales?) One of each for every spatial axis. Without sizes, each is
// floor(input * scale); without scales, each is size / input. Samples beyond x take its edge.
struct Resize {
  static constexpr std::string_view name = "Resize";
  static constexpr std::string_view fields =
      "method coordinates rounding cubic_coefficient exclude_outside antialias";
  static constexpr size_t first_parameter = 1;
  enum Method : uint8_t { nearest, linear, cubic };
  // Where output o samples the input.
  enum Coordinates : uint8_t {
    half_pixel,            // (o + 0.5) / scale - 0.5
    half_pixel_or_first,   // The same, but 0 where the size is 1, as in PyTorch.
    half_pixel_symmetric,  // The same, shifted so that a rounded size stays centred.
    pixel_center,          // (o + 0.5) / scale
    asymmetric,            // o / scale
    align_corners,         // o * (input - 1) / (size - 1)
  };
  enum Rounding : uint8_t { floor, ceil, half_down, half_up };  // Of `nearest`.
  friend constexpr std::string_view names_of(Method) { return "nearest linear cubic"; }
  friend constexpr std::string_view names_of(Coordinates) {
    return "half_pixel half_pixel_or_first half_pixel_symmetric pixel_center asymmetric "
           "align_corners";
  }
  friend constexpr std::string_view names_of(Rounding) { return "floor ceil half_down half_up"; }

  Method method = nearest;
  Coordinates coordinates = half_pixel;
  Rounding rounding = floor;
  float cubic_coefficient = -0.75F;
  bool exclude_outside = false;  // Drops samples beyond x and renormalises the rest.
  bool antialias = false;        // Widens the filter by 1 / scale when shrinking.
  Types infer(const Operands& in) const;
};

}  // namespace forerun::op
