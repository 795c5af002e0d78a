// Resizing pictures. Filters that op::Resize lacks are products with a matrix of weights.
#include <algorithm>
#include <cmath>
#include <numbers>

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

// The weights of one output along one spatial axis, with a weight for each input.
struct Row {
  int axis;  // 0 or 1
  int64_t output;
  int64_t outputs;
  std::span<float> weights;

  int64_t inputs() const { return std::ssize(weights); }
  // How many inputs there are to an output.
  float ratio(bool align_corners) const {
    const int64_t gap = align_corners && outputs > 1 ? 1 : 0;
    return static_cast<float>(inputs() - gap) / static_cast<float>(outputs - gap);
  }
  // An input beyond the picture is the one on its edge.
  void add(int64_t input, float weight) const {
    weights[std::clamp<int64_t>(input, 0, inputs() - 1)] += weight;
  }
  void normalize() const {
    float sum = 0;
    for (const float weight : weights) sum += weight;
    if (sum == 0) return;
    for (float& weight : weights) weight /= sum;
  }
};

template <void (*fill)(const Call&, const Row&)>
Value resample(const Call& in) {
  constexpr int64_t most_weights = 1 << 26;
  const Ints sizes = in[1].integers();
  Value x = in[0];
  if (x.rank() != 4 || sizes.size() != 2 ||
      std::min({sizes[0], sizes[1], x.extent(1), x.extent(2)}) < 1) {
    misuse("{} cannot be resized to {}", x.type(), list_text(sizes));
  }
  for (int axis = 0; axis < 2; ++axis) {
    const Shape shape{sizes[axis], x.extent(axis + 1)};
    if (shape.count() > most_weights) {
      fail(Error::Kind::limit, "resizing {} pixels to {} is too large", shape[1], shape[0]);
    }
    Tensor weights = Tensor::zeros(DType::float32, shape);
    for (int64_t output = 0; output < shape[0]; ++output) {
      fill(in,
           {axis, output, shape[0], weights.values<float>().subspan(output * shape[1], shape[1])});
    }
    const Value table = transpose(in.builder().constant(weights), {1, 0});
    x = move_axis(matmul(move_axis(x, axis + 1, -1), table), -1, axis + 1);
  }
  return x;
}

// The result is float32 whatever the picture is, which a lowering that waits has to know.
template <void (*fill)(const Call&, const Row&)>
Value resample_floats(const Call& in) {
  const auto expand = [attributes = in.attributes](const Values& known) {
    return Values{resample<fill>({attributes, known})};
  };
  const Type result{DType::float32, Shape{Shape::free, Shape::free, Shape::free, in[0].extent(3)}};
  return defer({as_float(in[0])}, in.range(1, in.size()), {result}, expand,
               op::Deferred::shapes)[0];
}

float cubic(float distance, float a) {
  if (distance >= 2) return 0;
  if (distance >= 1) return ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a;
  return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
}

// TensorFlow takes the weights from a table with 1024 steps.
void bicubic_row(const Call& in, const Row& row) {
  const bool centred = in.flag("half_pixel_centers");
  const float shift = centred ? 0.5F : 0;
  const float place =
      (static_cast<float>(row.output) + shift) * row.ratio(in.flag("align_corners")) - shift;
  const float fraction = std::rint((place - std::floor(place)) * 1024) / 1024;
  for (int tap = -1; tap <= 2; ++tap) {
    const auto input = static_cast<int64_t>(std::floor(place)) + tap;
    if (centred && (input < 0 || input >= row.inputs())) continue;
    row.add(input, cubic(std::abs(static_cast<float>(tap) - fraction), centred ? -0.5F : -0.75F));
  }
  if (centred) row.normalize();
}

void area_row(const Call& in, const Row& row) {
  const float ratio = row.ratio(in.flag("align_corners"));
  const float start = static_cast<float>(row.output) * ratio;
  const float end = static_cast<float>(row.output + 1) * ratio;
  for (auto input = static_cast<int64_t>(start); static_cast<float>(input) < end; ++input) {
    const auto edge = static_cast<float>(input);
    row.add(input, (std::min(edge + 1, end) - std::max(edge, start)) / ratio);
  }
}

float lanczos(float distance, float radius) {
  if (distance > radius) return 0;
  if (distance <= 1e-3F) return 1;
  const float angle = std::numbers::pi_v<float> * distance;
  return radius * std::sin(angle) * std::sin(angle / radius) / (angle * angle);
}

float filter_weight(std::string_view kernel, float distance) {
  if (kernel.starts_with("lanczos"))
    return lanczos(distance, static_cast<float>(kernel.back() - '0'));
  if (kernel == "keyscubic") return cubic(distance, -0.5F);
  if (kernel == "triangle") return std::max(1 - distance, 0.0F);
  if (kernel == "box") return distance < 0.5F ? 1 : distance == 0.5F ? 0.5F : 0;
  if (kernel == "gaussian") return distance < 1.5F ? std::exp(-2 * distance * distance) : 0;
  if (distance >= 2) return 0;
  // Mitchell and Netravali's cubic, with both parameters at a third.
  if (distance >= 1)
    return ((-7.0F / 18 * distance + 2) * distance - 10.0F / 3) * distance + 16.0F / 9;
  return (7.0F / 6 * distance - 2) * distance * distance + 8.0F / 9;
}

// (pictures, size, scale, translation)
void filtered_row(const Call& in, const Row& row) {
  const std::string_view kernel =
      in.choice("kernel_type", {"lanczos3", "lanczos1", "lanczos5", "gaussian", "box", "triangle",
                                "keyscubic", "mitchellcubic"});
  const auto of_axis = [&](Value operand) {
    const std::vector<float> pair = to_floats(operand.tensor());
    if (pair.size() != 2) misuse("a scale or translation is {}", operand.type());
    return pair[row.axis];
  };
  const float ratio = 1 / of_axis(in[2]);
  const float place = (static_cast<float>(row.output) + 0.5F) * ratio - ratio * of_axis(in[3]);
  if (!(place >= 0 && place <= static_cast<float>(row.inputs()))) return;
  const float width = in.flag("antialias", true) ? std::max(ratio, 1.0F) : 1;
  for (int64_t input = 0; input < row.inputs(); ++input) {
    const float distance = std::abs((static_cast<float>(input) + 0.5F - place) * (1 / width));
    row.add(input, filter_weight(kernel, distance));
  }
  row.normalize();
}

constexpr Operator operators[] = {
    {"ResizeArea", resample_floats<area_row>},
    {"ResizeBicubic", resample_floats<bicubic_row>},
    {"ResizeBilinear", resize_linear},
    {"ResizeNearestNeighbor", resize_nearest},
    {"ScaleAndTranslate", resample_floats<filtered_row>},
};

}  // namespace

Operators resize_operators() { return operators; }

}  // namespace forerun::import::tensorflow
