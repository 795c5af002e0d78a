// Lowers pooling and resizing.
#include <algorithm>
#include <utility>

#include "backends/cpu/lowerings.h"
#include "backends/cpu/ops/plain_loop.h"
#include "backends/cpu/passes/keep_planes.h"
#include "backends/resize_samples.h"
#include "graph/ops/regions.h"
#include "graph/ops/spatial.h"
#include "kernels/conv/align_regions.h"
#include "kernels/conv/overlap_add.h"
#include "kernels/conv/pool.h"
#include "kernels/conv/resize.h"
#include "kernels/movement/copy.h"

namespace forerun::cpu {
namespace {

// Windows as wide as the picture slide along one line of all its pixels, which is one call of the
// kernel in place of one for each row.
WindowGeometry as_one_line(WindowGeometry window) {
  const WindowAxis down = window[1], across = window[2];
  const int64_t width = across.input;
  if (across.output == 1 && across.taps == width && across.pad_before == 0 &&
      across.dilation == 1 && down.dilation == 1 && down.stride <= down.input &&
      down.taps <= down.input) {
    window[1] = {};
    window[2] = {down.input * width,    down.output, down.taps * width,
                 down.stride * width,   1,           down.pad_before * width,
                 down.pad_after * width};
  }
  return window;
}

void lower(const op::Pool& op, Lowering& node) {
  const DType dtype = node.input_dtype(0);
  const bool average = op.kind != op::Pool::max;
  const bool has_bytes = !average && (dtype == DType::int8 || dtype == DType::uint8);
  if (!has_bytes && dtype != DType::float64) node.require(DType::float32);
  const Shape& shape = node.input_shape(0);
  const kernels::Pooling pooling{.dtype = dtype,
                                 .average = average,
                                 .counts_padding = op.kind == op::Pool::padded_average,
                                 .images = shape[0],
                                 .window = as_one_line(op.geometry(shape)),
                                 .channels = shape.back()};
  const Buffer x = node.input(0), y = node.output();
  if (dtype == DType::float64) {
    const auto run = [=](const Frame& frame) {
      pool_doubles(pooling, frame.at<double>(x), frame.at<double>(y), frame.workers);
    };
    return node.emit(run, 0, plain_loop(op::Pool::name));
  }
  const Buffer scratch = node.scratch(pooling.scratch_bytes(node.workers()));
  node.emit([=](const Frame& frame) {
    pooling(frame.at(x), frame.at(y), frame.at(scratch), frame.workers);
  });
}

void lower(const op::PoolBoxes& op, Lowering& node) {
  const int64_t count = node.input_shape(1).count() / 5;
  const Buffer x = node.input(0), boxes = node.input(1), y = node.output();
  node.emit([=, shape = node.input_shape(0)](const Frame& frame) {
    kernels::pool_boxes(op.average, shape, frame.at<float>(x), frame.at<int32_t>(boxes), count,
                        frame.at<float>(y), frame.workers);
  });
}

template <class T>
void lower_regions(const RegionBins& bins, Lowering& node) {
  node.emit([bins, shape = node.input_shape(0), count = node.output_shape()[0], x = node.input(0),
             regions = node.input(1), images = node.input(2),
             y = node.output()](const Frame& frame) {
    for (const int64_t image : std::span(frame.at<int64_t>(images), count)) {
      if (image < 0 || image >= shape[0]) {
        misuse("a region lies in image {}, which is out of range [0, {})", image, shape[0]);
      }
    }
    kernels::align_regions<T>(bins,
                              {shape, frame.at<T>(x), frame.at<T>(regions),
                               frame.at<int64_t>(images), count, frame.at<T>(y)},
                              frame.workers);
  });
}

void lower(const op::AlignRegions& op, Lowering& node) {
  if (node.input_dtype(0) == DType::float64) return lower_regions<double>(op.bins, node);
  node.require(DType::float32);
  lower_regions<float>(op.bins, node);
}

void lower(const op::OverlapAdd& op, Lowering& node) {
  node.emit([window = op.geometry(), planes = node.output_shape().count(0, 2),
             dtype = node.output_dtype(), x = node.input(0),
             y = node.output()](const Frame& frame) {
    kernels::overlap_add(window, planes, dtype, frame.at(x), frame.at(y), frame.workers);
  });
}

// The passes that interpolate a tensor, each of which reads the result of the one before.
std::vector<kernels::Interpolation> plan_passes(int64_t images, int64_t channels,
                                                const std::array<AxisSamples, 3>& samples) {
  const auto& [depth, height, width] = samples;
  std::vector<kernels::Interpolation> passes;
  if (!depth.is_identity()) {
    passes.emplace_back(images, depth, height.input * width.input * channels);
  }
  const int64_t planes = images * depth.output();
  // With few channels, blending pixels costs far more than blending rows, so it is done where there
  // are fewer rows.
  const bool width_first =
      height.is_identity() || (channels < 16 && height.output() > height.input);
  if (!width_first) {
    passes.emplace_back(planes, height, width, channels);
    return passes;
  }
  if (!width.is_identity()) passes.emplace_back(planes * height.input, width, channels);
  if (!height.is_identity()) passes.emplace_back(planes, height, width.output() * channels);
  return passes;
}

void lower(const op::Resize& op, Lowering& node) {
  const Shape& shape = node.input_shape(0);
  const std::array<AxisSamples, 3> samples =
      resize_samples(op, shape, node.output_shape(), node.has_input(2) ? node.literal(2) : nullptr);
  const auto all = [&](auto holds) { return std::all_of(samples.begin(), samples.end(), holds); };
  if (all([](const AxisSamples& axis) { return axis.is_identity(); })) return node.alias(0);

  Buffer from = node.input(0);
  if (all([](const AxisSamples& axis) { return axis.taps == 1; })) {
    const auto size = static_cast<int64_t>(size_of(node.input_dtype(0)));
    node.emit([resize = kernels::NearestResize(shape[0], samples, shape.back() * size), from,
               to = node.output()](const Frame& frame) {
      resize(frame.at(from), frame.at(to), frame.workers);
    });
    return;
  }

  node.require(DType::float32);
  struct Step {
    kernels::Interpolation pass;
    Buffer from, to, scratch;
  };
  std::vector<Step> steps;
  std::vector<kernels::Interpolation> passes = plan_passes(shape[0], shape.back(), samples);
  for (kernels::Interpolation& pass : passes) {
    const Buffer to =
        &pass == &passes.back() ? node.output() : node.scratch(pass.output_count() * sizeof(float));
    const Buffer scratch = node.scratch(pass.scratch_bytes(node.workers()));
    steps.push_back({std::move(pass), std::exchange(from, to), to, scratch});
  }
  node.emit([steps = std::move(steps)](const Frame& frame) {
    for (const Step& step : steps) {
      step.pass(frame.at<float>(step.from), frame.at<float>(step.to), frame.at(step.scratch),
                frame.workers);
    }
  });
}

// Rows are widened channels-last and then blended channels-first, so both fill their vectors.
void lower(const ResizeToPlanes& op, Lowering& node) {
  const Shape &x = node.input_shape(0), &y = node.output_shape();
  const auto [depth, height, width] = resize_samples(op.resize, x, {y[0], y[2], y[3], y[1]},
                                                     node.has_input(2) ? node.literal(2) : nullptr);
  const int64_t channels = y[1], pixels = x[1] * y[3];
  const kernels::Interpolation across(x[0] * x[1], width, channels),
      down(x[0] * channels, height, y[3]);
  const kernels::StridedCopy transpose(sizeof(float), {x[0], channels, pixels},
                                       {pixels * channels, 1, channels},
                                       {pixels * channels, pixels, 1});
  const size_t bytes = checked_multiply(across.output_count(), sizeof(float));
  node.emit(
      [=, from = node.input(0), wide = node.scratch(bytes), planes = node.scratch(bytes),
       to = node.output()](const Frame& frame) {
        across(frame.at<float>(from), frame.at<float>(wide), nullptr, frame.workers);
        transpose(frame.at(wide), frame.at(planes), frame.workers);
        down(frame.at<float>(planes), frame.at<float>(to), nullptr, frame.workers);
      },
      0, "Resize");
}

}  // namespace

LoweringTable resampling_lowerings() {
  static constexpr LoweringRow rows[] = {row<op::AlignRegions, lower>, row<op::OverlapAdd, lower>,
                                         row<op::Pool, lower>,         row<op::PoolBoxes, lower>,
                                         row<op::Resize, lower>,       row<ResizeToPlanes, lower>};
  return rows;
}

}  // namespace forerun::cpu
