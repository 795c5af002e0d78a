// Resizing pictures. Filters that op::Resize lacks are weighted sums of gathered pixels.
#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "core/resize_filters.h"
#include "graph/control_flow.h"
#include "graph/ops/spatial.h"
#include "import/tensorflow/call.h"

namespace forerun::import::tensorflow {
namespace {

Value resize_nearest(const Call& in) {
  op::Resize resize{op::Resize::nearest, op::Resize::asymmetric};
  if (in.flag("half_pixel_centers")) resize.coordinates = op::Resize::pixel_center;
  if (in.flag("align_corners")) {
    resize = {op::Resize::nearest, op::Resize::align_corners, op::Resize::half_up};
  }
  return apply(resize, {refine(in[0], Ints(4, -1)), in[1]});
}

Value resize_linear(const Call& in) {
  const auto coordinates = in.flag("align_corners")        ? op::Resize::align_corners
                           : in.flag("half_pixel_centers") ? op::Resize::half_pixel
                                                           : op::Resize::asymmetric;
  return apply(op::Resize{op::Resize::linear, coordinates},
               {refine(as_float(in[0]), Ints(4, -1)), in[1]});
}

// What one output reads along one axis: inputs, which may repeat, and their weights.
struct Taps {
  Ints inputs;
  std::vector<float> weights;

  void add(int64_t input, double weight) {
    inputs.push_back(input);
    weights.push_back(static_cast<float>(weight));
  }

  void normalize() {
    const float sum = std::accumulate(weights.begin(), weights.end(), 0.0F);
    if (sum == 0) return;
    for (float& weight : weights) weight /= sum;
  }
};

struct Axis {
  int64_t inputs, outputs;
  float scale = 1, translation = 0;  // Of ScaleAndTranslate.

