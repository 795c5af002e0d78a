#include "graph/compressed.h"

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/bitcast.h"
#include "graph/ops/unpack.h"

namespace forerun {

Value unpack_integers(Value bytes, int64_t bits, bool is_signed, const Shape& shape) {
  Value flat = reshape(bytes, Ints{-1});
  if (bits != 8) {
    flat = apply(op::Unpack{bits, is_signed}, {flat});
  } else if (is_signed) {
    flat = apply(op::Bitcast{DType::int8}, {flat});
  }
  if (flat.extent(0) > shape.count()) flat = slice(flat, 0, 0, shape.count());
  return reshape(flat, bytes.builder().integers({shape.begin(), shape.end()}));
}

Value dequantize_blocks(Value q, Value scale, Value zero_point, int64_t axis, int64_t block,
                        bool dynamic_range) {
  if (!q.type().is_static()) unsupported("blocks need a fixed shape, and it is {}", q.type());
  if (block < 1) invalid("the size of a block is {}", block);
  axis = normalize_axis(axis, q.rank());
  const int64_t length = q.extent(axis);
  block = std::max<int64_t>(1, std::min(block, length));
  const int64_t blocks = divide_up(length, block);
  if (blocks * block > length) {
    Ints after(q.rank());
    after[axis] = blocks * block - length;
    q = pad(q, Ints(q.rank()), after);
  }
  const auto by_block = [&](Value x) {
    if (x.shape().count() == 1) return reshape(x, Ints{});
    if (x.rank() != q.rank() || x.extent(axis) != blocks) {
      invalid("{} blocks along axis {} cannot have scales or zero points of shape {}", blocks, axis,
              x.shape());
    }
    return unsqueeze(x, {axis + 1});
  };
  const Value levels = split_axis(q, axis, {blocks, block});
  const Value scales = by_block(cast(scale, DType::float32));
  const Value zeros = zero_point ? by_block(zero_point) : q.builder().scalar(q.dtype(), 0);
  const Value x = zeros.dtype() == q.dtype()
                      ? apply(op::Dequantize{dynamic_range}, {levels, scales, zeros})
                      : (cast(levels, DType::float32) - cast(zeros, DType::float32)) * scales;
  const Value merged = merge_axes(x, axis, axis + 2);
  return blocks * block > length ? slice(merged, axis, 0, length) : merged;
}

}  // namespace forerun
