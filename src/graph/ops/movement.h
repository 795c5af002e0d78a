// Ops that arrange elements of any type without computing on them. Axes may count from the back,
// and parameters are integer vectors of any width.
#pragma once

#include "graph/op.h"

namespace forerun::op {

// (x) The extents, as an int64 vector. Binding folds it away.
struct ShapeOf {
  static constexpr std::string_view name = "ShapeOf";
  Types infer(const Operands& in) const;
};

// (x, shape) One extent may be -1, and is then inferred.
struct Reshape {
  static constexpr std::string_view name = "Reshape";
  static constexpr std::string_view fields = "zero_copies";
  static constexpr size_t first_parameter = 1;
  bool zero_copies = false;  // Whether 0 stands for x's extent on the same axis.
  Types infer(const Operands& in) const;
};

// (x) Drops the given axes, which must have extent 1. With none given, drops all that have.
struct Squeeze {
  static constexpr std::string_view name = "Squeeze";
  static constexpr std::string_view fields = "axes";
  Ints axes;
  Types infer(const Operands& in) const;
};

// (x) Inserts axes of extent 1. `axes` are their places in the result.
struct Unsqueeze {
  static constexpr std::string_view name = "Unsqueeze";
  static constexpr std::string_view fields = "axes";
  Ints axes;
  Types infer(const Operands& in) const;
};

// (x) Axis i of the result is axis order[i] of x, counted from the front.
struct Transpose {
  static constexpr std::string_view name = "Transpose";
  static constexpr std::string_view fields = "order";
  Ints order;
  Types infer(const Operands& in) const;
};

// (x, shape) Broadcasts x and the shape against each other.
struct Broadcast {
  static constexpr std::string_view name = "Broadcast";
  static constexpr size_t first_parameter = 1;
  Types infer(const Operands& in) const;
};

// (x, repeats) One count for each axis.
struct Tile {
  static constexpr std::string_view name = "Tile";
  static constexpr size_t first_parameter = 1;
  Types infer(const Operands& in) const;
};

// (parts...)
struct Concat {
  static constexpr std::string_view name = "Concat";
  static constexpr std::string_view fields = "axis";
  int64_t axis = 0;
  Types infer(const Operands& in) const;
};

// (x, starts, ends) x[start:end:step] on each of `axes`, with Python's rules for bounds that are
// negative or out of range.
struct Slice {
  static constexpr std::string_view name = "Slice";
  static constexpr std::string_view fields = "axes steps";
  static constexpr size_t first_parameter = 1;
  Ints axes;
  Ints steps;
  Types infer(const Operands& in) const;

  // What one axis keeps: `count` indices from `first` on, `step` apart.
  struct Range {
    int64_t first, count, step;
  };
  static Range resolve(int64_t extent, int64_t start, int64_t end, int64_t step);
  // The range of every axis of a static shape.
  std::vector<Range> ranges(const Shape& shape, const Ints& starts, const Ints& ends) const;
};

// (x, starts, sizes) A block of known size at an offset that comes at run time, one of each for
// every axis. A block that leaves x is an error.
struct DynamicSlice {
  static constexpr std::string_view name = "DynamicSlice";
  static constexpr size_t first_parameter = 2;
  Types infer(const Operands& in) const;
};

// (x, update, starts) x with one block replaced. The starts are clamped so that the block fits.
struct DynamicUpdate {
  static constexpr std::string_view name = "DynamicUpdate";
  Types infer(const Operands& in) const;
};

// (x, value?, before, after) Widens every axis by the given amounts, none of them negative. The
// value has one element, and is 0 if left out.
struct Pad {
  static constexpr std::string_view name = "Pad";
  static constexpr std::string_view fields = "mode";
  static constexpr size_t first_parameter = 2;
  enum Mode : uint8_t { constant, edge, reflect, symmetric, wrap };  // As NumPy names them.
  friend constexpr std::string_view names_of(Mode) {
    return "constant edge reflect symmetric wrap";
  }
  Mode mode = constant;
  Types infer(const Operands& in) const;
};

// (start, limit, step) Three numbers of one type, which is the result's.
struct Range {
  static constexpr std::string_view name = "Range";
  static constexpr size_t first_parameter = 0;
  Types infer(const Operands& in) const;
};

}  // namespace forerun::op
