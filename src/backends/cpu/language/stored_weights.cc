#include "backends/cpu/language/stored_weights.h"

#include <algorithm>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/bitcast.h"
#include "graph/ops/unpack.h"
#include "platform/file_pages.h"

namespace forerun::cpu {
namespace {

using kernels::WeightFormat;

bool is_map(Value x, Function::Kind kind) {
  const auto* map = x.op<op::Map>();
  return map != nullptr && map->function.kind == kind;
}

// What `x` is a reshape of.
Value unshaped(Value x) {
  while (x.producer() != nullptr &&
         x.producer()->op.is_one_of<op::Reshape, op::Squeeze, op::Unsqueeze>()) {
    x = x.operand(0);
  }
  return x;
}

// What `x` is the start of along one axis, or else x.
Value unsliced(Value x, int64_t axis) {
  const auto* slice = x.op<op::Slice>();
  const bool is_start =
      slice != nullptr && slice->steps == Ints{1} &&
      normalize_axis(slice->axes[0], x.rank()) == normalize_axis(axis, x.rank()) &&
      x.operand(1).integers() == Ints{0};
  return is_start ? x.operand(0) : x;
}

// What a cast to float32 has widened exactly.
Value unwidened(Value x) {
  while (x.op<op::Cast>() != nullptr && is_float(x.dtype()) &&
         size_of(x.operand(0).dtype()) < size_of(x.dtype())) {
    x = x.operand(0);
  }
  return x;
}

// (levels - zero) * scale
struct Affine {
  Value levels, scale, zero;
  const op::Dequantize* op = nullptr;
};

std::optional<Affine> as_affine(Value x) {
  Affine affine{.op = x.op<op::Dequantize>()};
  if (affine.op != nullptr) {
    affine = {x.operand(0), x.operand(1), x.operand(2), affine.op};
  } else if (is_map(x, Function::multiply)) {
    const size_t side = x.operand(0).type() == x.type() ? 0 : 1;
    const Value centered = x.operand(side);
    affine.scale = x.operand(1 - side);
    if (is_map(centered, Function::subtract)) affine.zero = centered.operand(1);
    affine.levels = unwidened(affine.zero ? centered.operand(0) : centered);
  }
  const bool fits = affine.levels && is_integer(affine.levels.dtype()) &&
                    size_of(affine.levels.dtype()) == 1 && affine.levels.shape() == x.shape();
  return fits ? std::optional(affine) : std::nullopt;
}

void find_levels(Value levels, StoredWeights& stored) {
  const Value source =
      unshaped(unshaped(levels).rank() == 1 ? unsliced(unshaped(levels), 0) : levels);
  const auto* unpack = source.op<op::Unpack>();
  stored.bits = unpack != nullptr ? static_cast<int>(unpack->bits) : 8;
  stored.flip = levels.dtype() == DType::int8 ? 1 << (stored.bits - 1) : 0;
  stored.elements = unshaped(unpack != nullptr ? source.operand(0) : source).tensor();
  stored.layout.format = stored.bits == 8 ? WeightFormat::int8 : WeightFormat::int4;
}

// The scales and zero points as one float for each element of `shape`.
void find_scales(const Affine& affine, const Shape& shape, StoredWeights& stored) {
  const auto spread = [&](Value x) {
    x = cast(x, DType::float32);
    if (x.shape().count() == shape.count()) return unshaped(x);
    return broadcast(x, x.builder().integers({shape.begin(), shape.end()}));
  };
  const auto format_of = [](const Tensor& x) {
    return kernels::narrowest_format(DType::float32, x.data(), x.count());
  };
  kernels::CompressedLayout& layout = stored.layout;
  stored.scales = spread(affine.scale).tensor();
  layout.scale_format = format_of(stored.scales);
  layout.has_zeros = affine.zero && affine.zero.shape().count() > 1;
  if (!layout.has_zeros) {
    layout.zero = static_cast<float>((affine.zero ? *affine.zero.number() : 0) + stored.flip);
    return;
  }
  stored.zeros = (spread(affine.zero) + stored.flip).tensor();
  // Whole numbers of 8 bits fit either format of 16.
  if (!is_integer(unwidened(affine.zero).dtype()) &&
      format_of(stored.zeros) != layout.scale_format) {
    layout.scale_format = WeightFormat::float32;
  }
}

// Blocks run along the depth: the last axis of `weights` if `transposed`, else the one before it.
bool find_blocks(Value weights, bool transposed, StoredWeights& stored) {
  const Value padded = unsliced(weights, transposed ? -1 : -2);
  const std::optional<Affine> affine = as_affine(unshaped(padded));
  if (!affine || affine->levels.rank() < 2) return false;
  kernels::CompressedLayout& layout = stored.layout;
  const int64_t length = padded.extent(transposed ? -1 : -2);
  Shape by_block = affine->levels.shape();
  if (!transposed && by_block.back() != layout.columns) return false;
  const int64_t block = std::exchange(by_block[by_block.rank() - (transposed ? 1 : 2)], 1);
  const auto is_by_block = [&](Value x) {
    return !x || broadcast_shapes(by_block, x.shape()) == by_block;
  };
  if (length % block != 0 || (block < length && block % 16 != 0) || !is_by_block(affine->scale) ||
      !is_by_block(affine->zero)) {
    return false;
  }
  const int64_t blocks = length / block;
  layout.block = blocks == 1 ? round_up(layout.depth, 32) : block;
  stored.is_dequantized = affine->op != nullptr;
  stored.dynamic_range = affine->op != nullptr && affine->op->dynamic_range;
  stored.matrix_stride = length * layout.columns;
  if (transposed) stored.strides.column = length;
  stored.block_strides = {0, transposed ? 1 : layout.columns, transposed ? blocks : 1};
  find_levels(affine->levels, stored);
  find_scales(*affine, by_block, stored);
  return true;
}

// Floats that a file does not align are read in place, behind their Bitcast.
bool find_floats(Value weights, StoredWeights& stored) {
  const Value source = unshaped(unwidened(unshaped(weights)));
  const Value bytes = source.op<op::Bitcast>() != nullptr ? source.operand(0) : source;
  if (!is_float(source.dtype()) || bytes.producer() != nullptr) return false;
  stored.elements = bytes.tensor();
  stored.dtype = source.dtype();
  stored.layout.format =
      kernels::narrowest_format(stored.dtype, stored.elements.data(), source.shape().count());
  return true;
}

bool swaps_last_two(const Ints& order) { return order == Ints{1, 0} || order == Ints{0, 2, 1}; }

}  // namespace

std::optional<StoredWeights> StoredWeights::of(Value weights, bool transposed) {
  if (const auto* order = weights.op<op::Transpose>(); order && swaps_last_two(order->order)) {
    return of(weights.operand(0), !transposed);
  }
  StoredWeights stored{.count = weights.shape().count(0, weights.rank() - 2)};
  const int64_t depth = stored.layout.depth = weights.extent(transposed ? -1 : -2);
  const int64_t columns = stored.layout.columns = weights.extent(transposed ? -2 : -1);
  stored.strides = {0, transposed ? 1 : columns, transposed ? depth : 1};
  stored.matrix_stride = depth * columns;
  if (find_blocks(weights, transposed, stored) || find_floats(weights, stored)) return stored;

  if (!is_map(weights, Function::multiply) || weights.rank() != 2 ||
      weights.operand(0).type() != weights.type()) {
    return {};
  }
  const Value scales = weights.operand(1);
  const Shape by_column = transposed ? Shape{columns, 1} : Shape{1, columns};
  if (broadcast_shapes(by_column, scales.shape()) != by_column) return {};
  std::optional<StoredWeights> inner = of(weights.operand(0), transposed);
  if (!inner || inner->column_scales.allocated()) return {};
  inner->column_scales =
      broadcast(scales, scales.builder().integers({by_column[0], by_column[1]})).tensor().clone();
  return inner;
}

void StoredWeights::pack(std::byte* to, Workers workers) const {
  for (int64_t index = 0; index < count; ++index, to += layout.bytes()) {
    const kernels::MatrixStrides own{index * matrix_stride, strides.depth, strides.column};
    if (!layout.has_blocks()) {
      kernels::pack(layout, kernels::FloatSource{dtype, elements.data(), own}, to, workers);
      continue;
    }
    kernels::pack(layout,
                  kernels::BlockSource{static_cast<const uint8_t*>(elements.data()),
                                       bits,
                                       flip,
                                       own,
                                       static_cast<const float*>(scales.data()),
                                       static_cast<const float*>(zeros.data()),
                                       {index * (scales.count() / count), block_strides.depth,
                                        block_strides.column}},
                  to, workers);
  }
  FilePages::release(elements);
  if (layout.has_blocks()) FilePages::release(scales);
}

}  // namespace forerun::cpu
