#include "import/common/ops/batch_space.h"

#include <algorithm>
#include <optional>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/control_flow.h"
#include "graph/ops/spatial.h"

namespace forerun::import {
namespace {

bool all_are(const Ints& numbers, int64_t value) {
  return std::count(numbers.begin(), numbers.end(), value) == std::ssize(numbers);
}

int64_t checked_volume(const Ints& block) {
  const Shape shape(block);
  if (block.empty() || !shape.is_static() || shape.count() == 0) {
    invalid("the block {} is not positive", list_text(block));
  }
  return shape.count();
}

Value reshape_to(Value x, const Shape& shape) {
  return reshape(x, x.builder().integers({shape.begin(), shape.end()}));
}

// Column 0 of the amounts is what goes before each spatial axis, and column 1 what goes after.
Value column(Value amounts, int64_t index) { return pick(amounts, 1, index); }

// A column, with zeros for the other axes of x.
Value widened_column(Value x, int64_t axes, Value amounts, int64_t index) {
  return concat(
      {x.builder().integers({0}), column(amounts, index), full_like(extents_of(x, axes + 1), 0)},
      0);
}

Value crop_space(Value x, int64_t axes, Value amounts) {
  if (amounts.is_constant() && all_are(amounts.integers(), 0)) return x;
  op::Slice slice{.steps = Ints(axes, 1)};
  for (int64_t axis = 1; axis <= axes; ++axis) slice.axes.push_back(axis);
  const Value after = column(amounts, 1);
  const Value ends = select(equal(after, 0), x.builder().integers({to_end}), -after);
  return apply(slice, {x, column(amounts, 0), ends});
}

// (padded x) As a rule `batch_to_space` recognises this op and bypasses it.
struct SpaceToBatch {
  static constexpr std::string_view name = "SpaceToBatch";
  static constexpr std::string_view fields = "block";
  Ints block;

  Types infer(const Operands& in) const {
    if (!in[0].shape) return {in[0]};
    return {{in[0].dtype, result_shape(*in[0].shape)}};
  }

  // Extents may be free.
  Shape result_shape(Shape shape) const {
    if (shape.rank() <= std::ssize(block)) {
      misuse("the shape {} has no room for a block of {}", shape, list_text(block));
    }
    if (shape[0] != Shape::free) shape[0] = checked_multiply(shape[0], checked_volume(block));
    for (int axis = 1; axis <= std::ssize(block); ++axis) {
      if (shape[axis] == Shape::free) continue;
      if (shape[axis] % block[axis - 1] != 0) {
        misuse("a padded extent of {} is not made of blocks of {}", shape[axis], block[axis - 1]);
      }
      shape[axis] /= block[axis - 1];
    }
    return shape;
  }

