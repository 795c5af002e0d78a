// Lowers the ops that arrange elements to aliases and strided copies.
#include "graph/ops/movement.h"

#include <algorithm>
#include <type_traits>
#include <utility>

#include "backends/cpu/lowerings.h"
#include "backends/cpu/ops/views.h"
#include "core/visit_dtype.h"
#include "graph/ops/bitcast.h"
#include "kernels/movement/copy.h"

namespace forerun::cpu {
namespace {

using kernels::CopyAxis;
using kernels::StridedCopy;

// The copies that make up result 0, which run in order as one step.
class Copies {
 public:
  explicit Copies(Lowering& node)
      : node_(node), size_(size_of(node.output_dtype())), result_(node.output()) {}

  // A block of `shape` from `source` to the result. Offsets count elements. A null source is zeros.
  void add(Buffer source, int64_t offset, const Shape& shape, const Strides& strides,
           int64_t result_offset, const Strides& result_strides) {
    if (shape.count() == 0) return;
    pieces_.push_back({StridedCopy(size_, shape, strides, result_strides), source, offset * size_,
                       result_offset * size_});
  }

  void emit() {
    if (pieces_.empty()) return;
    node_.emit([pieces = std::move(pieces_), result = result_](const Frame& frame) {
      alignas(8) static constexpr std::byte zero[8]{};
      for (const Piece& piece : pieces) {
        const std::byte* from = piece.source ? frame.at<std::byte>(piece.source) : zero;
        piece.copy(from + piece.offset, frame.at<std::byte>(result) + piece.result_offset,
                   frame.workers);
      }
    });
  }

 private:
  struct Piece {
    StridedCopy copy;
    Buffer source;
    size_t offset;
    size_t result_offset;
  };