  // How many inputs there are to an output.
  float ratio(bool align_corners) const {
    const int64_t gap = align_corners && outputs > 1 ? 1 : 0;
    return static_cast<float>(inputs - gap) / static_cast<float>(outputs - gap);
  }
  int64_t nearest_inside(int64_t input) const { return std::clamp<int64_t>(input, 0, inputs - 1); }
};

using Sampler = std::function<Taps(const Axis&, int64_t output)>;

// An output reads its own taps alone, so a NaN spreads no further than in TensorFlow. One with
// fewer taps than the most reads its last one several times, at a share of the weight.
Value resample_axis(Value x, int64_t index, const Axis& axis, const Sampler& sampler) {
  constexpr int64_t most_taps = 1 << 26, most_terms = 8;
  Builder& builder = x.builder();
  std::vector<Taps> rows;
  int64_t width = 1;
  for (int64_t output = 0; output < axis.outputs; ++output) {
    width = std::max(width, std::ssize(rows.emplace_back(sampler(axis, output)).inputs));
    if (checked_multiply(width + most_terms, axis.outputs) > most_taps) {
      fail(Error::Kind::limit, "resizing {} pixels to {} is too large", axis.inputs, axis.outputs);
    }
  }
  Taps all;
  Ints is_filled;
  for (Taps& row : rows) {
    is_filled.push_back(row.inputs.empty() ? 0 : 1);
    if (row.inputs.empty()) row.add(0, 0);
    const float share = row.weights.back() / static_cast<float>(width + 1 - std::ssize(row.inputs));
    for (int64_t tap = 0; tap < width; ++tap) {
      const bool is_last = tap + 1 >= std::ssize(row.inputs);
      all.add(is_last ? row.inputs.back() : row.inputs[tap], is_last ? share : row.weights[tap]);
    }
  }

  Shape shape{axis.outputs, width};
  const Value inputs = builder.constant(Tensor::of<int64_t>(shape, all.inputs));
  shape.append(Shape::filled(3 - index, 1));
  const Value weights = builder.constant(Tensor::of<float>(shape, all.weights));
  Value sum;
  for (int64_t first = 0, step = divide_up(width, most_terms); first < width; first += step) {
    const auto part = [&](Value table) { return slice(table, 1, first, first + step); };
    const Value terms = gather(x, part(inputs), index) * part(weights);
    const Value term =
        step == 1 ? squeeze(terms, {index + 1}) : reduce(Reduction::sum, terms, {index + 1});
    sum = sum ? sum + term : term;
  }
  if (std::ranges::count(is_filled, 0) == 0) return sum;
  shape.erase(1);
  return select(not_equal(builder.constant(Tensor::of<int64_t>(shape, is_filled)), 0), sum, 0);
}

// (pictures, size, scale?, translation?) The result is float32 whatever the pictures are.
Value resample(const Call& in, const Sampler& sampler) {
  const auto expand = [sampler](const Values& known) {
    const Ints sizes = known.at(1).integers();
    Value x = known[0];
    if (x.rank() != 4 || sizes.size() != 2 ||
        std::min({sizes[0], sizes[1], x.extent(1), x.extent(2)}) < 1) {
      misuse("{} cannot be resized to {}", x.type(), list_text(sizes));
    }
    for (const int64_t index : {1, 2}) {
      Axis axis{x.extent(index), sizes[index - 1]};
      if (known.size() == 4) {
        axis.scale = static_cast<float>(to_number(pick(known[2], 0, index - 1).tensor()));
        axis.translation = static_cast<float>(to_number(pick(known[3], 0, index - 1).tensor()));
      }
      x = resample_axis(x, index, axis, sampler);
    }
    return Values{x};
  };
  const Type result{DType::float32, Shape{Shape::free, Shape::free, Shape::free, in[0].extent(3)}};
  return defer({as_float(in[0])}, in.range(1, in.size()), {result}, expand,
               op::Deferred::shapes)[0];
}

// TensorFlow takes the weights from a table with 1024 steps.
Value resize_cubic(const Call& in) {
  const bool centred = in.flag("half_pixel_centers"), corners = in.flag("align_corners");
  return resample(in, [=](const Axis& axis, int64_t output) {
    const float shift = centred ? 0.5F : 0;
    const float place = (static_cast<float>(output) + shift) * axis.ratio(corners) - shift;
    const double fraction = std::rint((place - std::floor(place)) * 1024) / 1024;
    Taps taps;
    for (int tap = -1; tap <= 2; ++tap) {
      const auto input = static_cast<int64_t>(std::floor(place)) + tap;
      if (centred && axis.nearest_inside(input) != input) continue;
      taps.add(axis.nearest_inside(input),
               keys_filter(std::abs(tap - fraction), centred ? -0.5 : -0.75));
    }
    if (centred) taps.normalize();
    return taps;
  });
}

Value resize_by_area(const Call& in) {
  return resample(in, [corners = in.flag("align_corners")](const Axis& axis, int64_t output) {
    const float ratio = axis.ratio(corners);
    const float start = static_cast<float>(output) * ratio;
    const float end = static_cast<float>(output + 1) * ratio;
    Taps taps;
    for (auto input = static_cast<int64_t>(start); static_cast<float>(input) < end; ++input) {
      const auto edge = static_cast<float>(input);
      taps.add(axis.nearest_inside(input),
               (std::min(edge + 1, end) - std::max(edge, start)) / ratio);
    }
    return taps;
  });
}

struct Kernel {
  std::string_view name;
  float radius;
  double (*filter)(double);
};

constexpr Kernel kernels[] = {
    {"box", 1, box_filter},
    {"gaussian", 1.5, gaussian_filter},
    {"keyscubic", 2, [](double distance) { return keys_filter(distance, -0.5); }},
    {"lanczos1", 1, [](double distance) { return lanczos_filter(distance, 1); }},
    {"lanczos3", 3, [](double distance) { return lanczos_filter(distance, 3); }},
    {"lanczos5", 5, [](double distance) { return lanczos_filter(distance, 5); }},
    {"mitchellcubic", 2, mitchell_filter},
    {"triangle", 1, triangle_filter},
};

Value scale_and_translate(const Call& in) {
  const std::string name = in.text("kernel_type", "lanczos3");
  const Kernel* kernel = std::ranges::find(kernels, name, &Kernel::name);
  if (kernel == std::end(kernels)) unsupported(R"(kernel_type="{}" is not supported)", name);
  return resample(in, [=, widens = in.flag("antialias", true)](const Axis& axis, int64_t output) {
    const float ratio = 1 / axis.scale, extent = static_cast<float>(axis.inputs);
    const float place = (static_cast<float>(output) + 0.5F) * ratio - ratio * axis.translation;
    Taps taps;
    if (!(place >= 0 && place <= extent && ratio > 0)) return taps;
    const float width = widens ? std::max(ratio, 1.0F) : 1;
    const float reach = std::min(kernel->radius * width, extent);
    const int64_t first = axis.nearest_inside(std::llround(std::ceil(place - reach - 0.5F)));
    const int64_t last = axis.nearest_inside(first + 2 * std::llround(std::ceil(reach)));
    for (int64_t input = first; input <= last; ++input) {
      taps.add(input,
               kernel->filter(std::abs((static_cast<float>(input) + 0.5F - place) * (1 / width))));
    }
    taps.normalize();
    return taps;
  });
}

}  // namespace

Operators resize_operators() {
  static constexpr Operator operators[] = {
      {"ResizeArea", resize_by_area},
      {"ResizeBicubic", resize_cubic},
      {"ResizeBilinear", resize_linear, "half_pixel_centers"},
      {"ResizeNearestNeighbor", resize_nearest},
      {"ScaleAndTranslate", scale_and_translate},
  };
  return operators;
}

}  // namespace forerun::import::tensorflow
