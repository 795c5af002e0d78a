// Copies that join, repeat, pad, convert or rearrange tensors.

#include <algorithm>
#include "import/common/ops/depth_space.h"
#include "import/torch/ops/lowering.h"

namespace forerun::import::torch {
namespace {

Result joined(Call& call, FunctionRef<Value(const Values&)> join) {
  const Items& parts = call.item(0).items();
  if (parts.empty()) invalid("the list of tensors is empty");
  if (parts[0].is(Item::complex)) {
    Items both;
    for (const size_t side : {0, 1}) {
      Items sides;
      for (const Item& part : parts) sides.push_back(part.at(side));
      both.push_back(call.heap().tensor(join(call.promoted(sides))));
    }
    return call.heap().compound(Item::complex, both);
  }
  const std::optional<Grid>& grid = parts[0].as_view().grid;
  const Value result = join(call.promoted(parts));
  return grid ? Result(quantized_tensor(call.trace(), *grid, result)) : result;
}

// An empty vector fits tensors of any shape.
Value concatenate(Values parts, int64_t axis) {
  const Value first = parts[0];
  std::erase_if(parts, [](Value part) { return part.shape() == Shape{0}; });
  return parts.empty() ? first : concat(parts, axis);
}

Result lower_cat(Call& call) {
  const int64_t axis = call.integer("dim", 0);
  const Value items = call.item(0).stack();
  if (!items) return joined(call, [&](const Values& parts) { return concatenate(parts, axis); });
  const int place = normalize_axis(axis, items.rank() - 1);
  return merge_axes(move_axis(items, 0, place), place, place + 2);
}

Result lower_stack(Call& call) {
  const int64_t axis = call.integer("dim", 0);
  if (const Value items = call.item(0).stack()) return move_axis(items, 0, axis);
  return joined(call, [&](const Values& parts) { return stack(parts, axis); });
}

Value with_rank(Value x, int64_t rank) { return unsqueeze(x, axes_between(0, rank - x.rank())); }

Result stack_along(Call& call, int64_t least_rank, int64_t axis) {
  return joined(call, [&](Values parts) {
    for (Value& part : parts) part = with_rank(part, least_rank);
    return concatenate(parts, std::min<int64_t>(axis, parts[0].rank() - 1));
  });
}

Value lower_repeat(Call& call) {
  const Value counts = call.sizes(1), x = with_rank(call[0], counts.extent(0));
  const Value ones = call.builder().integers(Ints(x.rank() - counts.extent(0), 1));
  return apply(op::Tile{}, {x, concat({ones, counts}, 0)});
}

Value lower_repeat_interleave(Call& call) {
  const auto sources = [&](Value counts) {
    const Value ends = apply(op::Accumulate{}, {counts});
    return cast(count_bounds(count_up(reduce_all(Reduction::sum, counts)), ends, false),
                DType::int64);
  };
  if (!call.has(0) || !call.has(1)) return sources(call.operand(call.has(0) ? 0 : 1, DType::int64));
  const Value x = call.has("dim") ? call[0] : reshape(call[0], Ints{-1});
  const int axis = call.axis("dim", 0);
  const Value counts = reshape(call.operand("repeats", DType::int64), Ints{-1});
  if (counts.extent(0) != 1) return gather(x, sources(counts), axis);
  const Value shape = concat({extents_of(x, 0, axis + 1), counts, extents_of(x, axis + 1)}, 0);
  return merge_axes(broadcast(unsqueeze(x, {axis + 1}), shape), axis, axis + 2);
}

Value lower_flip(Call& call) {
  Value x = call[0];
  for (const int64_t axis : call.integers("dims")) x = reverse(x, axis);
  return x;
}

Value lower_rot90(Call& call) {
  const Ints axes = call.has("dims") ? call.per_axis("dims", 2) : Ints{0, 1};
  Value x = call[0];
  for (int64_t turns = call.integer("k", 1) & 3; turns > 0; --turns)
    x = swap_axes(reverse(x, axes[1]), axes[0], axes[1]);
  return x;
}

// Moves the term of frequency zero to the middle, or back.
template <bool inverse>
Value shift_spectrum(Call& call) {
  Value x = call[0];
  for (const int64_t axis : listed_axes(call, "dim", x)) {
    const Value extent = extent_of(x, axis);
    x = gather(
        x, map(Function::modulo, positions(x, axis) + (inverse ? extent : extent + 1) / 2, extent),
        axis);
  }
  return x;
}

Value lower_roll(Call& call) {
  const Ints axes = call.integers("dims");
  const Value shifts = call.sizes("shifts");
  Value x = axes.empty() ? reshape(call[0], Ints{-1}) : call[0];
  for (int64_t index = 0; index < shifts.extent(0); ++index) {
    const int64_t axis = index < std::ssize(axes) ? axes[index] : 0;
    const Value extent = extent_of(x, axis);
    const Value cut = map(Function::modulo, -slice(shifts, 0, index, index + 1), extent);
    const Value rolled = concat(
        {slice(x, axis, cut, extent), slice(x, axis, call.builder().integers({0}), cut)}, axis);
    x = rolled.type().is_static() || !x.type().is_static() ? rolled : reshape(rolled, shape_of(x));
  }
  return axes.empty() ? reshape(x, shape_of(call[0])) : x;
}

// The amounts come in pairs, from the last axis on.
Value padded(Call& call, op::Pad::Mode mode) {
  Value x = call[0];
  const Value amounts = call.sizes(1);
  const int64_t count = amounts.extent(0) / 2;
  if (amounts.extent(0) % 2 != 0 || count > x.rank()) invalid("the pads do not suit {}", x.shape());
  const Value fill = mode == op::Pad::constant ? call.operand("value", x.dtype()) : Value();
  const auto side = [&](int64_t last) {
    return concat(
        {call.builder().integers(Ints(x.rank() - count)), slice(amounts, 0, last, to_front, -2)},
        0);
  };
  const Value before = side(-2), after = side(-1);
  if (amounts.is_constant()) {
    const Ints front = before.integers(), back = after.integers();
    if (mode == op::Pad::constant) return pad(x, front, back, mode, fill);
    // What is mirrored or repeated is the whole tensor, and not what cropping leaves of it.
    return pad(pad(x, maximum(before, 0).integers(), maximum(after, 0).integers(), mode),
               minimum(before, 0).integers(), minimum(after, 0).integers());
  }
  // Axis by axis, so that the extents that stay are still known.
  const auto growth = [&](Value vector) {
    Values parts;
    for (int axis = 0; axis < x.rank(); ++axis)
      parts.push_back(maximum(slice(vector, 0, axis, axis + 1), 0));
    return concat(parts, 0);
  };
  x = apply(op::Pad{mode}, {x, fill, growth(before), growth(after)});
  for (int64_t axis = x.rank() - count; axis < x.rank(); ++axis) {
    const Value start = maximum(-pick(before, 0, axis), 0), cut = maximum(-pick(after, 0, axis), 0);
    if (start.number() != 0.0 || cut.number() != 0.0)
      x = slice(x, axis, start, extent_of(x, axis) - cut);
  }
  return x;
}

template <op::Pad::Mode mode>
Value pad_with(Call& call) {
  return padded(call, mode);
}

Value lower_pad(Call& call) {
  constexpr op::Pad::Mode modes[] = {op::Pad::constant, op::Pad::reflect, op::Pad::edge,
                                     op::Pad::wrap};
  return padded(call, modes[call.choice("mode", {"constant", "reflect", "replicate", "circular"})]);
}

template <bool upper>
Value triangle(Call& call) {
  const Value x = call[0];
  const Value distances = positions(x, -1) - unsqueeze(positions(x, -2), {1});
  const Operand offset = call.has(1) ? Operand(call.sizes(1)) : 0;
  return select(upper ? greater_equal(distances, offset) : less_equal(distances, offset), x, 0);
}

Value lower_diag_embed(Call& call) {
  const int64_t offset = checked_add(call.integer("offset", 0), 0);
  const int rank = normalize_axis(-1, call[0].rank()) + 2;
  const Value x = unsqueeze(call[0], {-1}), steps = positions(x, -2);
  Ints before(rank), after(rank);
  before[rank - (offset < 0 ? 2 : 1)] = after[rank - (offset < 0 ? 1 : 2)] = std::abs(offset);
  const Value square = pad(select(equal(unsqueeze(steps, {1}), steps), x, 0), before, after);
  const int rows = normalize_axis(call.integer("dim1", -2), rank),
            columns = normalize_axis(call.integer("dim2", -1), rank);
  Ints order;
  for (int axis = 0, next = 0; axis < rank; ++axis)
    order.push_back(axis == rows ? rank - 2 : axis == columns ? rank - 1 : next++);
  return transpose(square, order);
}

Result lower_diag(Call& call) {
  if (call[0].rank() == 1) return lower_diag_embed(call);
  return invoke(call.trace(), {"diagonal_copy", "diag", {{call.item(0)}, {call.item(1)}}});
}

Values lower_broadcast_tensors(Call& call) {
  Values parts = call.tensors(0);
  Value all = call.scalar(DType::boolean, 0);
  for (const Value part : parts) all = broadcast(all, shape_of(part));
  for (Value& part : parts) part = broadcast_to(part, shape_of(all));
  return parts;
}

Values lower_meshgrid(Call& call) {
  Values vectors = call.tensors(0);
  const bool swaps = call.choice("indexing", {"ij", "xy"}) == 1 && vectors.size() > 1;
  if (swaps) std::swap(vectors[0], vectors[1]);
  Values extents, grids;
  for (Value& vector : vectors) extents.push_back(shape_of(vector = reshape(vector, Ints{-1})));
  for (const Value vector : vectors) {
    grids.push_back(
        broadcast(with_trailing_axes(vector, std::ssize(vectors) - std::ssize(grids) - 1),
                  concat(extents, 0)));
  }
  if (swaps) std::swap(grids[0], grids[1]);
  return grids;
}

template <Value (*move)(Value, int64_t, BlockOrder)>
Value shuffle_pixels(Call& call) {
  const Value x = call[0];
  const Value y = on_channels_last(
      x.rank() > 4 ? merge_axes(x, 0, x.rank() - 3) : x, 2,
      [&](Value image) { return move(image, call.integer(1), BlockOrder::channels_first); });
  return x.rank() > 4 ? reshape(y, concat({extents_of(x, 0, -3), extents_of(y, 1)}, 0)) : y;
}

Value lower_channel_shuffle(Call& call) {
  return merge_axes(swap_axes(split_axis(call[0], 1, {call.integer("groups"), -1}), 1, 2), 1, 3);
}

Result converted(Call& call, const Item& type, bool copies) {
  const Item self = call.item(0);
  const bool is_complex = type.is(Item::complex) || type.is_same(Item::of_integer(complex64_code));
  if (self.is(Item::complex) && (is_complex || !type.is_given())) return self;
  const Value x = call[0];
  if (is_complex) {
    const Value real = cast(x, DType::float32);
    return call.heap().compound(Item::complex,
                                {call.heap().tensor(real), call.heap().tensor(full_like(real, 0))});
  }
  const DType dtype = type.is(Item::tensor) ? type.as_view().value.dtype()
                      : type.is_given()     ? dtype_of_code(call.trace().fix(type).as_integer())
                                            : x.dtype();
  return dtype == x.dtype() && !copies ? Result(self) : cast(x, dtype);
}

// By position it is (self, device?, type or other tensor, non_blocking, copy, memory_format).
Result lower_to(Call& call) {
  const int first = call.item(1).is(Item::text) || call.item(1).is(Item::none) ? 2 : 1;
  return converted(call, call.has("dtype") ? call.item("dtype") : call.item(first),
                   call.flag("copy") || call.flag(first + 2));
}

Value lower_copy(Call& call) {
  const Value target = call[0], source = call.operand(1, target.dtype());
  return broadcast_to(source.rank() > target.rank()
                          ? squeeze(source, axes_between(0, source.rank() - target.rank()))
                          : source,
                      shape_of(target));
}

Value lower_resize(Call& call) {
  const Value shape = call.sizes(1), flat = reshape(call[0], Ints{-1});
  const Value count = reduce(Reduction::product, shape, {0}, true);
  const Value longer =
      concat({flat, filled(maximum(count - shape_of(flat), 0), flat.dtype(), 0)}, 0);
  return reshape(slice(longer, 0, call.builder().integers({0}), count), shape);
}

Result lower_clone(Call& call) {
  const Item copy = call.heap().tensor(call[0]);
  const View& source = call.item(0).as_view();
  constexpr int64_t preserve_format = 1;
  copy.as_view().grid = source.grid;
  copy.as_view().is_permuted =
      source.is_permuted && call.integer("memory_format", preserve_format) == preserve_format;
  copy.as_view().is_dense = !copy.as_view().is_permuted;
  return copy;
}

}  // namespace

Operators arrangement_operators() {
  static constexpr Operator table[] = {
      {"_to_copy", [](Call& call) { return converted(call, call.item("dtype"), true); },
       "self dtype", keeps_layout},
      {"atleast_1d", [](Call& call) { return with_rank(call[0], 1); }},
      {"atleast_2d", [](Call& call) { return with_rank(call[0], 2); }},
      {"broadcast_tensors", lower_broadcast_tensors, "tensors"},
      {"cat", lower_cat, "tensors dim"},
      {"channel_shuffle", lower_channel_shuffle, "self groups"},
      {"clone", lower_clone, "self memory_format", linear},
      {"constant_pad_nd", pad_with<op::Pad::constant>, "self pad value", linear},
      {"copy", lower_copy, "self src non_blocking"},
      {"diag", lower_diag, "self offset"},
      {"diag_embed", lower_diag_embed, "self offset dim1 dim2"},
      {"fft_fftshift", shift_spectrum<false>, "self dim", linear},
      {"fft_ifftshift", shift_spectrum<true>, "self dim", linear},
      {"fliplr", [](Call& call) { return reverse(call[0], 1); }},
      {"flipud", [](Call& call) { return reverse(call[0], 0); }},
      {"flip", lower_flip, "self dims", linear},
      {"hstack", [](Call& call) { return stack_along(call, 1, 1); }, "tensors"},
      {"meshgrid", lower_meshgrid, "tensors indexing"},
      {"pad", lower_pad, "self pad mode value", linear},
      {"pixel_shuffle", shuffle_pixels<depth_to_space>, "self upscale_factor"},
      {"pixel_unshuffle", shuffle_pixels<space_to_depth>, "self downscale_factor"},
      {"reflection_pad1d", pad_with<op::Pad::reflect>, "self padding"},
      {"reflection_pad2d", pad_with<op::Pad::reflect>, "self padding"},
      {"reflection_pad3d", pad_with<op::Pad::reflect>, "self padding"},
      {"repeat", lower_repeat, "self repeats", linear},
      {"repeat_interleave", lower_repeat_interleave, "self repeats dim output_size"},
      {"replication_pad1d", pad_with<op::Pad::edge>, "self padding"},
      {"replication_pad2d", pad_with<op::Pad::edge>, "self padding"},
      {"replication_pad3d", pad_with<op::Pad::edge>, "self padding"},
      {"resize", lower_resize, "self size", aliases},
      {"roll", lower_roll, "self shifts dims", linear},
      {"rot90", lower_rot90, "self k dims"},
      {"stack", lower_stack, "tensors dim"},
      {"tile", lower_repeat, "self dims"},
      {"to", lower_to, "self _ _ _ _ _ dtype copy", keeps_layout | converts},
      {"tril", triangle<false>, "self diagonal"},
      {"triu", triangle<true>, "self diagonal"},
      {"type_as", [](Call& call) { return converted(call, call.item(1), false); }, "self other",
       keeps_layout | converts},
      {"vstack", [](Call& call) { return stack_along(call, 2, 0); }, "tensors"},
  };
  return table;
}

}  // namespace forerun::import::torch
