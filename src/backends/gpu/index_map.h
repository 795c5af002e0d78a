// Takes the row-major index of an element of a view to its place in what is viewed.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "forerun/shape.h"

namespace forerun::gpu {

struct IndexMap {
  struct Axis {
    int64_t extent;
    int64_t stride;
  };

  IndexMap() = default;
  IndexMap(const Shape& shape, const Strides& strides, int64_t first = 0) : offset(first) {
    for (int axis = 0; axis < shape.rank(); ++axis) append(shape[axis], strides[axis]);
  }
  static IndexMap identity(int64_t count) { return {{count}, {1}}; }

  // Adds an innermost axis, merged with the one before if it continues that.
  void append(int64_t extent, int64_t stride) {
    if (extent == 1) return;
    if (!axes.empty() && axes.back().stride == extent * stride) {
      axes.back() = {axes.back().extent * extent, stride};
    } else {
      axes.push_back({extent, stride});
    }
  }

  int64_t count() const {
    int64_t product = 1;
    for (const Axis& axis : axes) product *= axis.extent;
    return product;
  }
  int64_t inner_stride() const { return axes.empty() ? 1 : axes.back().stride; }
  bool is_identity() const { return offset == 0 && axes.size() <= 1 && inner_stride() == 1; }

  // A quad is four elements from a multiple of four on. Whether each quad of the view is one
  // element four times, and whether each is a quad of what is viewed.
  bool repeats_in_quads() const { return inner_stride() == 0 && axes.back().extent % 4 == 0; }
  bool keeps_quads() const {
    if (axes.empty() || inner_stride() != 1 || (axes.back().extent | offset) % 4 != 0) return false;
    return std::all_of(axes.begin(), axes.end() - 1,
                       [](Axis axis) { return axis.stride % 4 == 0; });
  }

  std::vector<Axis> axes;
  int64_t offset = 0;
};

}  // namespace forerun::gpu
