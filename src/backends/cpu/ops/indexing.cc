// Lowers the ops that read, write or find elements by index.
#include "graph/ops/indexing.h"

#include <algorithm>
#include <functional>

#include "backends/cpu/lowerings.h"
#include "backends/cpu/ops/views.h"
#include "kernels/movement/copy.h"
#include "kernels/movement/gather.h"
#include "kernels/reduce/ranking.h"

namespace forerun::cpu {
namespace {

// The runs of operand 0 that operand 1 selects.
struct Places {
  int64_t count;
  int64_t length;  // The elements in a run.
  // Checks the indices, and gives the byte offset of each run.
  std::function<const int64_t*(const Frame&)> locate;
};

int64_t element_size(const Lowering& node) {
  return static_cast<int64_t>(size_of(node.input_dtype(0)));
}

Strides byte_strides(const Lowering& node) {
  Strides strides = row_major_strides(node.input_shape(0));
  for (int64_t& stride : strides) stride *= element_size(node);
  return strides;
}

// `count` places, each given by coordinates on axes [first, end).
Places coordinate_places(Lowering& node, int64_t count, int first, int end, bool allow_negative) {
  const Shape& shape = node.input_shape(0);
  const Strides strides = byte_strides(node);
  std::vector<kernels::IndexedAxis> axes;
  for (int axis = first; axis < end; ++axis) axes.push_back({shape[axis], strides[axis]});
  const DType dtype = node.input_dtype(1);
  const Buffer indices = node.input(1), offsets = node.scratch(count * sizeof(int64_t));
  return {count, shape.count(end, shape.rank()), [=](const Frame& frame) {
            kernels::locate_coordinates({frame.at(indices), dtype, allow_negative}, count, axes,
                                        frame.at<int64_t>(offsets));
            return frame.at<int64_t>(offsets);
          }};
}

// The last axis of the indices holds coordinates on the axes from `first` on.
Places row_places(Lowering& node, int first) {
  const Shape& indices = node.input_shape(1);
  return coordinate_places(node, indices.count(0, indices.rank() - 1), first,
                           first + static_cast<int>(indices.back()), true);
}

Places element_places(Lowering& node, int64_t given_axis) {
  const Shape &x = node.input_shape(0), &shape = node.input_shape(1);
  const int axis = normalize_axis(given_axis, x.rank());
  const Strides strides = byte_strides(node);
  const DType dtype = node.input_dtype(1);
  const Buffer indices = node.input(1), offsets = node.scratch(shape.count() * sizeof(int64_t));
  return {shape.count(), 1, [=, extent = x[axis]](const Frame& frame) {
            kernels::locate_elements({frame.at(indices), dtype}, shape, axis, extent, strides,
                                     frame.at<int64_t>(offsets));
            return frame.at<int64_t>(offsets);
          }};
}

// Each index of axes [0, batch_axes) has its own share of the places, and each index of the axes
// from there up to `first` repeats that share.
void emit_gather(Lowering& node, const Places& places, int batch_axes, int first) {
  const Shape& shape = node.input_shape(0);
  const int64_t batches = shape.count(0, batch_axes);
  const kernels::GatherSizes sizes{
      .batches = batches,
      .blocks = shape.count(batch_axes, first),
      .block_bytes = shape.count(first, shape.rank()) * element_size(node),
      .count = places.count / batches,
      .run_bytes = places.length * element_size(node)};
  node.emit([sizes, places, x = node.input(0), y = node.output()](const Frame& frame) {
    kernels::gather(sizes, frame.at(x), places.locate(frame), frame.at(y), frame.workers);
  });
}

void emit_scatter(Lowering& node, const Places& places, Function::Kind combine) {
  const DType dtype = node.input_dtype(0);
  const size_t bytes = node.input_shape(0).count() * size_of(dtype);
  node.overwrite(0);
  const Buffer x = node.input(0), updates = node.input(2), y = node.output();
  node.emit([=](const Frame& frame) {
    const int64_t* offsets = places.locate(frame);
    kernels::copy_bytes(frame.at(x), frame.at(y), bytes, frame.workers);
    kernels::scatter(combine, dtype, frame.at(updates), offsets, places.count, places.length,
                     frame.at(y));
  });
}

// Constant indices that lie evenly apart within the axis select a view.
bool lower_as_view(Lowering& node, int axis) {
  if (node.literal(1) == nullptr) return false;
  const Shape& x = node.input_shape(0);
  const Ints indices = node.integers(1);
  const auto is_inside = [&](int64_t index) { return index >= 0 && index < x[axis]; };
  if (!std::all_of(indices.begin(), indices.end(), is_inside)) return false;
  const int64_t step = indices.size() > 1 ? indices[1] - indices[0] : 1;
  for (size_t at = 1; at < indices.size(); ++at) {
    if (indices[at] - indices[at - 1] != step) return false;
  }
  const int64_t inner = x.count(axis + 1, x.rank());
  lower_view(node, {x.count(0, axis), std::ssize(indices), inner},
             {x[axis] * inner, step * inner, 1}, indices[0] * inner);
  return true;
}

void lower(const op::Gather& op, Lowering& node) {
  const int axis = normalize_axis(op.axis, node.input_shape(0).rank());
  const Shape& indices = node.input_shape(1);
  const auto batch_axes = static_cast<int>(op.batch_axes);
  if (batch_axes == 0 && lower_as_view(node, axis)) return;
  emit_gather(node, coordinate_places(node, indices.count(), axis, axis + 1, op.allow_negative),
              batch_axes, axis);
}

void lower(const op::GatherNd& op, Lowering& node) {
  const auto batch_axes = static_cast<int>(op.batch_axes);
  emit_gather(node, row_places(node, batch_axes), batch_axes, batch_axes);
}

void lower(const op::GatherElements& op, Lowering& node) {
  const int axis = normalize_axis(op.axis, node.input_shape(0).rank());
  const DType dtype = node.input_dtype(1);
  const Buffer x = node.input(0), indices = node.input(1), y = node.output();
  node.emit([=, shape = node.input_shape(1), extent = node.input_shape(0)[axis],
             strides = byte_strides(node)](const Frame& frame) {
    kernels::gather_elements({frame.at(indices), dtype}, shape, axis, extent, strides, frame.at(x),
                             frame.at(y), frame.workers);
  });
}

void lower(const op::ScatterNd& op, Lowering& node) {
  emit_scatter(node, row_places(node, 0), op.combine);
}

void lower(const op::ScatterElements& op, Lowering& node) {
  emit_scatter(node, element_places(node, op.axis), op.combine);
}

void lower(const op::TopK& op, Lowering& node) {
  const Shape& shape = node.input_shape(0);
  const int axis = normalize_axis(op.axis, shape.rank());
  const kernels::TopK top{.dtype = node.input_dtype(0),
                          .outer = shape.count(0, axis),
                          .extent = shape[axis],
                          .inner = shape.count(axis + 1, shape.rank()),
                          .k = node.output_shape()[axis],
                          .largest = op.largest};
  const Buffer x = node.input(0), values = node.output(0), indices = node.output(1);
  const Buffer scratch = node.scratch(top.scratch_bytes(node.workers()));
  node.emit([=](const Frame& frame) {
    top(frame.at(x), frame.at(values), frame.at<int64_t>(indices), frame.at(scratch),
        frame.workers);
  });
}

// `find` writes rows and gives their number, which is result 1. The other rows become zeros.
template <class Find>
void emit_search(Lowering& node, Find find) {
  const int64_t room = node.output_shape()[0], width = node.output_shape()[1];
  node.emit([=, result = node.output(0), count = node.output(1)](const Frame& frame) {
    auto* rows = frame.at<int64_t>(result);
    const int64_t found = find(frame, rows);
    std::fill(rows + found * width, rows + room * width, 0);
    *frame.at<int64_t>(count) = found;
  });
}

void lower(const op::NonZero& /*op*/, Lowering& node) {
  node.require(DType::boolean);
  emit_search(node,
              [x = node.input(0), shape = node.input_shape(0)](const Frame& frame, int64_t* rows) {
                return kernels::find_true(frame.at<bool>(x), shape, rows);
              });
}

void lower(const op::NonMaxSuppression& op, Lowering& node) {
  node.require(DType::float32);
  const Shape& shape = node.input_shape(1);
  const kernels::Suppression suppression{
      .images = shape[0],
      .classes = shape[1],
      .boxes = shape[2],
      .most_candidates = std::clamp<int64_t>(op.most_candidates, 0, shape[2]),
      .most_kept = node.output_shape()[0] / std::max<int64_t>(shape[0] * shape[1], 1)};
  const Buffer boxes = node.input(0), scores = node.input(1);
  const Buffer overlap = node.input(2), floor = node.input(3);
  const Buffer scratch = node.scratch(suppression.scratch_bytes(node.workers()));
  emit_search(node, [=](const Frame& frame, int64_t* rows) {
    return suppression(frame.at<float>(boxes), frame.at<float>(scores),
                       {*frame.at<float>(overlap), *frame.at<float>(floor)}, rows,
                       frame.at(scratch), frame.workers);
  });
}

}  // namespace

LoweringTable indexing_lowerings() {
  static constexpr LoweringRow rows[] = {
      row<op::Gather, lower>,    row<op::GatherElements, lower>,
      row<op::GatherNd, lower>,  row<op::NonMaxSuppression, lower>,
      row<op::NonZero, lower>,   row<op::ScatterElements, lower>,
      row<op::ScatterNd, lower>, row<op::TopK, lower>,
  };
  return rows;
}

}  // namespace forerun::cpu
