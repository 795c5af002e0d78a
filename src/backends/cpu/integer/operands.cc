#include "backends/cpu/integer/operands.h"

#include <algorithm>
#include <map>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/movement.h"
#include "graph/ops/products.h"

namespace forerun::cpu {
namespace {

bool rearranges(Value value) {
  const Node* node = value.producer();
  return node != nullptr &&
         node->op.is_one_of<op::Transpose, op::Reshape, op::Squeeze, op::Unsqueeze>();
}

// Where a chain of transposes and reshapes starts, and the values on the way, the last first.
std::pair<Value, Values> trace(Value value) {
  Values steps;
  for (; rearranges(value); value = value.operand(0)) steps.push_back(value);
  return {value, steps};
}

Tensor permuted(const Tensor& tensor, const Ints& order) {
  Shape shape;
  Strides strides;
  for (const int64_t axis : order) {
    shape.push_back(tensor.shape()[static_cast<int>(axis)]);
    strides.push_back(tensor.strides()[static_cast<int>(axis)]);
  }
  return tensor.view(shape, strides);
}

// A view wherever the axes that are longer than 1 stay as they are, or nothing varies.
Tensor reshaped(const Tensor& tensor, const Shape& shape) {
  Strides strides = Strides::filled(shape.rank(), 0);
  if (tensor.strides() == Strides::filled(tensor.rank(), 0)) return tensor.view(shape, strides);
  for (int axis = 0, from = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) continue;
    while (tensor.shape()[from] == 1) ++from;
    if (tensor.shape()[from] != shape[axis]) return tensor.contiguous().view(shape);
    strides[axis] = tensor.strides()[from++];
  }
  return tensor.view(shape, strides);
}

Tensor follow(Tensor tensor, const Values& steps) {
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    const auto* transpose = step->op<op::Transpose>();
    tensor = transpose ? permuted(tensor, transpose->order) : reshaped(tensor, step->shape());
  }
  return tensor;
}

Tensor broadcast_view(const Tensor& tensor, const Shape& shape) {
  return tensor.view(shape, broadcast_strides(tensor.shape(), tensor.strides(), shape));
}

// [outputs, height, width, inputs]
std::optional<Tensor> by_output(const Op& product, const Tensor& weights) {
  const Shape& shape = weights.shape();
  const int rank = shape.rank();
  if (rank < 2) return {};
  if (const auto* matrix = product.as<op::MatMul>()) {
    if (shape.count(0, rank - 2) != 1) return {};
    return permuted(reshaped(weights, {1, 1, shape[rank - 2], shape.back()}),
                    matrix->transpose_b ? Ints{2, 0, 1, 3} : Ints{3, 0, 1, 2});
  }
  if (rank > 4) return {};
  return permuted(
      reshaped(weights, {shape.count(0, rank - 3), shape[rank - 3], shape[rank - 2], shape.back()}),
      {3, 0, 1, 2});
}

// The number that each output has throughout, if there is one.
std::optional<std::vector<float>> each_output(const Tensor& numbers) {
  Shape distinct = numbers.shape();
  for (int axis = 1; axis < 4; ++axis) {
    if (numbers.strides()[axis] == 0) distinct[axis] = 1;
  }
  const std::vector<float> all = to_floats(numbers.view(distinct, numbers.strides()).contiguous());
  const auto run = static_cast<size_t>(distinct.count(1, 4));
  std::vector<float> result;
  for (size_t index = 0; index < all.size(); ++index) {
    if (index % run == 0) result.push_back(all[index]);
    if (all[index] != result.back()) return {};
  }
  return result;
}

// The operands of a Dequantize, each with the shape of its result.
struct Stored {
  Value bytes, scale, zero_point;
  bool dynamic_range;
};

// Constant weights that are cut, moved and joined from dequantised bytes, as the gates of a
// recurrent layer are. The same is done to the bytes, the scales and the zero points.
class Assembler {
 public:
  std::optional<Stored> assemble(Value weights, int depth = 0) {
    constexpr int deepest = 32;
    const auto [entry, is_new] = known_.try_emplace(weights.id());
    if (is_new && depth < deepest) entry->second = assemble_anew(weights, depth + 1);
    return entry->second;
  }

 private:
  std::optional<Stored> assemble_anew(Value weights, int depth) {
    if (const auto* dequantize = weights.op<op::Dequantize>()) {
      if (!kernels::is_byte(weights.operand(0).dtype())) return {};
      const bool dynamic_range = dequantize->dynamic_range;
      const Value shape = shape_of(weights);
      return Stored{weights.operand(0), broadcast(weights.operand(1), shape),
                    broadcast(weights.operand(2), shape), dynamic_range};
    }
    if (const auto* map = weights.op<op::Map>(); map && map->function.kind == Function::negate) {
      std::optional<Stored> stored = assemble(weights.operand(0), depth);
      if (stored) stored->scale = -stored->scale;
      return stored;
    }
    const bool joins = weights.op<op::Concat>() != nullptr;
    if (!joins && !rearranges(weights) && weights.op<op::Slice>() == nullptr) return {};
    const Op op = weights.producer()->op;
    Values bytes, scales, zero_points;
    bool dynamic_range = true;
    for (size_t index = 0; index < weights.producer()->inputs.size(); ++index) {
      const Value operand = weights.operand(index);
      const bool is_data = joins || index == 0;
      const std::optional<Stored> part =
          is_data ? assemble(operand, depth) : Stored{operand, operand, operand, true};
      if (!part || (joins && index > 0 && part->bytes.dtype() != bytes[0].dtype())) return {};
      bytes.push_back(part->bytes);
      scales.push_back(part->scale);
      zero_points.push_back(part->zero_point);
      dynamic_range = dynamic_range && part->dynamic_range;
    }
    return Stored{apply(op, bytes), apply(op, scales), apply(op, zero_points), dynamic_range};
  }

