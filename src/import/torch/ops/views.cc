// The operators whose results share their operand's storage, and their functional inverses.

#include <algorithm>
#include "graph/ops/bitcast.h"
#include "import/common/ops/fourier.h"
#include "import/torch/ops/lowering.h"

namespace forerun::import::torch {
namespace {

// Exporters merge batch axes around a product and split them again, which hides attention.
Value reshape_directly(Value x, Value shape) {
  const Value result = reshape(x, shape);
  if (!result.type().is_static()) return result;
  if (x.op<op::Reshape>() != nullptr && x.operand(0).type() == result.type()) return x.operand(0);
  return x.type() == result.type() ? x : result;
}

Result reshape_to(Call& call, Value shape) {
  return call.reshaped([shape](Value x) { return reshape_directly(x, shape); },
                       View::if_strides_allow);
}

Result lower_view(Call& call) {
  if (call.item(1).is(Item::list)) {
    return call.reshaped([shape = call.sizes(1)](Value x) { return reshape_directly(x, shape); });
  }
  const DType from = call[0].dtype(), to = call.dtype(1, from);
  if (size_of(from) != size_of(to)) unsupported("{} cannot be viewed as {}", from, to);
  return call.view(
      [to](Value x) { return apply(op::Bitcast{to}, {x}); },
      [from](Value /*whole*/, Value part) { return apply(op::Bitcast{from}, {part}); });
}

Result lower_flatten(Call& call) {
  const int first = call.axis("start_dim", 0), last = call.axis("end_dim", -1);
  if (first > last) invalid("the axes to flatten run from {} to {}", first, last);
  if (first == last && call[0].rank() > 0) return call.item(0);
  return call.reshaped([=](Value x) { return merge_axes(x, first, last + 1); },
                       View::if_strides_allow);
}

Result lower_unflatten(Call& call) {
  const Value x = call[0];
  const int axis = call.axis("dim");
  const Items& sizes = call.item(2).items();
  if (std::ranges::all_of(sizes, &Item::is_literal_number)) {
    return call.reshaped([axis, extents = call.integers(2)](Value whole) {
      return split_axis(whole, axis, extents);
    });
  }
  const Value shape = concat({extents_of(x, 0, axis), call.sizes(2), extents_of(x, axis + 1)}, 0);
  return call.reshaped([shape](Value whole) { return reshape(whole, shape); });
}

Result lower_squeeze(Call& call) {
  const Value x = call[0];
  Ints axes =
      call.has("dim") && call.integers("dim").empty() ? Ints() : listed_axes(call, "dim", x);
  std::erase_if(
      axes, [&](int64_t axis) { return call.trace().fix(equal(extent_of(x, axis), 1))[0] == 0; });
  return call.reshaped([axes](Value whole) { return squeeze(whole, axes); });
}

Result permuted(Call& call, Ints order) {
  const int rank = call[0].rank();
  Ints back(rank);
  for (size_t place = 0; place < order.size(); ++place) {
    order[place] = normalize_axis(order[place], rank);
    back[order[place]] = static_cast<int64_t>(place);
  }
  if (order == axes_between(0, rank)) return call.reshaped([](Value x) { return x; });
  const Result result =
      call.view([order](Value x) { return transpose(x, order); },
                [back](Value /*whole*/, Value part) { return transpose(part, back); });
  result.item->as_view().is_permuted = true;
  return result;
}

Result swapped(Call& call, int64_t first, int64_t second) {
  Ints order = axes_between(0, call[0].rank());
  const int rank = call[0].rank();
  if (rank > 1) std::swap(order[normalize_axis(first, rank)], order[normalize_axis(second, rank)]);
  return permuted(call, order);
}

Result reversed_axes(Call& call) {
  Ints order = axes_between(0, call[0].rank());
  std::ranges::reverse(order);
  return permuted(call, order);
}

Result lower_movedim(Call& call) {
  const int rank = call[0].rank();
  const Ints from = call.integers(1), to = call.per_axis(2, std::ssize(from));
  Ints order(rank, -1), rest = axes_between(0, rank);
  for (size_t index = 0; index < from.size(); ++index) {
    std::erase(rest, order[normalize_axis(to[index], rank)] = normalize_axis(from[index], rank));
  }
  for (const int64_t axis : rest) {
    if (const auto open = std::ranges::find(order, -1); open != order.end()) *open = axis;
  }
  return permuted(call, order);
}

Result expanded(Call& call, Value shape) {
  if (broadcast_to(call[0], shape) == call[0]) return call.reshaped([](Value x) { return x; });
  return call.view([shape](Value x) { return broadcast(x, shape); });
}

Result lower_expand(Call& call) {
  Items sizes = call.item(1).items();
  const auto is_kept = [](const Item& size) { return size.is_same(Item::of_integer(-1)); };
  std::ranges::replace_if(sizes, is_kept, Item::of_integer(1));
  return expanded(call, call.sizes(call.heap().list(sizes)));
}

Value from_front(Value x, int axis, Value index) {
  return select(less(index, 0), index + extent_of(x, axis), index);
}

// The start is clamped, as that of a slice is.
Value replace_block(Value whole, Value part, int axis, Value start) {
  Builder& builder = whole.builder();
  const Value starts = concat({builder.integers(Ints(axis)), from_front(whole, axis, start),
                               builder.integers(Ints(whole.rank() - axis - 1))},
                              0);
  return apply(op::DynamicUpdate{}, {whole, part, starts});
}

Item sliced(Call& call, int axis, Value start, Value end, int64_t step = 1) {
  if (step < 1) invalid("the step of a slice is {}", step);
  const auto read = [=](Value x) { return apply(op::Slice{{axis}, {step}}, {x, start, end}); };
  const Value x = call[0];
  const double extent =
      x.extent(axis) == Shape::free ? 0x1p62 : static_cast<double>(x.extent(axis));
  if (start.number() == 0.0 && end.number().value_or(-1) >= extent && step == 1) {
    return *call.reshaped([](Value whole) { return whole; }).item;
  }
  const Write write = [=](Value whole, Value part) {
    return replace_block(whole, part, axis, start);
  };
  return *call.view(read, step == 1 ? write : Write()).item;
}

Result lower_slice(Call& call) {
  const auto bound = [&](Key key, int64_t fallback) {
    return call.has(key) ? call.sizes(key) : call.builder().integers({fallback});
  };
  return sliced(call, call.axis("dim", 0), bound("start", 0), bound("end", to_end),
                call.integer("step", 1));
}

Result lower_narrow(Call& call) {
  const int axis = call.axis("dim");
  const Value start = from_front(call[0], axis, call.sizes("start"));
  return sliced(call, axis, start, start + call.sizes("length"));
}

Item selected(Call& call, int axis, const Item& index) {
  const Value place = call.sizes(index);
  const auto read = [=](Value x) {
    const bool is_fixed = index.is(Item::integer);
    return is_fixed ? pick(x, axis, index.as_integer()) : gather(x, reshape(place, Ints{}), axis);
  };
  const auto write = [=](Value whole, Value part) {
    return replace_block(whole, unsqueeze(part, {axis}), axis, place);
  };
  return *call.view(read, write).item;
}

Result lower_unbind(Call& call) {
  const int axis = call.axis("dim", 0);
  Items parts;
  for (int64_t index = 0, count = call.fixed_extent(call[0], axis); index < count; ++index) {
    parts.push_back(selected(call, axis, Item::of_integer(index)));
  }
  return call.heap().list(parts);
}

Result split_by_sizes(Call& call, const Items& sizes) {
  const int axis = call.axis("dim", 0);
  Items parts;
  Value start = call.builder().integers({0});
  for (const Item& size : sizes) {
    const Value end = start + call.sizes(size);
    parts.push_back(sliced(call, axis, std::exchange(start, end), end));
  }
  if (equal(start, extent_of(call[0], axis)).number() == 0.0) {
    invalid("axis {} of {} does not split into parts of these sizes", axis, call[0].shape());
  }
  return call.heap().list(parts);
}

// Only the number of parts is fixed, and the last may be shorter.
Result split_evenly(Call& call, Value size) {
  const int axis = call.axis("dim", 0);
  const Value count = maximum((extent_of(call[0], axis) + size - 1) / size, 1);
  Items parts;
  Value start = call.builder().integers({0});
  for (int64_t left = call.trace().fix(count)[0]; left > 0; --left) {
    const Value end = start + size;
    parts.push_back(sliced(call, axis, std::exchange(start, end), end));
  }
  return call.heap().list(parts);
}

Result lower_split(Call& call) {
  return call.item(1).is(Item::list) ? split_by_sizes(call, call.item(1).items())
                                     : split_evenly(call, call.sizes(1));
}

Result lower_chunk(Call& call) {
  const Value count = call.sizes(1);
  return split_evenly(call, (extent_of(call[0], call.axis("dim", 0)) + count - 1) / count);
}

Result lower_tensor_split(Call& call) {
  const int axis = call.axis("dim", 0);
  const bool has_places = call.item(1).is(Item::list) || call[1].rank() > 0;
  Ints ends = call.item(1).is(Item::list) ? call.integers(1) : call.trace().fix(call[1]);
  if (!has_places) {
    const int64_t count = ends[0], extent = call.fixed_extent(call[0], axis);
    if (count < 1) invalid("a tensor cannot be split into {} parts", count);
    call.heap().spend(count);
    ends.clear();
    for (int64_t part = 1; part < count; ++part)
      ends.push_back(extent / count * part + std::min(part, extent % count));
  }
  ends.push_back(to_end);
  Items parts;
  int64_t start = 0;
  for (const int64_t end : ends) {
    parts.push_back(sliced(call, axis, call.builder().integers({std::exchange(start, end)}),
                           call.builder().integers({end})));
  }
  return call.heap().list(parts);
}

Result lower_diagonal(Call& call) {
  const int64_t offset = checked_add(call.integer("offset", 0), 0);
  const int rows = call.axis("dim1", 0), columns = call.axis("dim2", 1);
  return call.view([=](Value x) {
    Ints order = axes_between(0, x.rank());
    std::erase_if(order, [&](int64_t axis) { return axis == rows || axis == columns; });
    order.insert(order.end(), {rows, columns});
    const Value block = slice(transpose(x, order), offset < 0 ? -2 : -1, std::abs(offset), to_end);
    const Value steps = count_up(minimum(extent_of(block, -2), extent_of(block, -1)));
    return gather(merge_axes(block, x.rank() - 2), steps * (extent_of(block, -1) + 1), -1);
  });
}

Result lower_unfold(Call& call) {
  const int axis = call.axis(1);
  const int64_t size = call.integer(2);
  return call.view([=, step = call.sizes(3)](Value x) {
    return move_axis(frames_of(x, axis, size, step), axis + 1, -1);
  });
}

// The strides count in the storage, whose order is known only where it is that of the tensor.
Result lower_as_strided(Call& call) {
  if (!call.item(0).as_view().is_dense)
    unsupported("as_strided is supported only on a contiguous tensor");
  const Ints sizes = call.integers("size"), strides = call.integers("stride");
  const int64_t offset = call.integer("storage_offset", 0);
  return call.view([=](Value x) { return strided(reshape(x, Ints{-1}), sizes, strides, offset); });
}

// (self, source, the view's own arguments...) A copy, with the source written to a view of it.
template <Result (*lower)(Call&)>
Value scatter_through(Call& call) {
  const Item copy = call.heap().tensor(call[0]);
  Call viewing = call.with(0, copy);
  const Item part = *lower(viewing).item;
  const Value source = call.operand("src", call[0].dtype());
  write(call.trace(), part,
        Item::of_value(broadcast_to(source, shape_of(read(call.trace(), part)))));
  return read(call.trace(), copy);
}

Result lower_select(Call& call) { return selected(call, call.axis("dim"), call.item("index")); }

Result lower_contiguous(Call& call) {
  if (call.item(0).as_view().is_dense) return call.item(0);
  return call.reshaped([](Value x) { return x; }, View::if_contiguous);
}

constexpr Operator view(std::string_view name, Lower lower, std::string_view parameters = "self") {
  return {name, lower, parameters, aliases};
}

}  // namespace

Operators view_operators() {
  static constexpr Operator table[] = {
      view("_unsafe_view", lower_view, "self size"),
      view("alias", self),
      view("as_strided", lower_as_strided, "self size stride storage_offset"),
      {"as_strided_scatter", scatter_through<lower_as_strided>,
       "self src size stride storage_offset"},
      view("chunk", lower_chunk, "self chunks dim"),
      view("contiguous", lower_contiguous),
      view("cpu", self),
      view("cuda", self),
      view("detach", self),
      view("diagonal", lower_diagonal, "self offset dim1 dim2"),
      {"diagonal_scatter", scatter_through<lower_diagonal>, "self src offset dim1 dim2"},
      view("expand", lower_expand, "self size"),
      view(
          "expand_as", [](Call& call) { return expanded(call, shape_of(call[1])); }, "self other"),
      view("flatten", lower_flatten, "self start_dim end_dim"),
      view("lift_fresh", self),
      view("mT", [](Call& call) { return swapped(call, -2, -1); }),
      view("movedim", lower_movedim, "self source destination"),
      view("narrow", lower_narrow, "self dim start length"),
      view("numpy_T", reversed_axes),
      view(
          "permute", [](Call& call) { return permuted(call, call.integers(1)); }, "self dims"),
      view("positive", self),
      view("prim::data", self),
      view("ravel", lower_flatten),
      view("requires_grad_", self, "self requires_grad"),
      view(
          "reshape", [](Call& call) { return reshape_to(call, call.sizes(1)); }, "self shape"),
      view(
          "reshape_as", [](Call& call) { return reshape_to(call, shape_of(call[1])); },
          "self other"),
      view("resolve_conj", self),
      view("resolve_neg", self),
      view("select", lower_select, "self dim index"),
      {"select_scatter", scatter_through<lower_select>, "self src dim index"},
      view("slice", lower_slice, "self dim start end step"),
      {"slice_scatter", scatter_through<lower_slice>, "self src dim start end step"},
      view("split", lower_split, "self split_size dim"),
      view("split_with_sizes", lower_split, "self split_sizes dim"),
      view("squeeze", lower_squeeze, "self dim"),
      view("t", reversed_axes),
      view("tensor_split", lower_tensor_split, "self sections dim"),
      view(
          "transpose", [](Call& call) { return swapped(call, call.integer(1), call.integer(2)); },
          "self dim0 dim1"),
      view("unbind", lower_unbind, "self dim"),
      view("unflatten", lower_unflatten, "self dim sizes"),
      view("unfold", lower_unfold, "self dimension size step"),
      view(
          "unsqueeze",
          [](Call& call) {
            return call.reshaped(
                [axis = call.integer(1)](Value x) { return unsqueeze(x, {axis}); });
          },
          "self dim"),
      view("view", lower_view, "self size"),
      view(
          "view_as", [](Call& call) { return reshape_to(call, shape_of(call[1])); }, "self other"),
  };
  return table;
}

}  // namespace forerun::import::torch
