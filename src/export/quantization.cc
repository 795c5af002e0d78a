// Quantised tensors, as QuantizeLinear and DequantizeLinear.
#include <algorithm>

#include "export/lowering.h"
#include "passes/layout/axis_order.h"

namespace forerun::exporter {
namespace {

// It has blocks, and integers of 4 bits.
constexpr int64_t blocks_opset = 21;

bool is_byte(DType dtype) { return dtype == DType::int8 || dtype == DType::uint8; }

// The operands of a Dequantize.
struct Levels {
  Value q, scale, zero_point;
};

// Takes the ops that arrange a dequantised constant back to its integers and their parameters.
std::optional<Levels> levels_of(Value x, int depth = 16) {
  const Node* node = x.producer();
  if (node == nullptr || depth == 0) return std::nullopt;
  if (node->op.is<op::Dequantize>()) return Levels{x.operand(0), x.operand(1), x.operand(2)};
  const bool joins = node->op.is<op::Concat>();
  if (!joins &&
      !node->op.is_one_of<op::Transpose, op::Reshape, op::Squeeze, op::Unsqueeze, op::Slice>()) {
    return std::nullopt;
  }
  Values q, scales, zero_points;
  for (size_t index = 0; index < node->inputs.size(); ++index) {
    const Value operand = x.operand(index);
    std::optional<Levels> part = Levels{operand, operand, operand};
    if (joins || index == 0) {
      part = levels_of(operand, depth - 1);
      if (!part || (index > 0 && part->q.dtype() != q[0].dtype())) return std::nullopt;
      if (const auto* transpose = node->op.as<op::Transpose>()) {
        return Levels{apply(*transpose, {part->q}),
                      passes::reorder_broadcast(part->scale, transpose->order),
                      passes::reorder_broadcast(part->zero_point, transpose->order)};
      }
      part->scale = broadcast(part->scale, shape_of(operand));
      part->zero_point = broadcast(part->zero_point, shape_of(operand));
    }
    q.push_back(part->q);
    scales.push_back(part->scale);
    zero_points.push_back(part->zero_point);
  }
  return Levels{apply(node->op, q), apply(node->op, scales), apply(node->op, zero_points)};
}

// A scale and a zero point with one shape.
struct Grid {
  Grid(Value given_scale, Value given_zero, int rank) {
    Shape shape = broadcast_shapes(given_scale.shape(), given_zero.shape());
    while (shape.rank() < rank) shape.insert(0, 1);
    const Value extents = given_scale.builder().integers({shape.begin(), shape.end()});
    const auto spread = [&](Value x) {
      x = x.shape().count() == shape.count() ? reshape(x, extents) : broadcast(x, extents);
      return x.is_constant() ? x.builder().constant(x.tensor()) : x;
    };
    scale = spread(given_scale);
    zero_point = spread(given_zero);
  }

  // Keeps one of each run of `length` along an axis, if all in a run are equal.
  bool merge_runs(int axis, int64_t length) {
    if (scale.extent(axis) % length != 0 || !scale.is_constant() || !zero_point.is_constant())
      return false;
    const auto firsts = [&](Value x) { return slice(x, axis, 0, to_end, length); };
    const auto is_even = [&](Value x) {
      const Value same = equal(split_axis(x, axis, {-1, length}), unsqueeze(firsts(x), {axis + 1}));
      return reduce_all(Reduction::min, same).number() == 1.0;
    };
    if (!is_even(scale) || !is_even(zero_point)) return false;
    *this = Grid(firsts(scale), firsts(zero_point), scale.rank());
    return true;
  }

  // The axes along which they vary.
  std::vector<int> wide_axes() {
    std::vector<int> axes;
    for (int axis = 0; axis < scale.rank(); ++axis) {
      if (scale.extent(axis) > 1 && !merge_runs(axis, scale.extent(axis))) axes.push_back(axis);
    }
    return axes;
  }

  // The size of the blocks along an axis, which are then merged, or 0.
  int64_t merge_blocks(int axis) {
    for (int64_t block = 256; block >= 16; block /= 2) {
      // The first line tells which sizes are worth a look at the whole.
      const int other = 1 - axis;
      Grid line(slice(scale, other, 0, 1), slice(zero_point, other, 0, 1), 2);
      if (line.merge_runs(axis, block) && merge_runs(axis, block)) return block;
    }
    return 0;
  }