  std::map<ValueId, std::optional<Stored>> known_;
};

// The same weights with nothing but transposes and reshapes after their Dequantize, if they have
// such a form.
Value plainly_dequantized(Value weights) {
  if (trace(weights).first.op<op::Dequantize>() != nullptr) return weights;
  const std::optional<Stored> stored = Assembler().assemble(weights);
  if (!stored) return weights;
  return apply(op::Dequantize{stored->dynamic_range},
               {stored->bytes, stored->scale, stored->zero_point});
}

// Small weights are folded as they are built, and so have lost their Cast from bytes.
std::optional<Centered> as_folded_bytes(Value weights) {
  if (weights.dtype() != DType::int32) return {};
  const Ints numbers = weights.integers();
  const auto [low, high] = std::minmax_element(numbers.begin(), numbers.end());
  if (*low >= INT8_MIN && *high <= INT8_MAX) return Centered{cast(weights, DType::int8)};
  const int64_t zero = -std::min<int64_t>(*low, 0);
  if (*high + zero > UINT8_MAX) return {};
  const Value zero_point = weights.builder().scalar(DType::int32, static_cast<double>(zero));
  return Centered{cast(weights + zero_point, DType::uint8), zero_point};
}

// Whole numbers that are bytes less a zero point, with a scale of their own.
std::optional<kernels::ByteFilter> as_scaled_filter(const Op& product, Value weights) {
  std::optional<kernels::ByteFilter> filter = as_filter(product, weights.operand(0));
  if (!filter || weights.operand(2).number() != 0.0) return {};
  const auto scales = each_output(
      *by_output(product, broadcast_view(weights.operand(1).tensor(), weights.shape())));
  if (!scales) return {};
  filter->scales = *scales;
  return filter;
}

}  // namespace

std::optional<Centered> as_centered(Value x) {
  if (x.dtype() != DType::int32) return {};
  Value zero_point;
  if (const auto* map = x.op<op::Map>(); map && map->function.kind == Function::subtract) {
    if (x.type() != x.operand(0).type()) return {};
    zero_point = x.operand(1);
    x = x.operand(0);
  }
  if (x.op<op::Cast>() == nullptr || !kernels::is_byte(x.operand(0).dtype())) return {};
  return Centered{x.operand(0), zero_point};
}

bool is_dynamic_range(Value weights) {
  const auto* dequantize = trace(plainly_dequantized(weights)).first.op<op::Dequantize>();
  return dequantize != nullptr && dequantize->dynamic_range;
}

std::optional<kernels::ByteFilter> as_filter(const Op& product, Value weights) {
  if (!weights.is_constant() || weights.shape().count() == 0) return {};
  if (weights.op<op::Dequantize>() != nullptr && weights.operand(0).dtype() == DType::int32) {
    return as_scaled_filter(product, weights);
  }
  const auto [source, steps] = trace(plainly_dequantized(weights));
  Value bytes;
  Tensor scale = scalar_tensor(DType::float32, 1), zero_point = scalar_tensor(DType::int32, 0);
  if (source.op<op::Dequantize>() != nullptr && kernels::is_byte(source.operand(0).dtype())) {
    bytes = source.operand(0);
    scale = source.operand(1).tensor();
    zero_point = source.operand(2).tensor();
  } else if (const std::optional<Centered> centered =
                 source.producer() != nullptr ? as_centered(source) : as_folded_bytes(source)) {
    bytes = centered->bytes;
    if (centered->zero_point) zero_point = centered->zero_point.tensor();
  } else {
    return {};
  }

  const auto arranged = [&product, &steps = steps, &shape = source.shape()](const Tensor& tensor) {
    return by_output(product, follow(broadcast_view(tensor, shape), steps));
  };
  const auto [stored, stored_steps] = trace(bytes);
  const std::optional<Tensor> values = arranged(follow(stored.tensor(), stored_steps));
  if (!values) return {};
  const auto scales = each_output(*arranged(scale)), zeros = each_output(*arranged(zero_point));
  if (!scales || !zeros) return {};
  kernels::ByteFilter filter{values->contiguous(), *scales};
  for (const float zero : *zeros) {
    const float level = zero + static_cast<float>(kernels::flip_of(bytes.dtype()));
    if (level < 0 || level > 255) return {};
    filter.zeros.push_back(static_cast<uint8_t>(level));
  }
  return filter;
}

}  // namespace forerun::cpu
