// TensorLists and TensorArrays. Both are lists as graph/ops/control.h has them. A TensorArray's
// handle means nothing here, and its flow is the list.
#include "graph/ops/control.h"
#include "import/common/ops/lookup.h"
#include "import/tensorflow/call.h"

namespace forerun::import::tensorflow {
namespace {

// What an operand tells of the items' shape. It is a scalar where even the rank is open.
std::optional<Ints> item_shape(Value shape) {
  if (!shape.is_constant() || shape.rank() != 1) return {};
  return shape.integers();
}

std::optional<Ints> item_shape(const Call& in) {
  if (!in.has("element_shape")) return {};
  return in.integers("element_shape");
}

Value reserve(Value length, DType dtype, const std::optional<Ints>& shape) {
  if (!shape || !Shape(*shape).is_static()) return apply(op::ListReserve{dtype}, {length});
  Builder& builder = length.builder();
  return broadcast(builder.scalar(dtype, 0),
                   concat({as_extent(length), builder.integers(*shape)}, 0));
}

Value stacked(Value list, std::optional<Ints> shape) {
  if (!shape) return list;
  shape->insert(shape->begin(), Shape::free);
  return refine(list, *shape);
}

Value length_of(Value list) { return cast(as_scalar(extent_of(list, 0)), DType::int32); }

Value get(Value list, Value index) {
  return apply(op::Gather{.allow_negative = false}, {list, index});
}

Value set(Value list, Value index, Value item) { return apply(op::ListSet{}, {list, index, item}); }

// Whether the indices are 0, 1, 2 and so on, as they are wherever a tensor is (un)stacked.
bool counts_up(Value indices) {
  if (indices.op<op::Range>()) {
    return indices.operand(0).number() == 0 && indices.operand(2).number() == 1;
  }
  if (!indices.is_constant()) return false;
  int64_t expected = 0;
  for (const int64_t index : indices.integers()) {
    if (index != expected++) return false;
  }
  return true;
}

// The first `length` items, with zeros for those that the list lacks.
Value resized(Value list, Value length) {
  const Value kept = slice(list, 0, list.builder().integers({0}), as_extent(length));
  const Value missing = concat({as_extent(length) - extent_of(kept, 0), extents_of(list, 1)}, 0);
  return concat({kept, broadcast(list.builder().scalar(list.dtype(), 0), missing)}, 0);
}

// A list of at least `length` items, with `items` at `indices`. `list` is absent if it holds
// nothing.
Value scatter_items(Value list, Value length, Value indices, Value items) {
  length = as_extent(length);
  if (!list && counts_up(indices)) {
    const std::optional<double> wanted = length.number();
    const bool fits =
        wanted && items.extent(0) >= 0 && *wanted <= static_cast<double>(items.extent(0));
    return fits ? items : resized(items, maximum(length, extent_of(items, 0)));
  }
  length = maximum(length, as_extent(reduce(Reduction::max, indices, {0})) + 1);
  list = resized(list ? list : slice(items, 0, 0, 0), length);
  return apply(op::ScatterNd{}, {list, unsqueeze(indices, {1}), items});
}

Value scatter_into(Value list, Value indices, Value items) {
  if (list.op<op::ListReserve>()) return scatter_items({}, list.operand(0), indices, items);
  const bool is_zeros = list.op<op::Broadcast>() && list.operand(0).number() == 0;
  return scatter_items(is_zeros ? Value() : list, extent_of(list, 0), indices, items);
}

Value gather_items(Value list, Value indices) {
  if (!counts_up(indices)) return get(list, indices);
  return slice(list, 0, list.builder().integers({0}), shape_of(indices));
}

Values join(Value list) {
  return {merge_axes(list, 0, 2), broadcast(extent_of(list, 1), extent_of(list, 0))};
}

Values new_array(const Call& in) {
  return {in[0], reserve(in[0], in.dtype("dtype"), item_shape(in))};
}

}  // namespace

Operators list_operators() {
  static constexpr Operator operators[] = {
      {"EmptyTensorList",
       [](const Call& in) {
         return reserve(in.builder().scalar(DType::int32, 0), in.dtype("element_dtype"),
                        item_shape(in[0]));
       }},
      {"TensorListConcat", [](const Call& in) { return join(in[0]); }, "element_shape"},
      {"TensorListConcatV2", [](const Call& in) { return join(in[0]); }},
      {"TensorListElementShape",
       [](const Call& in) { return cast(extents_of(in[0], 1), in.dtype("shape_type")); }},
      {"TensorListFromTensor", [](const Call& in) { return in[0]; }},
      {"TensorListGather",
       [](const Call& in) { return stacked(gather_items(in[0], in[1]), item_shape(in[2])); }},
      {"TensorListGetItem", [](const Call& in) { return get(in[0], in[1]); }},
      {"TensorListLength", [](const Call& in) { return length_of(in[0]); }},
      {"TensorListPopBack",
       [](const Call& in) {
         return Values{slice(in[0], 0, 0, -1), pick(in[0], 0, -1)};
       }},
      {"TensorListPushBack", [](const Call& in) { return set(in[0], length_of(in[0]), in[1]); }},
      {"TensorListReserve",
       [](const Call& in) { return reserve(in[1], in.dtype("element_dtype"), item_shape(in[0])); }},
      {"TensorListResize", [](const Call& in) { return resized(in[0], in[1]); }},
      {"TensorListScatter",
       [](const Call& in) { return scatter_items({}, in.builder().integers({0}), in[1], in[0]); }},
      {"TensorListScatterIntoExistingList",
       [](const Call& in) { return scatter_into(in[0], in[2], in[1]); }},
      {"TensorListScatterV2",
       [](const Call& in) { return scatter_items({}, in[3], in[1], in[0]); }},
      {"TensorListSetItem", [](const Call& in) { return set(in[0], in[1], in[2]); },
       "resize_if_index_out_of_bounds"},
      {"TensorListStack", [](const Call& in) { return stacked(in[0], item_shape(in[1])); },
       "num_elements"},

      {"TensorArrayCloseV3", [](const Call& in) { return in[0]; }},
      {"TensorArrayConcatV3", [](const Call& in) { return join(in[1]); }, "element_shape_except0"},
      {"TensorArrayGatherV3",
       [](const Call& in) { return stacked(gather_items(in[2], in[1]), item_shape(in)); }},
      {"TensorArrayReadV3", [](const Call& in) { return get(in[2], in[1]); }},
      {"TensorArrayScatterV3", [](const Call& in) { return scatter_into(in[3], in[1], in[2]); }},
      {"TensorArraySizeV3", [](const Call& in) { return length_of(in[1]); }},
      {"TensorArrayV3", new_array,
       "dynamic_size clear_after_read identical_element_shapes tensor_array_name"},
      {"TensorArrayWriteV3", [](const Call& in) { return set(in[3], in[1], in[2]); }},
  };
  return operators;
}

}  // namespace forerun::import::tensorflow