  Lowering& node_;
  size_t size_;
  Buffer result_;
  std::vector<Piece> pieces_;
};

template <class T>
void lower_alias(const T& /*op*/, Lowering& node) {
  node.alias(0);
}

void lower(const op::Transpose& op, Lowering& node) {
  const Strides dense = row_major_strides(node.input_shape(0));
  Strides strides;
  for (const int64_t axis : op.order) strides.push_back(dense[static_cast<int>(axis)]);
  lower_view(node, node.output_shape(), strides);
}

void lower(const op::Broadcast& /*op*/, Lowering& node) {
  const Shape &x = node.input_shape(0), &result = node.output_shape();
  lower_view(node, result, broadcast_strides(x, row_major_strides(x), result));
}

void lower(const op::Slice& op, Lowering& node) {
  const Shape& x = node.input_shape(0);
  const std::vector<op::Slice::Range> ranges = op.ranges(x, node.integers(1), node.integers(2));
  Strides strides = row_major_strides(x);
  int64_t offset = 0;
  for (int axis = 0; axis < x.rank(); ++axis) {
    offset += ranges[axis].first * strides[axis];
    if (ranges[axis].count > 1) strides[axis] *= ranges[axis].step;
  }
  lower_view(node, node.output_shape(), strides, offset);
}

void lower(const op::Tile& /*op*/, Lowering& node) {
  const Shape &x = node.input_shape(0), &result = node.output_shape();
  if (x == result) return node.alias(0);
  const Strides from = row_major_strides(x), to = row_major_strides(result);
  std::vector<CopyAxis> axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    axes.push_back({result[axis] / x[axis], 0, x[axis] * to[axis]});
    axes.push_back({x[axis], from[axis], to[axis]});
  }
  node.emit(
      [copy = StridedCopy(size_of(node.output_dtype()), axes), x = node.input(0),
       y = node.output()](const Frame& frame) { copy(frame.at(x), frame.at(y), frame.workers); });
}

void lower(const op::Concat& op, Lowering& node) {
  const Shape& result = node.output_shape();
  for (size_t part = 0; part < node.input_count(); ++part) {
    if (node.input_shape(part) == result) return node.alias(part);
  }
  const int axis = normalize_axis(op.axis, result.rank());
  const Strides strides = row_major_strides(result);
  const bool end_to_end = result.count(0, axis) == 1;
  Copies copies(node);
  int64_t offset = 0;
  for (size_t part = 0; part < node.input_count(); ++part) {
    const Shape& shape = node.input_shape(part);
    if (shape.count() == 0) continue;
    if (!node.is_in_place(part) &&
        (!end_to_end || !node.embed(part, offset * size_of(node.output_dtype())))) {
      copies.add(node.input(part), 0, shape, row_major_strides(shape), offset, strides);
    }
    offset += shape[axis] * strides[axis];
  }
  copies.emit();
}

// Cells to add at one end of one axis of a padded result.
struct Border {
  Shape block;  // The part of the result that is written so far.
  int axis;
  int64_t edge;      // The offset of the block's first element in its outermost layer on this side.
  int64_t outwards;  // The stride that leads from that layer into the border.
  int64_t width;
};

// Continues the block's pattern outwards. A border that is wider than the block takes several
// copies, each of which can also read what those before it wrote.
void extend(op::Pad::Mode mode, Border border, const Strides& strides, Buffer result,
            Copies& copies) {
  Strides to = strides, from = strides;
  to[border.axis] = border.outwards;
  int64_t known = border.block[border.axis];
  if (known == 1) mode = op::Pad::edge;
  while (border.width > 0) {
    int64_t count = known, inwards = 0;  // The first layer to read is so many in from the edge.
    from[border.axis] = -border.outwards;
    if (mode == op::Pad::edge) {
      count = border.width;
      from[border.axis] = 0;
    } else if (mode == op::Pad::reflect) {
      count = known - 1;
      inwards = 1;
    } else if (mode == op::Pad::wrap) {
      inwards = known - 1;
      from[border.axis] = border.outwards;
    }
    border.block[border.axis] = count = std::min(count, border.width);
    copies.add(result, border.edge - inwards * border.outwards, border.block, from,
               border.edge + border.outwards, to);
    border.edge += count * border.outwards;
    border.width -= count;
    known += count;
  }
}

void lower(const op::Pad& op, Lowering& node) {
  const Shape &x = node.input_shape(0), &result = node.output_shape();
  if (x == result) return node.alias(0);
  const Ints before = node.integers(2);
  const Strides strides = row_major_strides(result), repeated = Shape::filled(x.rank(), 0);
  int64_t origin = 0;
  for (int axis = 0; axis < x.rank(); ++axis) origin += before[axis] * strides[axis];

  Copies copies(node);
  copies.add(node.input(0), 0, x, row_major_strides(x), origin, strides);
  // The written block grows to the result's extent one axis at a time, from the last.
  Shape block = x;
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    const int64_t stride = strides[axis], after = result[axis] - x[axis] - before[axis];
    const int64_t start = origin - before[axis] * stride, end = origin + x[axis] * stride;
    if (op.mode == op::Pad::constant) {
      block[axis] = before[axis];
      copies.add(node.input(1), 0, block, repeated, start, strides);
      block[axis] = after;
      copies.add(node.input(1), 0, block, repeated, end, strides);
    } else {
      extend(op.mode, {block, axis, origin, -stride, before[axis]}, strides, node.output(), copies);
      extend(op.mode, {block, axis, end - stride, stride, after}, strides, node.output(), copies);
    }
    block[axis] = result[axis];
    origin = start;
  }
  copies.emit();
}

int64_t integer_at(const void* values, DType dtype, int index) {
  return dtype == DType::int32 ? static_cast<const int32_t*>(values)[index]
                               : static_cast<const int64_t*>(values)[index];
}

void lower(const op::DynamicSlice& /*op*/, Lowering& node) {
  const Shape &shape = node.input_shape(0), &block = node.output_shape();
  const size_t size = size_of(node.output_dtype());
  const Strides strides = row_major_strides(shape);
  const StridedCopy copy(size, block, strides, row_major_strides(block));
  const DType start_type = node.input_dtype(1);
  const Buffer x = node.input(0), starts = node.input(1), y = node.output();
  node.emit([=](const Frame& frame) {
    int64_t offset = 0;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const int64_t start = integer_at(frame.at(starts), start_type, axis);
      if (start < 0 || start > shape[axis] - block[axis]) {
        misuse("start {} of a slice of {} elements on axis {} is out of range [0, {}]", start,
               block[axis], axis, shape[axis] - block[axis]);
      }
      offset += start * strides[axis];
    }
    copy(frame.at<std::byte>(x) + offset * size, frame.at(y), frame.workers);
  });
}

