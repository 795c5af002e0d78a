// TFLite's operators that arrange elements. They work on the stored integers of quantised tensors.
#include <algorithm>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/control_flow.h"
#include "import/common/ops/batch_space.h"
#include "import/common/ops/depth_space.h"
#include "import/common/ops/lookup.h"
#include "import/common/ops/slicing.h"
#include "import/tflite/operators.h"
#include "import/tflite/tensors.h"

namespace forerun::import::tflite {
namespace {

using schema::Code;

// A converter writes the batch that it was given into each reshape, where LiteRT then fails on any
// other. Such a reshape keeps the items apart, so it is made to keep the batch that it gets.
Value with_own_batch(Operator& op, Value shape) {
  if (!op.subgraph().session().translator.is_reshaped() || !shape.is_constant()) return shape;
  const Shape stated = shape_of_record(op.subgraph().tensor(op.input(0)));
  Ints extents = shape.integers();
  const Value x = op.raw(0);
  if (stated.rank() == 0 || extents.empty() || extents[0] != stated[0] ||
      std::ranges::count(extents, -1) > 0 || !x.has_rank() || x.extent(0) == stated[0]) {
    return shape;
  }
  extents.erase(extents.begin());
  return concat({extent_of(x, 0), op.builder().integers(extents)}, 0);
}

Values reshape_to(Operator& op) {
  if (op.has(1) && op.raw(1).rank() == 1)
    return {reshape(op.raw(0), with_own_batch(op, op.raw(1)))};
  Ints shape = to_ints(op.options<schema::Reshape>().shape());
  if (shape == Ints{0}) shape.clear();  // How old converters spell a scalar.
  return {reshape(op.raw(0), with_own_batch(op, op.builder().integers(shape)))};
}

// An operator whose second operand is a list of axes, which binding may have to supply.
template <Value (*arrange)(Value, const Ints&)>
Values along_axes(Operator& op) {
  return {defer({op.raw(0)}, {op.raw(1)},
                [](const Values& in) { return arrange(in[0], in[1].integers()); })};
}

Value permute(Value x, const Ints& order) {
  Ints from_front;
  for (const int64_t axis : order) from_front.push_back(normalize_axis(axis, x.rank()));
  return transpose(x, from_front);
}

Value reverse_axes(Value x, const Ints& axes) {
  for (const int64_t axis : axes) x = reverse(x, axis);
  return x;
}

Values operands_as_result(Operator& op) {
  Values parts{op.as_result(0)};
  for (int64_t index = 1; index < op.input_count(); ++index) parts.push_back(op.as_result(index));
  return parts;
}

// The converter spells "list[i] = item" as concat(list[:i], item, list[i + 1:]), whose parts change
// their shapes at each turn of a loop. Gives the update at offset i if `op` is that, else nothing.
Value as_list_update(Operator& op) {
  Subgraph& graph = op.subgraph();
  // The operands of the operator that computes a tensor, if it has the given code and count.
  const auto operands = [&](int64_t tensor, Code code, size_t count) {
    const schema::OperatorRecord* record = graph.producer(tensor);
    Ints inputs = record && graph.code(*record) == code ? to_ints(record->inputs()) : Ints();
    return inputs.size() == count ? inputs : Ints();
  };
  const auto is_all = [&](int64_t tensor, int64_t number) {
    if (!graph.raw(tensor).is_constant()) return false;
    const Ints values = graph.raw(tensor).integers();
    return std::count(values.begin(), values.end(), number) == std::ssize(values);
  };
  // The scalar i in concat(reshape(i), rest), where the rest is all one number.
  const auto leading_scalar = [&](int64_t tensor, int64_t rest) -> int64_t {
    const Ints parts = operands(tensor, Code::CONCATENATION, 2);
    if (parts.empty() || !is_all(parts[1], rest)) return -1;
    const Ints scalar = operands(parts[0], Code::RESHAPE, 2);
    return !scalar.empty() && graph.raw(scalar[0]).type().shape == Shape() ? scalar[0] : -1;
  };

  if (op.input_count() != 3 || op.options<schema::Concat>().axis() != 0) return {};
  const Ints head = operands(op.input(0), Code::SLICE, 3);
  const Ints tail = operands(op.input(2), Code::SLICE, 3);
  if (head.empty() || tail.empty() || head[0] != tail[0] || graph.is_complex(head[0])) return {};
  if (!is_all(head[1], 0) || !is_all(tail[2], -1)) return {};
  const int64_t index = leading_scalar(head[2], -1), next = leading_scalar(tail[1], 0);
  if (index < 0 || next < 0) return {};
  const Ints sum = operands(next, Code::ADD, 2);
  if (sum.empty() || sum[0] != index || !is_all(sum[1], 1)) return {};
  const Value item = op.as_result(1);
  if (op.as_result(0) != op.raw(0) || item.extent(0) != 1) return {};
  const Value starts = concat({unsqueeze(cast(graph.raw(index), DType::int64), {0}),
                               op.builder().integers(Ints(item.rank() - 1, 0))},
                              0);
  return apply(op::DynamicUpdate{}, {graph.raw(head[0]), item, starts});
}

Values concatenate(Operator& op) {
  const auto& options = op.options<schema::Concat>();
  if (options.activation() != schema::Activation::NONE) {
    Values parts{op.real(0)};
    for (int64_t index = 1; index < op.input_count(); ++index) parts.push_back(op.real(index));
    return {activate(options.activation(), concat(parts, options.axis()))};
  }
  const Value update = as_list_update(op);
  return {update ? update : concat(operands_as_result(op), options.axis())};
}

Values pack(Operator& op) {
  return {stack(operands_as_result(op), op.options<schema::Pack>().axis())};
}

Values unpack(Operator& op) {
  const int64_t axis = op.options<schema::Unpack>().axis();
  Values parts = split(op.raw(0), axis, op.output_count());
  for (Value& part : parts) part = squeeze(part, {axis});
  return parts;
}

Values slice_with_strides(Operator& op) {
  const auto& options = op.options<schema::StridedSlice>();
  const Value end = options.end_is_offset() ? op.raw(1) + op.raw(2) : op.raw(2);
  return {strided_slice(op.raw(0), op.raw(1), end, op.raw(3),
                        {options.begin_mask(), options.end_mask(), options.ellipsis_mask(),
                         options.new_axis_mask(), options.shrink_mask()})};
}

// The stored form of a zero in the result.
Value stored_zero(Operator& op) {
  Subgraph& graph = op.subgraph();
  const bool quantized = !graph.is_complex(op.output()) && is_quantized(graph.tensor(op.output()));
  return quantized ? graph.grid(op.output()).zero_point : Value();
}

Value pad_by(Operator& op, op::Pad::Mode mode, Value fill) {
  const Value amounts = reshape(op.raw(1), Ints{-1, 2});
  return apply(op::Pad{mode}, {op.raw(0), fill, pick(amounts, 1, 0), pick(amounts, 1, 1)});
}

Values pad_constant(Operator& op) {
  return {pad_by(op, op::Pad::constant, op.has(2) ? op.as_result(2) : stored_zero(op))};
}

Values pad_mirrored(Operator& op) {
  switch (const schema::MirrorMode mode = op.options<schema::MirrorPad>().mode()) {
    case schema::MirrorMode::REFLECT: return {pad_by(op, op::Pad::reflect, {})};
    case schema::MirrorMode::SYMMETRIC: return {pad_by(op, op::Pad::symmetric, {})};
    default: unsupported("mirror mode {}", static_cast<int>(mode));
  }
}

Values reverse_each_sequence(Operator& op) {
  const auto& options = op.options<schema::ReverseSequence>();
  return {reverse_sequences(op.raw(0), op.raw(1), options.step_axis(), options.batch_axis())};
}

}  // namespace

std::span<const Row> movement_operators() {
  static constexpr Row table[] = {
      {"BATCH_TO_SPACE_ND",
       [](Operator& op) {
         return Values{batch_to_space(op.raw(0), op.raw(1).integers(), op.raw(2))};
       }},
      {"BROADCAST_TO", [](Operator& op) { return Values{broadcast(op.raw(0), op.raw(1))}; }},
      {"CONCATENATION", concatenate},
      {"DEPTH_TO_SPACE",
       [](Operator& op) {
         return Values{depth_to_space(op.raw(0), op.options<schema::DepthToSpace>().block())};
       }},
      {"DYNAMIC_UPDATE_SLICE",
       [](Operator& op) { return op.builder().add(op::DynamicUpdate{}, op.raw_operands()); }},
      {"EXPAND_DIMS", along_axes<unsqueeze>},
      {"FILL", [](Operator& op) { return Values{broadcast(op.as_result(1), op.raw(0))}; }},
      {"MIRROR_PAD", pad_mirrored},
      {"PACK", pack},
      {"PAD", pad_constant},
      {"PADV2", pad_constant},
      {"RESHAPE", reshape_to},
      {"REVERSE_SEQUENCE", reverse_each_sequence},
      {"REVERSE_V2", along_axes<reverse_axes>},
      {"SLICE",
       [](Operator& op) { return Values{slice_by_size(op.raw(0), op.raw(1), op.raw(2))}; }},
      // This one pads with the real number zero.
      {"SPACE_TO_BATCH_ND",
       [](Operator& op) {
         return Values{space_to_batch(op.real(0), op.raw(1).integers(), op.raw(2))};
       }},
      {"SPACE_TO_DEPTH",
       [](Operator& op) {
         return Values{space_to_depth(op.raw(0), op.options<schema::SpaceToDepth>().block())};
       }},
      {"SPLIT", [](Operator& op) { return split(op.raw(1), op.integer(0), op.output_count()); }},
      {"SPLIT_V",
       [](Operator& op) { return split(op.raw(0), op.integer(2), op.raw(1), op.output_count()); }},
      {"SQUEEZE",
       [](Operator& op) {
         const op::Squeeze drop{to_ints(op.options<schema::Squeeze>().axes())};
         return Values{apply(drop, {op.raw(0)})};
       }},
      {"STRIDED_SLICE", slice_with_strides},
      {"TILE", [](Operator& op) { return op.builder().add(op::Tile{}, op.raw_operands()); }},
      {"TRANSPOSE", along_axes<permute>},
      {"UNPACK", unpack},
  };
  return table;
}

}  // namespace forerun::import::tflite
