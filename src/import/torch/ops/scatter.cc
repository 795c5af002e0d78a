// Writing by index.

#include <algorithm>
#include "import/torch/ops/advanced_index.h"
#include "import/torch/ops/lowering.h"

namespace forerun::import::torch {
namespace {

Value lower_index_put(Call& call) {
  const Value x = call[0], values = call.operand("values", x.dtype());
  const Values indices = call.tensors("indices");
  const bool accumulates = call.flag("accumulate");
  // One number under a mask needs no shape that depends on the data.
  const auto is_given = [](Value index) { return static_cast<bool>(index); };
  const auto mask = std::ranges::find_if(indices, is_given);
  if (std::ranges::count_if(indices, is_given) == 1 && mask->dtype() == DType::boolean &&
      values.shape().count() == 1) {
    const Value number = reshape(values, Ints{});
    const Value chosen =
        with_trailing_axes(*mask, x.rank() - (mask - indices.begin()) - mask->rank());
    return select(chosen, accumulates ? x + number : number, x);
  }
  return AdvancedIndex(x, indices).write(values, accumulates);
}

// The part of the source that the indices cover.
Value updates_for(Value source, Value indices) {
  if (source.rank() == 0) return broadcast(source, shape_of(indices));
  if (source.type().is_static() && source.shape() == indices.shape()) return source;
  const op::Slice front{axes_between(0, source.rank()), Ints(source.rank(), 1)};
  return apply(front, {source, source.builder().integers(Ints(source.rank())), shape_of(indices)});
}

Value scattered(Call& call, Value x, Value source, Function::Kind combine) {
  const Value indices = call.indices(2);
  return apply(op::ScatterElements{call.axis("dim"), combine},
               {x, indices, updates_for(source, indices)});
}

Value lower_scatter(Call& call) {
  constexpr Function::Kind kinds[] = {Function::identity, Function::add, Function::multiply};
  return scattered(call, call[0], call.operand(3, call[0].dtype()),
                   kinds[call.choice("reduce", {"", "add", "multiply"})]);
}

Value lower_scatter_reduce(Call& call) {
  constexpr Function::Kind kinds[] = {Function::add, Function::add, Function::multiply,
                                      Function::maximum, Function::minimum};
  const int reduction = call.choice("reduce", {"sum", "mean", "prod", "amax", "amin"});
  const Function::Kind kind = kinds[reduction];
  const bool includes_self = call.flag("include_self", true);
  const Value x = call[0], source = call.operand(3, x.dtype());
  // Any one of the updates is a neutral start for the largest or the smallest.
  const Value neutral =
      reduction > 2 ? source : call.scalar(x.dtype(), kind == Function::add ? 0 : 1);
  const Value result = scattered(
      call, includes_self ? x : scattered(call, x, neutral, Function::identity), source, kind);
  if (reduction != 1) return result;
  const Value counts = scattered(call, full_like(x, includes_self ? 1 : 0),
                                 call.scalar(x.dtype(), 1), Function::add);
  return map(is_float(x.dtype()) ? Function::divide : Function::floor_divide, result,
             maximum(counts, 1));
}

Value put_along_axis(Call& call, bool accumulates) {
  Values indices(call.axis("dim"));
  indices.push_back(reshape(cast(call[2], DType::int64), Ints{-1}));
  const DType dtype = call[0].dtype();
  const Value source = call.operand(3, dtype);
  return AdvancedIndex(call[0], indices)
      .write(call.has("alpha") ? source * call.operand("alpha", dtype) : source, accumulates);
}

Value lower_masked_scatter(Call& call) {
  const Value x = broadcast_to(call[0], shape_of(call[1]));
  const Value mask = reshape(broadcast_to(call.operand(1, DType::boolean), shape_of(x)), Ints{-1});
  // Place 0 holds a spare, so that an empty source can be read.
  const Value places = select(mask, apply(op::Accumulate{}, {cast(mask, DType::int64)}), 0);
  const Value source = pad(reshape(call.operand(2, x.dtype()), Ints{-1}), {1}, {0});
  return reshape(select(mask, gather(source, places), reshape(x, Ints{-1})), shape_of(x));
}

Value lower_bincount(Call& call) {
  const Value ids = cast(call[0], DType::int64);
  const Value count = maximum(reduce_all(Reduction::max, ids) + 1, call.number("minlength", 0));
  return reduce_segments(Function::add, call.has("weights") ? call["weights"] : full_like(ids, 1),
                         ids, count, 0);
}

}  // namespace

Operators scatter_operators() {
  static constexpr Operator table[] = {
      {"bincount", lower_bincount, "self weights minlength"},
      {"index_add", [](Call& call) { return put_along_axis(call, true); },
       "self dim index source alpha"},
      {"index_copy", [](Call& call) { return put_along_axis(call, false); },
       "self dim index source"},
      {"index_fill", [](Call& call) { return put_along_axis(call, false); },
       "self dim index value"},
      {"index_put", lower_index_put, "self indices values accumulate unsafe"},
      {"masked_scatter", lower_masked_scatter, "self mask source"},
      {"scatter", lower_scatter, "self dim index src reduce"},
      {"scatter_add",
       [](Call& call) {
         return scattered(call, call[0], call.operand(3, call[0].dtype()), Function::add);
       },
       "self dim index src"},
      {"scatter_reduce", lower_scatter_reduce, "self dim index src reduce include_self"},
  };
  return table;
}

}  // namespace forerun::import::torch
