// The nodes of `keras.ops` that arrange, index, reduce and multiply tensors.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "import/common/ops/depth_space.h"
#include "import/common/ops/einsum.h"
#include "import/common/ops/log_sum_exp.h"
#include "import/common/ops/lookup.h"
#include "import/common/ops/slicing.h"
#include "import/keras/layers/normalization.h"
#include "import/keras/layers/operations.h"
#include "import/keras/layers/resizing.h"
#include "import/tensorflow/operators.h"

namespace forerun::import::keras {
namespace {

Value first(const Call& call) { return call.input().value; }

Ints all_axes(Value x) {
  Ints axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

// Null stands for all axes.
Ints axes_of(const Call& call, std::string_view key = "axis") {
  return call.option(key) ? call.option(key).integers() : all_axes(first(call));
}

bool keeps_axes(const Call& call) { return call.option("keepdims").flag(); }

// A result that was computed with its axes kept.
Value as_asked(const Call& call, Value y, std::string_view key = "axis") {
  return keeps_axes(call) ? y : squeeze(y, axes_of(call, key));
}

// For the operations in which a null axis stands for the flattened tensor.
std::pair<Value, int64_t> along_axis(const Call& call) {
  if (!call.option("axis")) return {reshape(first(call), Ints{-1}), 0};
  return {first(call), call.option("axis").integer()};
}

template <Reduction How>
Results reduction(Call& call) {
  if (call.option("initial")) call.option("initial").refuse();
  Value x = How == Reduction::mean ? call.x() : first(call);
  // keras.ops adds and multiplies in 32 bits at least. TensorFlow's functions keep the type.
  if (How <= Reduction::product && call.layer.is_operation && !is_float(x.dtype()) &&
      size_of(x.dtype()) < 4) {
    if (call.config["dtype"]) call.config["dtype"].refuse();
    x = cast(x, is_unsigned(x.dtype()) ? DType::uint32 : DType::int32);
  }
  const Value y = reduce(How, x, axes_of(call), keeps_axes(call));
  return call.layer.is_operation || !is_integer(first(call).dtype()) ? y
                                                                     : cast(y, first(call).dtype());
}

template <Reduction How>
Results logical_reduction(Call& call) {
  return reduce(How, cast(first(call), DType::boolean), axes_of(call), keeps_axes(call));
}

Results variance(Call& call) { return as_asked(call, variance_of(call.x(), axes_of(call))); }

Results deviation(Call& call) { return map(Function::sqrt, variance(call)[0].value); }

Results moments(Call& call) {
  const Ints axes = axes_of(call, "axes");
  return Values{reduce(Reduction::mean, call.x(), axes, keeps_axes(call)),
                as_asked(call, variance_of(call.x(), axes), "axes")};
}

Results log_of_exps(Call& call) { return log_sum_exp(call.x(), axes_of(call), keeps_axes(call)); }

// The vector norms 1 and 2, and Frobenius's.
Results norm(Call& call) {
  const Config& order = call.option("ord");
  const Ints axes = axes_of(call);
  const Value x = call.x();
  if (order && !order.is(Config::string)) {
    if (axes.size() != 1 || (order.number() != 1 && order.number() != 2)) order.refuse();
    if (order.number() == 1) {
      return reduce(Reduction::sum, map(Function::abs, x), axes, keeps_axes(call));
    }
  } else if (order && !order.equals("fro") && !order.equals("euclidean")) {
    order.refuse();
  }
  return map(Function::sqrt, reduce(Reduction::sum, x * x, axes, keeps_axes(call)));
}

Results normalized(Call& call) {
  if (call.config["order"].integer(2) != 2) call.config["order"].refuse();
  const double epsilon = call.config["epsilon"].number(1e-7);
  return unit_length(call.x(), axes_of(call), epsilon * epsilon);
}

template <bool Largest>
Results extreme_index(Call& call) {
  const auto [x, axis] = along_axis(call);
  if (keeps_axes(call) && !call.option("axis")) call.option("keepdims").refuse();
  return cast(apply(op::ArgReduce{Largest, axis, keeps_axes(call)}, {x}), DType::int32);
}

template <Reduction How>
Results accumulate(Call& call) {
  const auto [x, axis] = along_axis(call);
  const Config& dtype = call.config["dtype"];
  const DType plain = x.dtype() == DType::boolean ? DType::int32 : x.dtype();
  return apply(op::Accumulate{How, axis}, {cast(x, dtype ? number_type(dtype) : plain)});
}

Results top_k(Call& call) {
  const Value k = call.builder().integers({call.config.at("k").count()});
  const Values top = call.builder().add(op::TopK{}, {first(call), k});
  return Values{top[0], cast(top[1], DType::int32)};
}

template <bool GivesIndices>
Results sorted(Call& call) {
  const auto [x, axis] = along_axis(call);
  const Values all = call.builder().add(op::TopK{axis, false}, {x, extent_of(x, axis)});
  return GivesIndices ? cast(all[1], DType::int32) : all[0];
}

Results reshaped(Call& call) {
  const Config& shape = call.config.at("newshape");
  return reshape(first(call), call.builder().integers(shape.integers()));
}

// An extent that was free when the model was made is null, and stays as it is.
Results broadcast_to(Call& call) {
  Ints shape;
  for (const int64_t extent : call.config.at("shape").shape()) {
    shape.push_back(extent == Shape::free ? 1 : extent);
  }
  return broadcast(first(call), call.builder().integers(shape));
}

Results transposed(Call& call) {
  const Config& listed = call.option("axes");
  Ints order = listed ? listed.integers() : all_axes(first(call));
  if (!listed) std::reverse(order.begin(), order.end());
  return transpose(first(call), order);
}

Results swap_axes(Call& call) {
  const Value x = first(call);
  Ints order = all_axes(x);
  std::swap(order[normalize_axis(call.config.at("axis1").integer(), x.rank())],
            order[normalize_axis(call.config.at("axis2").integer(), x.rank())]);
  return transpose(x, order);
}

Results moved_axis(Call& call) {
  const Ints from = call.config.at("source").integers();
  const Ints to = call.config.at("destination").integers();
  if (from.size() != 1 || to.size() != 1) call.config["source"].refuse();
  return move_axis(first(call), from[0], to[0]);
}

Results squeezed(Call& call) {
  return apply(op::Squeeze{call.option("axis").integers()}, {first(call)});
}

Results flipped(Call& call) {
  Value x = first(call);
  for (const int64_t axis : axes_of(call)) x = reverse(x, axis);
  return x;
}

Results rolled(Call& call) {
  return tensorflow::lower_operator(
      "Roll", {},
      {first(call), call.value(call.config.at("shift")), call.value(call.config.at("axis"))});
}

Results tiled(Call& call) {
  Value x = first(call);
  Ints repeats = call.config.at("repeats").integers();
  while (std::ssize(repeats) < x.rank()) repeats.insert(repeats.begin(), 1);
  while (x.rank() < std::ssize(repeats)) x = unsqueeze(x, {0});
  return apply(op::Tile{}, {x, call.builder().integers(repeats)});
}

Results repeated(Call& call) {
  const auto [x, given_axis] = along_axis(call);
  const int axis = normalize_axis(given_axis, x.rank());
  const Config& repeats = call.option("repeats");
  if (repeats.size() > 1) repeats.refuse();
  return repeat_each(x, axis, reshape(cast(call.value(repeats), DType::int64), Ints{1}));
}

Results padded(Call& call) {
  const Value x = first(call);
  const Ints amounts = call.config.at("pad_width").integers();
  if (amounts.size() != 1 && amounts.size() != 2 && std::ssize(amounts) != 2 * int64_t{x.rank()}) {
    call.config["pad_width"].expected("a pair for each axis");
  }
  Ints sides[2];
  for (int side = 0; side < 2 * x.rank(); ++side) {
    sides[side % 2].push_back(amounts[side % amounts.size()]);
  }
  constexpr std::string_view modes[] = {"constant", "edge", "reflect", "symmetric", "wrap"};
  const auto* mode = std::find(modes, std::end(modes), call.config["mode"].text("constant"));
  if (mode == std::end(modes)) call.config["mode"].refuse();
  const Config& fill = call.argument(1, "constant_values");
  return pad(x, sides[0], sides[1], static_cast<op::Pad::Mode>(mode - modes),
             fill ? call.value(fill, x.dtype()) : Value());
}

Values parts_of(const Call& call) { return promoted(call, call.argument(0, "xs").items()); }

Results split_up(Call& call) {
  const Config& sections = call.config.at("indices_or_sections");
  const int64_t axis = call.config["axis"].integer(0);
  if (!sections.is(Config::list)) return split(first(call), axis, sections.count());
  Values parts;
  Ints ends = sections.integers();
  ends.push_back(to_end);
  int64_t start = 0;
  for (const int64_t end : ends) {
    parts.push_back(slice(first(call), axis, std::exchange(start, end), end));
  }
  return parts;
}

Results unstacked(Call& call) {
  const int64_t axis = call.option("axis").integer(0);
  Values parts = split(first(call), axis, call.option("num").integer(first(call).extent(axis)));
  for (Value& part : parts) part = squeeze(part, {axis});
  return parts;
}

Results taken(Call& call) {
  const auto [x, axis] = along_axis(call);
  return gather(x, cast(call.value(call.argument(1, "indices")), DType::int64), axis);
}

Results taken_along_axis(Call& call) {
  const auto [x, axis] = along_axis(call);
  const Value indices = cast(call.value(call.argument(1, "indices")), DType::int64);
  const Value everywhere = broadcast(indices, shape_of(slice(x, axis, 0, 1)));
  return apply(op::GatherElements{axis}, {x, everywhere});
}

Results hot(Call& call) {
  Builder& builder = call.builder();
  const DType dtype = number_type(call.config["dtype"]);
  return one_hot(cast(first(call), DType::int32), call.value(call.config.at("num_classes")),
                 builder.scalar(dtype, 1), builder.scalar(dtype, 0),
                 call.config["axis"].integer(-1));
}

Values factors_of(const Call& call) { return promoted(call, call.positional()); }

Results product(Call& call) {
  const Values in = promoted(call, {call.argument(0, "x1"), call.argument(1, "x2")});
  // NumPy's `dot` differs from `matmul` where the second operand is a stack of matrices.
  if (call.layer.class_name == "Dot" && in[1].rank() > 2) return contract(in[0], in[1], {-1}, {-2});
  return matmul(in[0], in[1]);
}

// A number stands for so many axes at the back of one operand and the front of the other.
Results tensor_product(Call& call) {
  const Values in = promoted(call, {call.argument(0, "x1"), call.argument(1, "x2")});
  const Config& axes = call.config["axes"];
  if (axes.is(Config::list))
    return contract(in[0], in[1], axes.item(0).integers(), axes.item(1).integers());
  const int64_t count = axes.integer(2);
  if (count < 0 || count > in[0].rank()) axes.expected("a number of axes");
  Ints last(count), leading(count);
  std::iota(last.begin(), last.end(), -count);
  std::iota(leading.begin(), leading.end(), 0);
  return contract(in[0], in[1], last, leading);
}

template <bool Lower>
Results triangle(Call& call) {
  const Value x = first(call);
  const Value diagonals = count_up(extent_of(x, -1)) - unsqueeze(count_up(extent_of(x, -2)), {1});
  const double edge = call.config["k"].number(0);
  return select(Lower ? less_equal(diagonals, edge) : greater_equal(diagonals, edge), x, 0);
}

Results side_by_side(Call& call) {
  const Values parts = parts_of(call);
  if (parts.empty()) invalid("it has no operands");
  return concat(parts, parts[0].rank() == 1 ? 0 : 1);
}

Results on_top(Call& call) {
  Values parts = parts_of(call);
  for (Value& part : parts) part = part.rank() == 1 ? unsqueeze(part, {0}) : part;
  return concat(parts, 0);
}

template <Value (*Move)(Value, int64_t, BlockOrder)>
Results blocks(Call& call) {
  const int64_t size = call.config.at("block_size").count();
  const auto order = call.channels_first() ? BlockOrder::channels_first : BlockOrder::blocks_first;
  return call.channels_restored(Move(call.channels_last(first(call)), size, order));
}

Results resized(Call& call) {
  const Value y = resize_images(call, call.config.at("size").counts(2));
  const DType dtype = first(call).dtype();
  if (!is_integer(dtype) || !call.config["keeps_integers"].flag()) return y;
  // Cubic and Lanczos filters overshoot.
  const double levels = std::ldexp(1.0, 8 * static_cast<int>(size_of(dtype)));
  const double lowest = is_unsigned(dtype) ? 0 : -levels / 2;
  const Value whole = cast(map(Function::round, y), DType::float64);
  return cast(minimum(maximum(whole, lowest), lowest + levels - 1), dtype);
}

Results grayscale(Call& call) {
  const DType dtype = first(call).dtype();
  if (is_integer(dtype) && !call.layer.is_operation) {
    unsupported("tf.image.rgb_to_grayscale of {} is not supported; cast it to float", dtype);
  }
  const Value shares = call.builder().constant(Tensor::of({3, 1}, {0.2989F, 0.5870F, 0.1140F}));
  const Value y =
      call.channels_restored(matmul(call.channels_last(call.x()), call.computed(shares)));
  return is_integer(dtype) ? cast(y, dtype) : y;
}

}  // namespace

Value contract(Value a, Value b, const Ints& axes_of_a, const Ints& axes_of_b) {
  if (axes_of_a.size() != axes_of_b.size()) invalid("the operands are summed over unequal axes");
  std::string left(a.rank(), ' '), right(b.rank(), ' '), result;
  std::iota(left.begin(), left.end(), 'a');
  std::iota(right.begin(), right.end(), 'n');
  for (size_t pair = 0; pair < axes_of_a.size(); ++pair) {
    right[normalize_axis(axes_of_b[pair], b.rank())] =
        left[normalize_axis(axes_of_a[pair], a.rank())];
  }
  for (const char label : left + right) {
    if (std::ranges::count(left + right, label) == 1) result += label;
  }
  return einsum(fmt::format("{},{}->{}", left, right, result), {a, b});
}

Value repeat_each(Value x, int axis, Value count) {
  Values shape(x.rank() + 1, x.builder().integers({1}));
  shape[axis + 1] = count;
  return merge_axes(broadcast(unsqueeze(x, {axis + 1}), concat(shape, 0)), axis, axis + 2);
}

Value index_with(const Call& call, Value x, const Config& key) {
  if (key.is(Config::tensor) && call.value(key).rank() > 0) return gather(x, call.value(key));
  const std::span<const Config> entries = key.is(Config::list) ? key.items() : std::span(&key, 1);
  if (entries.empty()) return x;
  if (entries.size() > 2 * size_t{Shape::max_rank}) key.expected("one index for each axis");

  SliceMasks masks;
  Values begin, end, strides;
  const auto bound = [&](const Config& given, int64_t otherwise) {
    if (!given) return call.builder().integers({otherwise});
    if (given.is(Config::list)) unsupported("indexing with a list of indices is not supported");
    return reshape(cast(call.value(given, DType::int64), DType::int64), Ints{1});
  };
  for (const Config& entry : entries) {
    const int64_t bit = int64_t{1} << begin.size();
    const Config& range = entry.has("config") ? entry["config"] : entry;
    const bool is_index = entry && !entry.is(Config::dict);
    if (!entry) masks.new_axis |= bit;
    if (is_index) masks.shrink |= bit;
    if (entry["class_name"].equals("__ellipsis__")) masks.ellipsis |= bit;
    if (range.has("start") && !range["start"]) masks.begin |= bit;
    if (range.has("stop") && !range["stop"]) masks.end |= bit;
    begin.push_back(bound(is_index ? entry : range["start"], 0));
    end.push_back(is_index ? begin.back() + 1 : bound(range["stop"], 0));
    strides.push_back(bound(range["step"], 1));
  }
  return strided_slice(x, concat(begin, 0), concat(end, 0), concat(strides, 0), masks);
}

LayerKinds array_operations() {
  static constexpr LayerKind kinds[] = {
      {"All", logical_reduction<Reduction::min>},
      {"Amax", reduction<Reduction::max>},
      {"Amin", reduction<Reduction::min>},
      {"Any", logical_reduction<Reduction::max>},
      {"Argmax", extreme_index<true>},
      {"Argmin", extreme_index<false>},
      {"Argsort", sorted<true>},
      {"Cumprod", accumulate<Reduction::product>},
      {"Cumsum", accumulate<Reduction::sum>},
      {"Logsumexp", log_of_exps},
      {"Max", reduction<Reduction::max>},
      {"Mean", reduction<Reduction::mean>},
      {"Min", reduction<Reduction::min>},
      {"Moments", moments},
      {"Norm", norm},
      {"Normalize", normalized},
      {"Prod", reduction<Reduction::product>},
      {"Sort", sorted<false>},
      {"Std", deviation},
      {"Sum", reduction<Reduction::sum>},
      {"TopK", top_k, 0, weights_of<0>, "", "is_stable sorted"},
      {"Var", variance},

      {"BroadcastTo", broadcast_to},
      {"Concatenate",
       [](Call& call) -> Results {
         return concat(parts_of(call), call.option("axis").integer(0));
       }},
      {"DepthToSpace", blocks<depth_to_space>, 4},
      {"ExpandDims",
       [](Call& call) -> Results {
         return unsqueeze(first(call), call.option("axis").integers());
       }},
      {"Flip", flipped},
      {"Hstack", side_by_side},
      {"Moveaxis", moved_axis},
      {"Pad", padded},
      {"Ravel", [](Call& call) -> Results { return reshape(first(call), Ints{-1}); }},
      {"Repeat", repeated},
      {"Reshape", reshaped},
      {"Roll", rolled},
      {"SpaceToDepth", blocks<space_to_depth>, 4},
      {"Split", split_up},
      {"Squeeze", squeezed},
      {"Stack",
       [](Call& call) -> Results { return stack(parts_of(call), call.option("axis").integer(0)); }},
      {"Swapaxes", swap_axes},
      {"Tile", tiled},
      {"Transpose", transposed},
      {"Tril", triangle<true>},
      {"Triu", triangle<false>},
      {"Unstack", unstacked},
      {"Vstack", on_top},

      {"GetItem",
       [](Call& call) -> Results {
         return index_with(call, first(call), call.argument(1, "key"));
       }},
      {"OneHot", hot},
      {"Take", taken},
      {"TakeAlongAxis", taken_along_axis},

      {"Dot", product},
      {"Einsum",
       [](Call& call) -> Results {
         return einsum(call.config.at("subscripts").text(), factors_of(call));
       }},
      {"Matmul", product},
      {"Tensordot", tensor_product},

      {"Resize", resized},
      {"RGBToGrayscale", grayscale, 4},
  };
  return kinds;
}

}  // namespace forerun::import::keras
