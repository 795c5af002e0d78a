// Lowers the integer ops.
#include "backends/cpu/lowerings.h"

#include <bit>

#include "backends/cpu/broadcast_runs.h"
#include "backends/cpu/integer/ops.h"
#include "graph/ops/reduction.h"

namespace forerun::cpu {
namespace {

using kernels::flip_of;

void lower(const IntegerProduct& op, Lowering& node) {
  const Shape& shape = node.input_shape(IntegerProduct::x);
  const Buffer x = node.input(IntegerProduct::x);
  const auto* conv = op.original.as<op::Conv>();
  WindowGeometry window;
  if (conv != nullptr) {
    window = conv->geometry(shape, op.weights);
  } else {
    window[1].input = window[1].output = shape.count(0, shape.rank() - 1);
  }
  const int64_t images = conv != nullptr ? shape[0] : 1;
  const double flops = 2.0 * static_cast<double>(images * window.output_pixels()) *
                       static_cast<double>(op.weights.count());

  if (op.depthwise) {
    const kernels::IntegerDepthwise kernel(op.depthwise, images, window, node.input_dtype(0),
                                           op.dtype, node.workers());
    const Buffer y = node.output(), scratch = node.scratch(kernel.scratch_bytes());
    return node.emit(
        [=](const Frame& frame) {
          kernel(frame.at<uint8_t>(x), frame.at<uint8_t>(y), frame.at<uint8_t>(scratch));
        },
        flops, "IntegerDepthwise");
  }

  const Buffer residual = node.input(IntegerProduct::residual);
  const Buffer zeros = node.input(IntegerProduct::x_zeros);
  const Buffer scales = node.input(IntegerProduct::x_scales);
  kernels::IntegerConvolution kernel(
      op.layer,
      {images, window, node.input_dtype(IntegerProduct::x), op.dtype,
       residual ? node.input_dtype(IntegerProduct::residual) : DType::uint8,
       zeros ? node.input_shape(IntegerProduct::x_zeros).count() : 0},
      node.workers());
  // With rows of whole cache lines only: a masked store would stall the load of the next row.
  if (residual && node.output_shape().back() % 64 == 0) node.overwrite(IntegerProduct::residual);
  const Buffer y = node.output(), scratch = node.scratch(kernel.scratch_bytes());
  node.emit(
      [=, kernel = std::move(kernel)](const Frame& frame) {
        kernel({frame.at<uint8_t>(x), frame.at<float>(scales), frame.at<uint8_t>(zeros),
                frame.at<uint8_t>(residual), frame.at(y), frame.at<std::byte>(scratch)});
      },
      flops, conv != nullptr ? "IntegerConv" : "IntegerMatMul");
}

void lower(const IntegerPair& op, Lowering& node) {
  const BroadcastRuns runs(node.output_shape(), node.input_shape(0), node.input_shape(1));
  const kernels::IntegerPair kernel{op.multiplies,
                                    {op.a, flip_of(node.input_dtype(0)), runs.varies(0)},
                                    {op.b, flip_of(node.input_dtype(1)), runs.varies(1)},
                                    op.result,
                                    flip_of(op.dtype)};
  const Buffer a = node.input(0), b = node.input(1);
  if (!node.overwrite(0)) node.overwrite(1);
  node.emit(
      [=, y = node.output()](const Frame& frame) {
        runs.for_each(frame.workers, [&](int64_t at, int64_t count, int64_t a_at, int64_t b_at) {
          kernel(frame.at<uint8_t>(a) + a_at, frame.at<uint8_t>(b) + b_at,
                 frame.at<uint8_t>(y) + at, count);
        });
      },
      0, op.multiplies ? "IntegerMultiply" : "IntegerAdd");
}

void lower(const IntegerTable& op, Lowering& node) {
  kernels::ByteTable table;
  for (int level = 0; level < 256; ++level) {
    table[level ^ flip_of(node.input_dtype(0))] = op.levels[level] ^ flip_of(op.dtype);
  }
  const Buffer x = node.input(0);
  const int64_t count = node.output_shape().count();
  node.overwrite(0);
  node.emit([=, y = node.output()](const Frame& frame) {
    constexpr int64_t block = 64;
    frame.workers.for_ranges(divide_up(count, block), block / 4,
                             [&](int64_t begin, int64_t end, int) {
                               kernels::look_up(table, frame.at<uint8_t>(x) + begin * block,
                                                frame.at<uint8_t>(y) + begin * block,
                                                std::min(end * block, count) - begin * block);
                             });
  });
}

void lower(const IntegerAverage& op, Lowering& node) {
  const Shape& shape = node.input_shape(0);
  kernels::IntegerAverage kernel{.channels = shape.back(),
                                 .x = op.x,
                                 .x_flip = flip_of(node.input_dtype(0)),
                                 .result = op.result,
                                 .result_flip = flip_of(op.dtype),
                                 .tie_level = op.tie_level};
  if (const auto* pool = op.original.as<op::Pool>()) {
    kernel.window = pool->geometry(shape);
    kernel.counts_padding = pool->kind == op::Pool::padded_average;
  } else {
    const unsigned mask = axis_mask(op.original.as<op::Reduce>()->axes, shape.rank());
    const int end = std::bit_width(mask);
    kernel.window[2].input = kernel.window[2].taps = shape.count(std::countr_zero(mask), end);
    kernel.channels = shape.count(end, shape.rank());
  }
  const int64_t pixels = node.output_shape().count() / kernel.channels;
  const int64_t cost = round_up(kernel.channels, 64) * (kernel.window.taps() + 8) / 4;
  node.emit([=, x = node.input(0), y = node.output()](const Frame& frame) {
    frame.workers.for_ranges(pixels, cost, [&](int64_t begin, int64_t end, int) {
      kernel(frame.at<uint8_t>(x), frame.at<uint8_t>(y), begin, end);
    });
  });
}

void lower(const FitLevels& /*op*/, Lowering& node) {
  const int64_t rows = node.output_shape(1).count(), length = node.output_shape().count() / rows;
  const Buffer x = node.input(0), y = node.output(0), zeros = node.output(1),
               scales = node.output(2);
  const int threads = node.workers().count();
  const Buffer scratch = node.scratch(threads * sizeof(kernels::Extremes));
  // Threads take whole rows where there are enough of them, and else share each.
  node.emit([=](const Frame& frame) {
    const Workers across = rows >= threads ? frame.workers : Workers();
    const Workers along = rows >= threads ? Workers() : frame.workers;
    across.for_ranges(rows, 2 * length, [&](int64_t row, int64_t end_row, int outer_part) {
      for (; row < end_row; ++row) {
        const float* from = frame.at<float>(x) + row * length;
        const std::span found(frame.at<kernels::Extremes>(scratch) + outer_part, along.count());
        std::fill(found.begin(), found.end(), kernels::Extremes());
        along.for_ranges(length, 1, [&](int64_t begin, int64_t end, int part) {
          found[part] = kernels::extremes_of(from + begin, end - begin);
        });
        kernels::Extremes all;
        for (const kernels::Extremes& some : found) {
          all = {std::min(all.least, some.least), std::max(all.greatest, some.greatest)};
        }
        const kernels::Levels levels = all.levels();
        frame.at<uint8_t>(zeros)[row] = levels.zero;
        frame.at<float>(scales)[row] = levels.scale;
        along.for_ranges(length, 1, [&](int64_t begin, int64_t end, int) {
          kernels::to_levels(from + begin, levels, frame.at<uint8_t>(y) + row * length + begin,
                             end - begin);
        });
      }
    });
  });
}

}  // namespace

LoweringTable integer_lowerings() {
  static constexpr LoweringRow table[] = {row<IntegerProduct, lower>, row<IntegerPair, lower>,
                                          row<IntegerTable, lower>, row<IntegerAverage, lower>,
                                          row<FitLevels, lower>};
  return table;
}

}  // namespace forerun::cpu
