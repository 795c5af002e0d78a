#include "backends/cpu/passes/axis_winograd.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "backends/cpu/lowerings.h"
#include "backends/cpu/ops/convolution.h"
#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/checks.h"
#include "graph/ops/spatial.h"
#include "graph/rewrite.h"
#include "kernels/conv/axis_tiles.h"
#include "kernels/conv/winograd.h"
#include "kernels/gemm/panel.h"

namespace forerun::cpu {
namespace {

using kernels::AxisTiles;

constexpr int tile_outputs = 4;

// (x) [points, the shape of x with one axis tiled]. The tiles cover `gained` more places than x
// has, and `spare` further tiles follow.
struct SplitTiles {
  static constexpr std::string_view name = "SplitTiles";
  AxisTiles tiles;
  int axis = 0;
  int64_t gained = 0, spare = 0;

  Types infer(const Operands& in) const {
    Shape shape{tiles.points};
    shape.append(*in[0].shape);
    if (int64_t& extent = shape[axis + 1]; extent != Shape::free) {
      if (extent + gained < 0)
        invalid("the window does not fit into an input of shape {}", *in[0].shape);
      extent = (divide_up(extent + gained, tiles.step * tiles.dilation) + spare) * tiles.dilation;
    }
    return {{DType::float32, shape}};
  }
};

// (tiled, the extent of the axis) The way back.
struct JoinTiles {
  static constexpr std::string_view name = "JoinTiles";
  static constexpr size_t first_parameter = 1;
  AxisTiles tiles;
  int axis = 0;
  Function activation;

  Types infer(const Operands& in) const {
    Shape shape(std::span(*in[0].shape).subspan(1));
    shape[axis] = op::as_extent(op::expect_elements(in, 1, 1, "the extent")[0], "the extent");
    return {{DType::float32, shape}};
  }
};

AxisTiles with_sizes(AxisTiles tiles, int axis, const Shape& plain, const Shape& tiled) {
  tiles.outer = plain.count(0, axis);
  tiles.places = plain[axis];
  tiles.inner = plain.count(axis + 1, plain.rank());
  tiles.tiles = tiled[axis + 1] / tiles.dilation;
  return tiles;
}

void lower(const SplitTiles& op, Lowering& node) {
  const AxisTiles tiles = with_sizes(op.tiles, op.axis, node.input_shape(0), node.output_shape());
  node.emit([=, x = node.input(0), y = node.output()](const Frame& frame) {
    tiles.split(frame.at<float>(x), frame.at<float>(y), frame.workers);
  });
}

void lower(const JoinTiles& op, Lowering& node) {
  const AxisTiles tiles = with_sizes(op.tiles, op.axis, node.output_shape(), node.input_shape(0));
  node.emit(
      [=, activation = op.activation, x = node.input(0), y = node.output()](const Frame& frame) {
        tiles.join(frame.at<float>(x), frame.at<float>(y), activation, frame.workers);
      });
}

// The Toom-Cook matrices for so many taps. The last point is infinity. The first is 1, whose
// product goes unscaled into each output, and so carries the bias.
struct Method {
  explicit Method(int taps) : points(taps + tile_outputs - 1) {
    constexpr double finite[] = {1, -1, 0, 0.5, -2, 2, -0.5};
    const int infinity = points - 1;
    for (int point = 0; point < points; ++point) {
      // The polynomial whose roots are the other points, and its value at this one.
      std::array<double, AxisTiles::largest> polynomial{1};
      double value = 1;
      for (int other = 0; other < infinity; ++other) {
        if (other == point) continue;
        for (int power = infinity; power >= 0; --power) {
          polynomial[power] =
              (power > 0 ? polynomial[power - 1] : 0) - finite[other] * polynomial[power];
        }
        if (point != infinity) value *= finite[point] - finite[other];
      }
      const auto power = [&](int exponent, int highest) {
        return point != infinity ? std::pow(finite[point], exponent) : exponent == highest ? 1 : 0;
      };
      std::copy(polynomial.begin(), polynomial.end(), input[point].begin());
      for (int tap = 0; tap < taps; ++tap) weights[point][tap] = power(tap, taps - 1) / value;
      for (int i = 0; i < tile_outputs; ++i) output[i][point] = power(i, tile_outputs - 1);
    }
  }

