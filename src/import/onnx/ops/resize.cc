// Resize and Upsample.
#include <algorithm>
#include <cmath>

#include "core/function_ref.h"
#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/control_flow.h"
#include "import/common/ops/lookup.h"
#include "import/onnx/operators.h"
#include "import/onnx/ops/axes.h"
#include "import/onnx/ops/window.h"

namespace forerun::import::onnx {
namespace {

// The operands as opset 11 orders them. One without elements counts as left out.
enum Input : uint8_t { data, region, scales, sizes };

// What becomes of one axis.
struct Stretch {
  int axis;
  std::optional<int64_t> size;
  std::optional<float> scale;
};

bool crops(const Call& node) {
  return node.text("coordinate_transformation_mode", "") == "tf_crop_and_resize";
}

op::Resize read_resize(const Call& node) {
  using Resize = op::Resize;
  constexpr Resize::Method methods[] = {Resize::nearest, Resize::linear, Resize::cubic,
                                        Resize::linear};
  constexpr Resize::Rounding roundings[] = {Resize::half_down, Resize::half_up, Resize::floor,
                                            Resize::ceil};
  const Resize::Method method =
      methods[node.choice("mode", {"nearest", "linear", "cubic", "bilinear"})];
  if (node.version() < 11) return {method, Resize::asymmetric, Resize::floor};
  const int coordinates =
      crops(node) ? 0
                  : node.choice("coordinate_transformation_mode",
                                {"half_pixel", "pytorch_half_pixel", "half_pixel_symmetric",
                                 "tf_half_pixel_for_nn", "asymmetric", "align_corners"});
  return {method,
          static_cast<Resize::Coordinates>(coordinates),
          roundings[node.choice("nearest_mode",
                                {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})],
          node.real("cubic_coeff_a", -0.75F),
          node.flag("exclude_outside"),
          node.flag("antialias")};
}

// Whether an axis that keeps its size would be moved by half a pixel that does not round away.
bool moves_idle_axes(const op::Resize& op) {
  const bool rounds_down = op.rounding == op::Resize::floor || op.rounding == op::Resize::half_down;
  return op.coordinates == op::Resize::pixel_center &&
         !(op.method == op::Resize::nearest && rounds_down);
}

void keep_aspect_ratio(std::vector<Stretch>& stretches, Value x, bool not_larger) {
  std::vector<double> ratios;
  for (const Stretch& stretch : stretches) {
    if (x.extent(stretch.axis) == 0) invalid("an empty tensor has no aspect ratio");
    ratios.push_back(static_cast<double>(checked_add(*stretch.size, 0)) /
                     static_cast<double>(x.extent(stretch.axis)));
  }
  std::sort(ratios.begin(), ratios.end());
  const double scale = not_larger ? ratios.front() : ratios.back();
  for (Stretch& stretch : stretches) {
    stretch.size = std::llround(scale * static_cast<double>(x.extent(stretch.axis)));
    stretch.scale = static_cast<float>(scale);
  }
}

std::vector<Stretch> read_stretches(const Call& node) {
  const Value x = node[data];
  const Ints axes = node.has("axes") ? node.integers("axes") : axes_between(0, x.rank());
  const Tensor given = (node[sizes] ? node[sizes] : node[scales]).tensor();
  if (axes.empty() || given.count() != std::ssize(axes)) {
    invalid("there are {} sizes or scales for {} axes", given.count(), axes.size());
  }
  std::vector<Stretch> stretches;
  for (size_t index = 0; index < axes.size(); ++index) {
    Stretch& stretch = stretches.emplace_back(Stretch{normalize_axis(axes[index], x.rank())});
    if (node[sizes]) stretch.size = to_integers(given)[index];
    if (!node[sizes]) stretch.scale = to_floats(given)[index];
  }
  const int policy =
      node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy != 0 && node[sizes]) keep_aspect_ratio(stretches, x, policy == 1);
  return stretches;
}

Value in_reals(Value x, FunctionRef<Value(Value)> resample) {
  return cast(resample(is_float(x.dtype()) ? x : cast(x, DType::float32)), x.dtype());
}

// Which sample is nearest in a tie depends on the scale being the rounded quotient of the sizes.
Value resize(const op::Resize& op, Value x, Value new_sizes, Value new_scales = {}) {
  if (!new_scales) {
    new_scales = cast(new_sizes, DType::float32) / cast(extents_of(x, 1, -1), DType::float32);
  }
  return apply(op, {x, new_sizes, new_scales});
}

// Resizes axes 1 to rank - 2 of x, which `stretches` counts from `first`.
Value resize_inner(op::Resize op, Value x, const std::vector<Stretch>& stretches, int first) {
  Builder& builder = x.builder();
  Values new_sizes;
  for (int axis = 1; axis < x.rank() - 1; ++axis) new_sizes.push_back(extent_of(x, axis));
  std::vector<float> new_scales(new_sizes.size(), 1);
  for (const Stretch& stretch : stretches) {
    if (stretch.size) new_sizes[stretch.axis - first] = builder.integers({*stretch.size});
    if (stretch.scale) new_scales[stretch.axis - first] = *stretch.scale;
  }
  return resize(op, x, stretches[0].size ? concat(new_sizes, 0) : Value(),
                stretches[0].scale ? real_vector(builder, new_scales) : Value());
}

// Every mode works on each axis apart from the others.
Value resize_one_axis(const op::Resize& op, Value x, const Stretch& stretch) {
  const int axis = stretch.axis;
  const Value y = resize_inner(op, merge_axes(merge_axes(x, axis + 1), 0, axis), {stretch}, axis);
  return reshape(y, concat({extents_of(x, 0, axis), extent_of(y, 1), extents_of(x, axis + 1)}, 0));
}

Value resize_axes(const Call& node, Value x) {
  op::Resize op = read_resize(node);
  std::vector<Stretch> stretches = read_stretches(node);
  std::erase_if(stretches, [&](const Stretch& stretch) {
    return stretch.scale ? *stretch.scale == 1 : *stretch.size == x.extent(stretch.axis);
  });
  const auto all = [&](auto holds) {
    return std::all_of(stretches.begin(), stretches.end(), holds);
  };
  // Before opset 11, the nearest sample is rounded up when shrinking.
  const auto rounds_down = [&](const Stretch& s) {
    return node.version() >= 11 || !(s.scale < 1.0F);
  };
  const int spatial = x.rank() - 2;
  if (stretches.empty()) return x;
  const bool moves_others = moves_idle_axes(op) && std::ssize(stretches) < spatial;
  if (spatial >= 1 && spatial <= 3 && all(rounds_down) && !moves_others) {
    if (all([](const Stretch& s) { return s.axis >= 2; })) {
      return channels_first(resize_inner(op, channels_last(x, spatial), stretches, 2), spatial);
    }
    if (all([&](const Stretch& s) { return s.axis >= 1 && s.axis <= spatial; })) {
      return resize_inner(op, x, stretches, 1);
    }
  }
  for (const Stretch& stretch : stretches) {
    if (node.version() < 11)
      op.rounding = rounds_down(stretch) ? op::Resize::floor : op::Resize::ceil;
    x = resize_one_axis(op, x, stretch);
  }
  return x;
}

Value round_position(Value position, op::Resize::Rounding rounding) {
  switch (rounding) {
    case op::Resize::floor: return map(Function::floor, position);
    case op::Resize::ceil: return map(Function::ceil, position);
    case op::Resize::half_down: return map(Function::ceil, position - 0.5);
    case op::Resize::half_up: break;
  }
  return map(Function::floor, position + 0.5);
}

// The region is data, so the samples are gathered.
Value crop_and_resize(const Call& node, Value x) {
  const op::Resize op = read_resize(node);
  if (op.method == op::Resize::cubic || op.antialias || !node[sizes]) {
    unsupported("tf_crop_and_resize is supported only with sizes, as nearest or plain linear");
  }
  const std::vector<Stretch> stretches = read_stretches(node);
  const Value corners = reshape(cast(node[region], x.dtype()), Ints{2, std::ssize(stretches)});
  Value outside = node.builder().scalar(DType::boolean, 0);
  for (int index = 0; index < std::ssize(stretches); ++index) {
    const int axis = stretches[index].axis;
    const auto size = static_cast<double>(*stretches[index].size);
    const Value last = cast(extent_of(x, axis), x.dtype()) - 1;
    const Value start = pick(pick(corners, 0, 0), 0, index);
    const Value length = pick(pick(corners, 0, 1), 0, index) - start;
    const Value steps = count_up(node.builder().scalar(x.dtype(), size));
    const Value position =
        start * last + (size > 1 ? steps * length * last / (size - 1) : length * last / 2);
    const auto along = [&](Value vector) {
      return with_trailing_axes(vector, x.rank() - 1 - axis);
    };
    const auto sample = [&](Value at) {
      return gather(x, cast(minimum(maximum(at, 0), last), DType::int64), axis);
    };
    outside = outside | along(less(position, 0) | greater(position, last));
    const bool nearest = op.method == op::Resize::nearest;
    const Value first = round_position(position, nearest ? op.rounding : op::Resize::floor);
    const Value base = sample(first);
    x = nearest ? base : base + (sample(first + 1) - base) * along(position - first);
  }
  return select(outside, node.real("extrapolation_value", 0), x);
}

Results resize_known(const Call& node) {
  const auto given = [&](Input input) {
    return node[input] && node[input].shape().count() != 0 ? node[input] : Value();
  };
  const Call present = node.with({node[data], given(region), given(scales), given(sizes)});
  return in_reals(node[data], [&](Value x) {
    return crops(node) ? crop_and_resize(present, x) : resize_axes(present, x);
  });
}

// Whether the sizes are known to keep the channels of x [batch, channels, spatial...].
bool keeps_channels(const Call& node) {
  const Value x = node[data];
  if (!node[sizes] || !x.has_rank() || x.rank() < 3 || x.rank() > 5 || node.has("axes") ||
      crops(node) || moves_idle_axes(read_resize(node)) ||
      node.text("keep_aspect_ratio_policy", "stretch") != "stretch") {
    return false;
  }
  const Ints known =
      node[sizes].is_constant() ? node[sizes].integers() : node[sizes].info().elements;
  return std::ssize(known) == x.rank() && x.extent(1) != Shape::free && known[1] == x.extent(1);
}

// The usual form in a network with free axes. Only the check of the batch waits for binding, so
// that the layout pass sees the Resize.
Value resize_spatial_axes(const Call& node) {
  const int spatial = node[data].rank() - 2;
  const auto check_batch = [](const Values& in) {
    if (in[0].integers()[0] != in[1].integers()[0])
      unsupported("resizing the batch is not supported");
    return Values{slice(in[0], 0, 2, to_end)};
  };
  const Value new_sizes = defer({}, {node[sizes], extent_of(node[data], 0)},
                                {{node[sizes].dtype(), Shape{spatial}}}, check_batch)[0];
  return in_reals(node[data], [&](Value x) {
    return channels_first(resize(read_resize(node), channels_last(x, spatial), new_sizes), spatial);
  });
}

Results lower_resize(const Call& given) {
  const Value listed =
      given.has("scales") ? real_vector(given.builder(), given.reals("scales")) : given[1];
  const Call node = given.version() < 11 ? given.with({given[0], {}, listed}) : given;
  const bool all_known = node[sizes].is_constant() && node[data].type().is_static();
  if (!all_known && keeps_channels(node)) return resize_spatial_axes(node);
  const bool has_sizes = node[sizes] && node[sizes].type().shape != Shape{0};
  return node.when(constant(scales) | constant(sizes) | keeps_rank | (has_sizes ? shapes : ranks),
                   resize_known);
}

constexpr Operator table[] = {
    {"Resize", lower_resize, "extrapolation_value keep_aspect_ratio_policy"},
    {"Upsample", lower_resize},
};

}  // namespace

Operators resize_operators() { return table; }

}  // namespace forerun::import::onnx
