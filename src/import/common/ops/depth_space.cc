#include "import/common/ops/depth_space.h"

#include "graph/arrange.h"
#include "graph/control_flow.h"

namespace forerun::import {
namespace {

int spatial_axes(Value x, int64_t block) {
  if (block < 1) invalid("the block size is {}, expected at least 1", block);
  if (x.rank() < 3 || x.rank() > 5) invalid("the shape {} must have rank 3 to 5", x.shape());
  return x.rank() - 2;
}

// For each axis of [batch, spatial, block, spatial, block..., channel], its place in the deep form.
Ints deep_axes(int spatial, BlockOrder order) {
  const bool blocks_first = order == BlockOrder::blocks_first;
  Ints axes{0};
  for (int axis = 1; axis <= spatial; ++axis) {
    axes.push_back(axis);
    axes.push_back(spatial + axis + (blocks_first ? 0 : 1));
  }
  axes.push_back(blocks_first ? 2 * spatial + 1 : spatial + 1);
  return axes;
}

}  // namespace

Value depth_to_space(Value x, int64_t block, BlockOrder order) {
  return defer({x}, {}, [=](const Values& in) {
    const int spatial = spatial_axes(in[0], block);
    Ints extents(spatial, block);
    extents.insert(order == BlockOrder::blocks_first ? extents.end() : extents.begin(), -1);
    Value y = transpose(split_axis(in[0], -1, extents), deep_axes(spatial, order));
    for (int axis = 1; axis <= spatial; ++axis) y = merge_axes(y, axis, axis + 2);
    return y;
  });
}

Value space_to_depth(Value x, int64_t block, BlockOrder order) {
  return defer({x}, {}, [=](const Values& in) {
    const int spatial = spatial_axes(in[0], block);
    Value y = in[0];
    for (int axis = spatial; axis >= 1; --axis) y = split_axis(y, axis, {-1, block});
    const Ints places = deep_axes(spatial, order);
    Ints axes(places.size());
    for (int axis = 0; axis < std::ssize(places); ++axis) axes[places[axis]] = axis;
    return merge_axes(transpose(y, axes), spatial + 1);
  });
}

}  // namespace forerun::import