  int points;
  AxisTiles::Matrix input{}, weights{}, output{};
};

int piece_taps(const WindowAxis& axis) {
  return axis.taps <= 5 ? static_cast<int>(axis.taps) : tile_outputs;
}

// The time with the method along an axis over that without, by counting multiply-adds of vectors.
double relative_cost(const WindowGeometry& window, const WindowAxis& axis, const Shape& weights) {
  if (axis.stride != 1 || axis.taps < 3 || axis.input == 0) return INFINITY;
  const auto count = [](int64_t value) { return static_cast<double>(value); };
  const int64_t lanes = kernels::panel_kernels().lanes, inputs = weights[weights.rank() - 2];
  const double tap = count(weights.count()) / count(axis.taps * lanes);
  const double pieces = count(divide_up(axis.taps, piece_taps(axis)));
  const double tiles = count(divide_up(axis.output, tile_outputs * axis.dilation));
  const double rows = count(window.output_pixels() / axis.output) * tiles * count(axis.dilation);
  const double read_rows =
      count(window.input_pixels() / axis.input) * (tiles + pieces - 1) * count(axis.dilation);
  // Weights from memory take as long as 12 rows. A vector of a transform takes as long as 16
  // multiply-adds, most of it in going through the caches once more.
  constexpr double least_rows = 12, transform = 16, start = 1000;
  const double point = std::max(rows, least_rows) * tap * pieces + start +
                       transform * (read_rows * count(divide_up(inputs, lanes)) +
                                    rows * count(divide_up(weights.back(), lanes)));
  return (piece_taps(axis) + tile_outputs - 1) * point /
         (std::max(count(window.output_pixels()), least_rows) * tap * count(axis.taps));
}

// The axis of the node's tensors along which the method pays most, or 0.
int best_axis(const Graph& graph, const Node& node) {
  const auto* conv = node.op.as<op::Conv>();
  if (conv == nullptr || conv->groups != 1 || node.input(3) != no_value) return 0;
  const ValueInfo& weights = graph.values[node.inputs[1]];
  std::optional<Shape> x = graph.type(node.inputs[0]).shape;
  if (!x || !weights.is_constant || weights.type.dtype != DType::float32 ||
      !weights.type.is_static() || weights.type.shape->count() == 0) {
    return 0;
  }
  const Shape& kernel = *weights.type.shape;
  const int rank = kernel.rank();
  // A free axis is taken to be of a usual length.
  const WindowGeometry stated = conv->geometry(*x, kernel);
  for (int axis = 1; axis < rank - 1; ++axis) {
    const int64_t usual =
        std::min<int64_t>(stated[axis + 4 - rank].span(), 1024) + 128 / (rank - 2);
    if ((*x)[axis] == Shape::free) (*x)[axis] = usual;
    if ((*x)[axis] < stated[axis + 4 - rank].span()) return 0;
  }
  const WindowGeometry window = conv->geometry(*x, kernel);
  if (kernels::Winograd::best_side(window, kernel[rank - 2], kernel.back()) > 0) return 0;
  int best = 0;
  double least = 0.85;
  for (int axis = 1; axis < rank - 1; ++axis) {
    const double cost = relative_cost(window, window[axis + 4 - rank], kernel);
    if (cost < least) {
      least = cost;
      best = axis;
    }
  }
  return best;
}

Values convolve_by_points(const op::Conv& conv, const Site& site, int axis) {
  const WindowGeometry geometry = conv.geometry(site[0].shape(), site[1].shape());
  const std::span axes = std::span(geometry).last(site[0].rank() - 2);
  std::optional<op::Window> window = listed_window(conv.window, axes);
  if (!window) return {};
  const WindowAxis& along = axes[axis - 1];
  const int64_t before = std::exchange(window->pads_before[axis - 1], 0);
  const int64_t gained = before + std::exchange(window->pads_after[axis - 1], 0) + 1 - along.span();
  const int taps = piece_taps(along);
  const Method method(taps);

  const AxisTiles in{method.input, method.points,  method.points,
                     tile_outputs, along.dilation, before};
  const Value inputs =
      apply(SplitTiles{in, axis, gained, divide_up(along.taps, taps) - 1}, {site[0]});
  Values products;
  for (int point = 0; point < method.points; ++point) {
    const AxisTiles pieces{{method.weights[point]}, 1, taps, taps};
    const Value weights = squeeze(apply(SplitTiles{pieces, axis - 1}, {site[1]}), {0});
    products.push_back(apply(op::Conv{*window},
                             {pick(inputs, 0, point), weights, point == 0 ? site[2] : Value()}));
  }
  const AxisTiles out{method.output, method.points, tile_outputs, tile_outputs, along.dilation};
  const Value extent = extent_of(site[0], axis) + site.builder.integers({gained});
  return {apply(JoinTiles{out, axis, conv.activation}, {stack(products, 0), extent})};
}

}  // namespace

Graph use_axis_winograd(Graph graph, Evaluator evaluator) {
  const auto gains = [&](const Node& node) { return best_axis(graph, node) > 0; };
  if (std::none_of(graph.nodes.begin(), graph.nodes.end(), gains)) return graph;
  return rewrite(graph, evaluator, [&](const Site& site) -> Values {
    const int axis = best_axis(graph, site.node);
    return axis > 0 ? convolve_by_points(*site.op<op::Conv>(), site, axis) : Values();
  });
}

LoweringTable axis_winograd_lowerings() {
  static constexpr LoweringRow rows[] = {row<SplitTiles, lower>, row<JoinTiles, lower>};
  return rows;
}

}  // namespace forerun::cpu
