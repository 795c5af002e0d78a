// What a program can ask of a tensor, and its assertions.

#include "import/torch/ops/lowering.h"

namespace forerun::import::torch {
namespace {

const View& subject(const Call& call) {
  return (call.item(0).is(Item::complex) ? call.item(0).at(0) : call.item(0)).as_view();
}

Item extent_item(Value x, int64_t axis) {
  return x.extent(axis) != Shape::free ? Item::of_integer(x.extent(axis))
                                       : Item::of_number(extent_of(x, axis));
}

Result lower_size(Call& call) {
  const Value x = subject(call).value;
  if (call.has("dim")) return extent_item(x, call.integer("dim"));
  Items extents;
  for (int axis = 0; axis < x.rank(); ++axis) extents.push_back(extent_item(x, axis));
  return call.heap().list(extents);
}

Result lower_stride(Call& call) {
  if (!subject(call).is_dense) unsupported("the strides of a view are not known");
  const Value x = subject(call).value;
  Items strides;
  for (int axis = 0; axis < x.rank(); ++axis)
    strides.push_back(Item::of_number(reduce_all(Reduction::product, extents_of(x, axis + 1))));
  return call.has("dim") ? strides[normalize_axis(call.integer("dim"), x.rank())]
                         : call.heap().list(strides);
}

Item listed(Call& call, Value x) {
  if (x.rank() == 0) return Item::of_number(x);
  Items items;
  const int64_t count = call.fixed_extent(x, 0);
  call.heap().spend(count);
  for (int64_t index = 0; index < count; ++index) items.push_back(listed(call, pick(x, 0, index)));
  return call.heap().list(items);
}

template <DType dtype>
Result convert_to(Call& call) {
  return Item::of_number(call.operand(0, dtype));
}

template <bool answer>
Result always(Call& /*call*/) {
  return Item::of_flag(answer);
}

Result lower_dtype(Call& call) {
  const View& view = subject(call);
  if (call.item(0).is(Item::complex)) return Item::of_integer(complex64_code);
  return Item::of_integer(view.grid ? code_of(view.grid->dtype, true)
                                    : code_of(view.value.dtype()));
}

Result lower_equal(Call& call) {
  const Values in = call.promoted({call.item(0), call.item(1)});
  if (call.fixed(in[0]).shape() != call.fixed(in[1]).shape()) return Item::of_flag(false);
  return Item::of_number(reduce_all(Reduction::min, equal(in[0], in[1])));
}

Result lower_assert(Call& call) {
  call.trace().require(reshape(call.operand(0, DType::boolean), Ints{}),
                       Raised(std::string(call.text(1, "an assertion fails"))));
  return Item(Item::none);
}

Result on_cpu(Call& call) { return call.heap().text("cpu"); }

}  // namespace

Operators property_operators() {
  static constexpr Operator table[] = {
      {"Bool", convert_to<DType::boolean>},
      {"Float", convert_to<DType::float64>},
      {"Int", convert_to<DType::int64>},
      {"_assert_async", lower_assert, "self assert_msg"},
      {"_assert_scalar", lower_assert, "self assert_msg"},
      {"_assert_tensor_metadata", nothing_back, "a size stride dtype"},
      {"_shape_as_tensor", [](Call& call) { return shape_of(call[0]); }},
      {"dim", [](Call& call) { return Result(Item::of_integer(subject(call).value.rank())); }},
      {"element_size",
       [](Call& call) {
         return Result(Item::of_integer(static_cast<int64_t>(size_of(call[0].dtype()))));
       }},
      {"equal", lower_equal, "self other"},
      {"is_complex",
       [](Call& call) { return Result(Item::of_flag(call.item(0).is(Item::complex))); }},
      {"is_contiguous", [](Call& call) { return Result(Item::of_flag(subject(call).is_dense)); },
       "self memory_format"},
      {"is_floating_point",
       [](Call& call) {
         return Result(Item::of_flag(call.item(0).is(Item::tensor) && !subject(call).grid &&
                                     is_float(call[0].dtype())));
       }},
      {"item",
       [](Call& call) {
         return Result(call.item(0).is_number() ? call.item(0) : Item::of_number(call[0]));
       }},
      {"len", [](Call& call) { return Result(extent_item(subject(call).value, 0)); }},
      {"numel",
       [](Call& call) {
         return Result(
             Item::of_number(reduce_all(Reduction::product, shape_of(subject(call).value))));
       }},
      {"prim::NumToTensor", [](Call& call) { return call.operand(0, call.item(0).number_type()); }},
      {"prim::device", on_cpu, "a", structural},
      {"prim::dtype", lower_dtype},
      {"prim::is_cpu", always<true>, "a", structural},
      {"prim::is_cuda", always<false>, "a", structural},
      {"prim::is_meta", always<false>, "a", structural},
      {"prim::is_mkldnn", always<false>, "a", structural},
      {"prim::is_nested",
       [](Call& call) {
         return Result(Item::of_flag(static_cast<bool>(subject(call).steps_present)));
       }},
      {"prim::is_quantized",
       [](Call& call) { return Result(Item::of_flag(subject(call).grid.has_value())); }},
      {"prim::is_sparse", always<false>, "a", structural},
      {"prim::layout", [](Call& /*call*/) { return Result(Item::of_integer(0)); }},
      {"prim::requires_grad", always<false>, "a", structural},
      {"size", lower_size, "self dim"},
      {"stride", lower_stride, "self dim"},
      {"sym_constrain_range", nothing_back, "size min max"},
      {"sym_constrain_range_for_size", nothing_back, "size min max"},
      {"sym_storage_offset",
       [](Call& call) {
         if (!subject(call).is_dense) unsupported("the offset of a view is not known");
         return Result(Item::of_integer(0));
       }},
      {"tolist", [](Call& call) { return Result(listed(call, call[0])); }},
  };
  return table;
}

}  // namespace forerun::import::torch
