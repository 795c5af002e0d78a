// Resize and Upsample.
#include <algorithm>
#include <cmath>

#include "core/function_ref.h"
#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/control_flow.h"
#include "import/common/ops/lookup.h"
#include "import/common/pictures/resize_axes.h"
#include "import/onnx/operators.h"
#include "import/onnx/ops/axes.h"

namespace forerun::import::onnx {
namespace {

// The operands as opset 11 orders them. One without elements counts as left out.
enum ResizeInput : uint8_t { data, region, scales, sizes };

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

void keep_aspect_ratio(Stretches& stretches, Value x, bool not_larger) {
  std::vector<double> ratios;
  for (const auto& [axis, stretch] : stretches) {
    if (x.extent(axis) == 0) invalid("an empty tensor has no aspect ratio");
    ratios.push_back(static_cast<double>(checked_add(stretch.size.integers()[0], 0)) /
                     static_cast<double>(x.extent(axis)));
  }
  const double scale = not_larger ? std::ranges::min(ratios) : std::ranges::max(ratios);
  for (auto& [axis, stretch] : stretches) {
    stretch = {x.builder().integers({std::llround(scale * static_cast<double>(x.extent(axis)))}),
               real_vector(x.builder(), {static_cast<float>(scale)})};
  }
}

Ints resized_axes(const Call& node) {
  return node.has("axes") ? node.integers("axes") : axes_between(0, node[data].rank());
}

Stretches read_stretches(const Call& node) {
  const Value x = node[data];
  const Ints axes = resized_axes(node);
  const Value given = reshape(node[sizes] ? node[sizes] : node[scales], Ints{-1});
  if (axes.empty() || given.extent(0) != std::ssize(axes)) {
    invalid("there are {} sizes or scales for {} axes", given.extent(0), axes.size());
  }
  Stretches stretches;
  for (int64_t index = 0; index < std::ssize(axes); ++index) {
    const int axis = normalize_axis(axes[index], x.rank());
    const Value amount = slice(given, 0, index, index + 1);
    stretches[axis] = node[sizes] ? stretch_to(x, axis, cast(amount, DType::int64))
                                  : Stretch{{}, cast(amount, DType::float32)};
  }
  const int policy =
      node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy != 0 && node[sizes]) keep_aspect_ratio(stretches, x, policy == 1);
  return stretches;
}

Value resampled_in_reals(Value x, FunctionRef<Value(Value)> resample) {
  return cast(resample(is_float(x.dtype()) ? x : cast(x, DType::float32)), x.dtype());
}

Resizing read_resizing(const Call& node) {
  const op::Resize op = read_resize(node);
  return {op, node.version() < 11 && op.method == op::Resize::nearest};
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
  const Stretches stretches = read_stretches(node);
  const Ints axes = resized_axes(node);
  const Value corners = reshape(cast(node[region], x.dtype()), Ints{2, std::ssize(axes)});
  Value outside = node.builder().scalar(DType::boolean, 0);
  for (int index = 0; index < std::ssize(axes); ++index) {
    const int axis = normalize_axis(axes[index], x.rank());
    const auto size = static_cast<double>(stretches.at(axis).size.integers()[0]);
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
  const auto given = [&](ResizeInput input) {
    return node[input] && node[input].shape().count() != 0 ? node[input] : Value();
  };
  const Call present = node.with({node[data], given(region), given(scales), given(sizes)});
  return resampled_in_reals(node[data], [&](Value x) {
    return crops(node) ? crop_and_resize(present, x)
                       : resize_axes(read_resizing(node), x, read_stretches(present));
  });
}

// Whether the sizes are known to keep the channels of x [batch, channels, spatial...].
bool keeps_channels(const Call& node) {
  const Value x = node[data];
  if (!node[sizes] || !x.has_rank() || x.rank() < 3 || x.rank() > 5 || node.has("axes") ||
      crops(node) || read_resizing(node).moves_idle_axes() ||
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
  return resampled_in_reals(node[data], [&](Value x) {
    Stretches stretches;
    for (int axis = 0; axis < spatial; ++axis) {
      const Value size = cast(slice(new_sizes, 0, axis, axis + 1), DType::int64);
      stretches[axis + 2] = stretch_to(x, axis + 2, size);
    }
    return resize_axes(read_resizing(node), x, stretches);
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

}  // namespace

Operators resize_operators() {
  static constexpr Operator table[] = {
      {"Resize", lower_resize, "extrapolation_value keep_aspect_ratio_policy"},
      {"Upsample", lower_resize},
  };
  return table;
}

}  // namespace forerun::import::onnx