  Value scale, zero_point;
};

bool fits_4_bits(Value bytes) {
  const double least = bytes.dtype() == DType::int8 ? -8 : 0;
  return reduce_all(Reduction::min, bytes).number() >= least &&
         reduce_all(Reduction::max, bytes).number() < least + 16;
}

// Nothing where ONNX has no such form. `result` is that of the op.
Value linear(const char* type, const Levels& in, const Type& result) {
  const DType stored = in.zero_point.dtype();
  const bool is_bias = stored == DType::int32 && result.dtype == DType::float32 &&
                       reduce_all(Reduction::max, not_equal(in.zero_point, 0)).number() == 0.0;
  if ((!is_byte(stored) && !is_bias) || !in.scale.type().is_static() ||
      !in.zero_point.type().is_static()) {
    return {};
  }
  Onnx node{type, {}, 0, {result}};
  Grid grid(in.scale, in.zero_point, in.q.has_rank() ? in.q.rank() : 0);
  const std::vector<int> axes = grid.wide_axes();
  if (axes.size() <= 1) {
    const Ints shape = axes.empty() ? Ints{} : Ints{-1};
    if (!axes.empty())
      node.attributes = {{"axis", axes[0] - (in.q.has_rank() ? 0 : grid.scale.rank())}};
    return apply(node, {in.q, reshape(grid.scale, shape), reshape(grid.zero_point, shape)});
  }
  if (!in.q.is_constant() || in.q.rank() != 2 || !is_byte(stored)) return {};
  for (const int axis : {0, 1}) {
    const int64_t block = grid.merge_blocks(axis);
    if (block == 0) continue;
    node.attributes = {{"axis", axis}, {"block_size", block}};
    node.opset = blocks_opset;
    if (!fits_4_bits(in.q) || !fits_4_bits(grid.zero_point))
      return apply(node, {in.q, grid.scale, grid.zero_point});
    return apply(node, {apply(Nibbles{}, {in.q}), grid.scale, apply(Nibbles{}, {grid.zero_point})});
  }
  return {};
}

Value widened(const Levels& in) {
  return (cast(in.q, DType::float32) - cast(in.zero_point, DType::float32)) * in.scale;
}

Values lower_quantize(const Use& use) {
  if (const Value q = linear("QuantizeLinear", {use[0], use[1], use[2]}, use.results[0]))
    return {q};
  const DType dtype = use[2].dtype();
  const auto bound = [&](double far) {
    return cast(use.builder().scalar(dtype, far), DType::float64);
  };
  const Value steps =
      cast(map(Function::round, use[0] / use[1]), DType::float64) + cast(use[2], DType::float64);
  return {cast(minimum(maximum(steps, bound(-0x1p64)), bound(0x1p64)), dtype)};
}

}  // namespace

Value as_stored(Value constant) {
  const std::optional<Levels> levels = levels_of(constant);
  return levels ? linear("DequantizeLinear", *levels, constant.type()) : Value();
}

Value gather_stored(Value table, Value indices) {
  const std::optional<Levels> levels = table.is_constant() ? levels_of(table) : std::nullopt;
  if (!levels || table.rank() != 2) return {};
  Grid grid(levels->scale, levels->zero_point, 2);
  const int64_t block = grid.wide_axes().size() == 2 ? grid.merge_blocks(1) : 0;
  const auto rows = [&](Value x) {
    if (block > 0) x = split_axis(x, 1, {grid.scale.extent(1), -1});
    return x.extent(0) == table.extent(0) ? gather(x, indices) : squeeze(x, {0});
  };
  const bool is_centred = reduce_all(Reduction::max, not_equal(grid.zero_point, 0)).number() == 0.0;
  const Value y = is_centred ? cast(rows(levels->q), DType::float32) * rows(grid.scale)
                             : widened({rows(levels->q), rows(grid.scale), rows(grid.zero_point)});
  return block > 0 ? merge_axes(y, -2) : y;
}

std::optional<Centered> as_centered(Value x) {
  if (x.dtype() != DType::int32) return std::nullopt;
  const auto bytes_of = [](Value wide) {
    return wide.op<op::Cast>() != nullptr && is_byte(wide.operand(0).dtype()) ? wide.operand(0)
                                                                              : Value();
  };
  if (x.is_constant()) {
    const double least = *reduce_all(Reduction::min, x).number(),
                 most = *reduce_all(Reduction::max, x).number();
    if (least >= INT8_MIN && most <= INT8_MAX) return Centered{cast(x, DType::int8)};
    const double zero = -std::min(least, 0.0);
    if (most + zero > UINT8_MAX) return std::nullopt;
    return Centered{cast(x + zero, DType::uint8), x.builder().scalar(DType::uint8, zero)};
  }
  if (const auto* transpose = x.op<op::Transpose>()) {
    std::optional<Centered> inner = as_centered(x.operand(0));
    if (inner) inner->bytes = apply(*transpose, {inner->bytes});
    return inner;
  }
  if (const Value bytes = bytes_of(x)) return Centered{bytes};
  const auto* map = x.op<op::Map>();
  const Value bytes =
      map != nullptr && map->function.kind == Function::subtract ? bytes_of(x.operand(0)) : Value();
  if (!bytes || !x.operand(1).type().is_static() || x.operand(1).shape().count() != 1)
    return std::nullopt;
  const Value zero = x.operand(1), narrow = cast(zero, bytes.dtype());
  const bool fits = zero.is_constant() ? narrow.number() == zero.number()
                                       : bytes_of(zero) && bytes_of(zero).dtype() == bytes.dtype();
  return fits ? std::optional(Centered{bytes, as_scalar(narrow)}) : std::nullopt;
}

Values lower_quantization(const Use& use) {
  if (use.op.is<op::Quantize>()) return lower_quantize(use);
  if (!use.op.is<op::Dequantize>()) return {};
  const Levels in{use[0], use[1], use[2]};
  const Value y = linear("DequantizeLinear", in, use.results[0]);
  return {y ? y : widened(in)};
}

}  // namespace forerun::exporter