  // A view as [block..., batch, blocks..., rest], made contiguous.
  std::vector<Tensor> run(std::span<const Tensor> in) const {
    const Tensor& x = in[0];
    const Shape result = result_shape(x.shape());
    const int axes = static_cast<int>(block.size());
    Shape shape(block);
    shape.push_back(x.shape()[0]);
    Strides strides = x.strides().slice(1, axes + 1);
    strides.push_back(x.strides()[0]);
    for (int axis = 1; axis <= axes; ++axis) {
      shape.push_back(result[axis]);
      strides.push_back(x.strides()[axis] * block[axis - 1]);
    }
    shape.push_back(result.count(axes + 1, result.rank()));
    strides.push_back(1);
    return {x.view(shape, strides).clone().view(result)};
  }
};

Value spread_batch(Value x, const Ints& block) {
  if (x.rank() <= std::ssize(block)) {
    misuse("the shape {} has no room for a block of {}", x.shape(), list_text(block));
  }
  const int axes = static_cast<int>(block.size());
  const Shape& shape = x.shape();
  const int64_t volume = checked_volume(block);
  if (shape[0] % volume != 0) {
    misuse("a batch of {} is not made of blocks of {}", shape[0], list_text(block));
  }
  Shape result = shape;
  result[0] /= volume;
  Shape split(block);
  split.append(result.slice(0, axes + 1));
  split.push_back(shape.count(axes + 1, shape.rank()));
  Ints order{axes};
  for (int axis = 0; axis < axes; ++axis) {
    order.insert(order.end(), {axes + 1 + axis, axis});
    result[axis + 1] = checked_multiply(result[axis + 1], block[axis]);
  }
  order.push_back(2 * axes + 1);
  return reshape_to(transpose(reshape_to(x, split), order), result);
}

// The type of x, with the batch and the spatial axes left free.
Type loosened(Value x, size_t axes) {
  Type type = x.type();
  if (type.shape) {
    std::fill_n(type.shape->begin(), std::min<size_t>(axes + 1, x.rank()), Shape::free);
  }
  return type;
}

// What a value would be had the pixels stayed in place.
struct Unbatched {
  Value value;
  Ints spacing;  // For each axis, how far apart the pixels are that batching made neighbours.
  Value excess;  // What is still to crop.
};

bool is_per_channel(Value constant) {
  return constant.is_constant() && constant.type().is_static() &&
         (constant.rank() == 0 || constant.shape().count() == constant.shape().back());
}

// Cropping commutes with every node that `unbatch` follows, so it is taken off the padding.
Unbatched start_unbatched(Value padded, const Ints& block, Value crops) {
  Ints spacing(padded.rank(), 1);
  std::copy(block.begin(), block.end(), spacing.begin() + 1);
  if (padded.op<op::Pad>() == nullptr) return {padded, spacing, crops};
  const int64_t axes = std::ssize(block);
  const auto net = [&](int64_t side) {
    return padded.operand(2 + side) - widened_column(padded, axes, crops, side);
  };
  const Value excess = slice(maximum(-stack({net(0), net(1)}, 1), 0), 0, 1, axes + 1);
  return {apply(op::Pad{}, {padded.operand(0), {}, maximum(net(0), 0), maximum(net(1), 0)}),
          spacing, excess};
}

std::optional<Unbatched> unbatch(Value x, const Ints& block, Value crops, int depth) {
  const Node* node = x.producer();
  if (node == nullptr || !x.has_rank() || depth == 0) return {};
  if (const auto* source = x.op<SpaceToBatch>()) {
    if (source->block != block || x.rank() != std::ssize(block) + 2) return {};
    return start_unbatched(x.operand(0), block, crops);
  }
  if (node->inputs.empty()) return {};
  std::optional<Unbatched> result = unbatch(x.operand(0), block, crops, depth - 1);
  if (!result) return {};

  Ints& spacing = result->spacing;
  Values operands{result->value};
  for (size_t index = 1; index < node->inputs.size(); ++index) operands.push_back(x.operand(index));
  Op op = node->op;
  // Only the first spatial axis may come and go, as it does around a 1-D convolution.
  const auto is_axis_one = [](const Ints& axes, int rank) { return axis_mask(axes, rank) == 2; };
  if (const auto* conv = x.op<op::Conv>()) {
    const op::Window& window = conv->window;
    if (!all_are(window.strides, 1) || !all_are(window.dilations, 1) ||
        window.padding != op::Window::listed || !all_are(window.pads_before, 0) ||
        !all_are(window.pads_after, 0)) {
      return {};
    }
    op::Conv dilated = *conv;
    dilated.window.dilations.assign(spacing.begin() + 1, spacing.end() - 1);
    op = dilated;
  } else if (const auto* added = x.op<op::Unsqueeze>();
             added && is_axis_one(added->axes, x.rank())) {
    spacing.insert(spacing.begin() + 1, 1);
  } else if (const auto* dropped = x.op<op::Squeeze>(); dropped &&
                                                        x.rank() == std::ssize(block) + 2 &&
                                                        is_axis_one(dropped->axes, x.rank() + 1)) {
    spacing.erase(spacing.begin() + 1);
  } else if (!node->op.is_one_of<op::Map, op::Quantize, op::Dequantize>() ||
             x.rank() != std::ssize(spacing) ||
             !std::all_of(operands.begin() + 1, operands.end(), is_per_channel)) {
    return {};
  }
  const auto layer = x.builder().layer();
  x.builder().set_layer(node->layer);
  result->value = x.builder().add(op, operands)[0];
  x.builder().set_layer(layer);
  return result;
}

}  // namespace

Value space_to_batch(Value x, const Ints& block, Value paddings) {
  checked_volume(block);
  const auto side = [&](int64_t index) {
    return widened_column(x, std::ssize(block), cast(paddings, DType::int64), index);
  };
  const Value padded = apply(op::Pad{}, {x, {}, side(0), side(1)});
  return apply(SpaceToBatch{block}, {padded});
}

Value batch_to_space(Value x, const Ints& block, Value crops) {
  constexpr int longest_chain = 16;
  const int64_t axes = std::ssize(block);
  crops = cast(crops, DType::int64);
  if (const auto unbatched = unbatch(x, block, crops, longest_chain);
      unbatched && x.rank() == axes + 2) {
    return crop_space(unbatched->value, axes, unbatched->excess);
  }
  const auto expand = [block](const Values& in) { return Values{spread_batch(in[0], block)}; };
  const Value spread = defer({x}, {}, {loosened(x, block.size())}, expand, op::Deferred::shapes)[0];
  return crop_space(spread, axes, crops);
}

}  // namespace forerun::import