void lower(const op::Bitcast& /*op*/, Lowering& node) {
  const size_t bytes = node.output_shape().count() * size_of(node.output_dtype());
  node.emit([bytes, x = node.input(0), y = node.output()](const Frame& frame) {
    kernels::copy_bytes(frame.at(x), frame.at(y), bytes, frame.workers);
  });
}

void lower(const op::DynamicUpdate& /*op*/, Lowering& node) {
  const Shape &shape = node.input_shape(0), &block = node.input_shape(1);
  if (block == shape) return node.alias(1);
  const size_t size = size_of(node.output_dtype());
  const Strides strides = row_major_strides(shape);
  const StridedCopy copy(size, block, row_major_strides(block), strides);
  const DType start_type = node.input_dtype(2);
  node.overwrite(0);
  const Buffer x = node.input(0), update = node.input(1), starts = node.input(2), y = node.output();
  node.emit([=](const Frame& frame) {
    int64_t offset = 0;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const int64_t start = integer_at(frame.at(starts), start_type, axis);
      offset += std::clamp<int64_t>(start, 0, shape[axis] - block[axis]) * strides[axis];
    }
    kernels::copy_bytes(frame.at(x), frame.at(y), shape.count() * size, frame.workers);
    copy(frame.at(update), frame.at<std::byte>(y) + offset * size, frame.workers);
  });
}

void lower(const op::Range& /*op*/, Lowering& node) {
  const int64_t count = node.output_shape().count();
  node.emit([count, dtype = node.output_dtype(), start = node.input(0), step = node.input(2),
             y = node.output()](const Frame& frame) {
    visit_dtype(dtype, [&]<class T>(T) {
      using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, decltype(T() + T())>;
      const auto first = static_cast<Wide>(*frame.at<T>(start));
      const auto delta = static_cast<Wide>(*frame.at<T>(step));
      T* values = frame.at<T>(y);
      const auto element = [=](int64_t index) { return first + static_cast<Wide>(index) * delta; };
      int64_t index = 0;
      // Integers can be added up exactly, and the compiler makes SIMD code of this. GCC 12 gets
      // that code wrong where the sums are then narrowed.
      if constexpr (std::is_same_v<T, int64_t>) {
        constexpr int64_t batch = 4;
        Wide next[batch] = {element(0), element(1), element(2), element(3)};
        for (const int64_t end = count; index + batch <= end; index += batch) {
#pragma GCC unroll 4
          for (int64_t at = 0; at < batch; ++at) {
            values[index + at] = static_cast<T>(std::exchange(next[at], next[at] + batch * delta));
          }
        }
      }
      for (; index < count; ++index) values[index] = static_cast<T>(element(index));
    });
  });
}

}  // namespace

void lower_view(Lowering& node, const Shape& shape, const Strides& strides, int64_t offset) {
  const Strides dense = row_major_strides(shape);
  bool is_dense = true;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    is_dense = is_dense && (shape[axis] == 1 || strides[axis] == dense[axis]);
  }
  if (is_dense) return node.alias(0, offset * size_of(node.output_dtype()));
  Copies copies(node);
  copies.add(node.input(0), offset, shape, strides, 0, dense);
  copies.emit();
}

LoweringTable movement_lowerings() {
  static constexpr LoweringRow rows[] = {
      row<op::Bitcast, lower>,         row<op::Broadcast, lower>,     row<op::Concat, lower>,
      row<op::DynamicSlice, lower>,    row<op::DynamicUpdate, lower>, row<op::Pad, lower>,
      row<op::Range, lower>,           row<op::Reshape, lower_alias>, row<op::Slice, lower>,
      row<op::Squeeze, lower_alias>,   row<op::Tile, lower>,          row<op::Transpose, lower>,
      row<op::Unsqueeze, lower_alias>,
  };
  return rows;
}

}  // namespace forerun::cpu
