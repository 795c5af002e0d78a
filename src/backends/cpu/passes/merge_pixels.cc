#include "backends/cpu/passes/merge_pixels.h"

#include <algorithm>
#include <optional>
#include <span>

#include "backends/cpu/weights.h"
#include "graph/arrange.h"
#include "graph/ops/spatial.h"
#include "graph/rewrite.h"
#include "kernels/conv/redo_nans.h"
#include "kernels/movement/copy.h"

namespace forerun::cpu {
namespace {

constexpr int64_t most_outputs = 4;
constexpr int64_t most_columns = 16;
constexpr int64_t most_row_pixels = 8;

bool has_few_outputs(const Graph& graph, const Node& node) {
  const auto* conv = node.op.as<op::Conv>();
  if (conv == nullptr || conv->groups != 1 || node.input(3) != no_value) return false;
  const ValueInfo& weights = graph.values[node.inputs[1]];
  return weights.is_constant && weights.type.dtype == DType::float32 && weights.type.is_static() &&
         weights.type.shape->count() > 0 && weights.type.shape->back() <= most_columns;
}

// The lanes that the GEMM multiplies for one pixel, where it takes `pixels` at a time.
int64_t work(const op::Conv& conv, Shape weights, const WindowAxis& width, int64_t pixels) {
  weights[weights.rank() - 3] += (pixels - 1) * width.stride;
  weights.back() *= pixels;
  return Matrices::of(conv, 1, weights)->layout().count() / pixels;
}

// How many pixels to take at a time. The last run of a row is partly wasted and trimming it takes a
// copy, so merging has to save a third.
int64_t best_run(const op::Conv& conv, const Shape& weights, const WindowAxis& width) {
  int64_t best = 1;
  if (width.dilation != 1 || width.stride >= width.taps) return best;
  int64_t least = work(conv, weights, width, 1) * 2 / 3;
  for (int64_t pixels = 2; pixels * weights.back() <= most_columns; ++pixels) {
    if (width.output != Shape::free && width.output < 2 * pixels) break;
    if (const int64_t lanes = work(conv, weights, width, pixels); lanes < least) {
      least = lanes;
      best = pixels;
    }
  }
  return best;
}

// The window with its padding listed, if that does not depend on extents that are free.
std::optional<op::Window> listed_window(const op::Window& window,
                                        std::span<const WindowAxis> axes) {
  op::Window listed;
  for (WindowAxis axis : axes) {
    if (window.padding != op::Window::listed && axis.input == Shape::free) {
      if (axis.stride != 1 || window.padding != op::Window::same) return {};
      axis.pad_before = (axis.span() - 1) / 2;
      axis.pad_after = axis.span() / 2;
    }
    listed.strides.push_back(axis.stride);
    listed.dilations.push_back(axis.dilation);
    listed.pads_before.push_back(axis.pad_before);
    listed.pads_after.push_back(axis.pad_after);
  }
  return listed;
}

Value repeated_bias(const Site& site, int64_t pixels) {
  return site[2] ? concat(Values(pixels, site[2]), 0) : Value();
}

// `x` is the value that the merged layer reads, so that no second form of it has to be kept.
Value without_stray_nans(const Site& site, Value y, Value x) {
  return apply(RedoNans{*site.op<op::Conv>()}, {y, x, site[1], site[2]});
}

// Each output of a row gets the taps that reach the row's inputs, and zeros for the other inputs.
Value merge_rows(op::Conv conv, const Site& site, const WindowAxis& width) {
  Values shifted;
  for (int64_t output = 0; output < width.output; ++output) {
    const int64_t start = output * width.stride - width.pad_before;
    shifted.push_back(pad(site[1], {0, start, 0, 0}, {0, width.input - width.taps - start, 0, 0}));
  }
  op::Window& window = conv.window;
  for (Ints* list : {&window.strides, &window.dilations, &window.pads_before, &window.pads_after}) {
    if (!list->empty()) list->pop_back();
  }
  const Value x = merge_axes(site[0], 2);
  const Value rows =
      apply(conv, {x, merge_axes(concat(shifted, -1), 1, 3), repeated_bias(site, width.output)});
  return without_stray_nans(site, split_axis(rows, -1, {width.output, site[1].extent(-1)}), x);
}

Values merge(op::Conv conv, const Site& site) {
  const Value weights = site[1];
  const int rank = weights.rank();
  if (!site[0].has_rank()) return {};
  const WindowGeometry geometry = conv.geometry(site[0].shape(), weights.shape());
  const WindowAxis& width = geometry.back();
  if (rank == 4 && width.dilation == 1 && width.input > 0 && width.input <= width.taps &&
      width.output > 0 && width.output <= std::min(width.input, most_row_pixels) &&
      width.pad_before >= 0 && std::max(width.pad_before, width.pad_after) < width.taps) {
    return {merge_rows(conv, site, width)};
  }
  if (weights.extent(-1) > most_outputs) return {};
  const int64_t pixels = best_run(conv, weights.shape(), width);
  const std::optional<op::Window> window =
      listed_window(conv.window, std::span(geometry).last(rank - 2));
  if (!window || pixels == 1) return {};

  const int64_t spread = (pixels - 1) * width.stride;
  conv.window = *window;
  conv.window.strides.back() *= pixels;
  conv.window.pads_after.back() += spread;
  Values shifted;
  for (int64_t shift = 0; shift <= spread; shift += width.stride) {
    Ints before(rank), after(rank);
    before[rank - 3] = shift;
    after[rank - 3] = spread - shift;
    shifted.push_back(pad(weights, before, after));
  }
  const Value runs = apply(conv, {site[0], concat(shifted, -1), repeated_bias(site, pixels)});
  const Value row = merge_axes(split_axis(runs, -1, {pixels, weights.extent(-1)}), -3, -1);
  // The original node is read for its shape alone, and is gone once that is known.
  const Value y = slice(row, -2, site.builder.integers({0}), extent_of(site.copy()[0], -2));
  return {without_stray_nans(site, y, site[0])};
}

}  // namespace

Graph merge_pixels(Graph graph, Evaluator evaluator) {
  const auto is_candidate = [&](const Node& node) { return has_few_outputs(graph, node); };
  if (std::none_of(graph.nodes.begin(), graph.nodes.end(), is_candidate)) return graph;
  return rewrite(graph, evaluator, [&](const Site& site) {
    return is_candidate(site.node) ? merge(*site.op<op::Conv>(), site) : Values();
  });
}

void lower_redo(const RedoNans& op, Lowering& node) {
  const Shape& kernel = node.input_shape(2);
  Shape input = node.input_shape(1);
  if (input.rank() < kernel.rank()) {  // Each row is one pixel.
    input.back() /= kernel[2];
    input.push_back(kernel[2]);
  }
  const size_t bytes = node.output_shape().count() * sizeof(float);
  const Buffer merged = node.input(0);
  node.overwrite(0);
  node.emit([=, window = op.original.geometry(input, kernel), activation = op.original.activation,
             x = node.input(1), weights = node.input(2), bias = node.input(3),
             y = node.output()](const Frame& frame) {
    kernels::copy_bytes(frame.at(merged), frame.at(y), bytes, frame.workers);
    kernels::redo_nans(window, input[0], input.back(), kernel.back(),
                       {frame.at<float>(x), frame.at<float>(weights), frame.at<float>(bias),
                        nullptr, frame.at<float>(y), activation},
                       frame.workers);
  });
}

}  // namespace forerun::cpu
