// Lowers the integer ops.
#include "backends/cpu/lowerings.h"

#include <bit>
#include <variant>

#include "backends/cpu/integer/ops.h"
#include "backends/cpu/ops/broadcast_runs.h"
#include "backends/cpu/weights.h"
#include "graph/ops/reduction.h"
#include "kernels/conv/line_pipeline.h"
#include "kernels/integer/winograd.h"

namespace forerun::cpu {
namespace {

using kernels::flip_of;
using kernels::LinePipeline;

// The images of a product and how it slides over each. The rows of a MatMul are one column.
std::pair<int64_t, WindowGeometry> geometry(const IntegerProduct& op, const Shape& x) {
  if (const auto* conv = op.original.as<op::Conv>()) return {x[0], conv->geometry(x, op.weights)};
  WindowGeometry window;
  window[1].input = window[1].output = x.count(0, x.rank() - 1);
  return {1, window};
}

double flops_of(const IntegerProduct& op, const Shape& result) {
  const int64_t outputs = op.layer ? op.layer->filter->outputs : op.depthwise->channels;
  const int64_t depth = op.weights.count() / outputs;
  return 2.0 * static_cast<double>(result.count()) * static_cast<double>(depth);
}

kernels::IntegerConvolution::Sizes sizes_of(const IntegerProduct& op, const Type& x,
                                            const Lowering& node) {
  const auto [images, window] = geometry(op, *x.shape);
  const bool adds = op.layer && (op.layer->sum || op.layer->adds_floats),
             fitted = node.has_input(IntegerProduct::x_zeros);
  return {images,
          window,
          x.dtype,
          op.dtype,
          adds ? node.input_dtype(IntegerProduct::residual) : DType::uint8,
          fitted ? node.input_shape(IntegerProduct::x_zeros).count() : 0};
}

using ProductKernel = std::variant<kernels::IntegerConvolution, kernels::IntegerDepthwise>;

ProductKernel plan(const IntegerProduct& op, const Type& x, const Lowering& node, Workers workers) {
  const kernels::IntegerConvolution::Sizes sizes = sizes_of(op, x, node);
  if (op.layer) return kernels::IntegerConvolution(op.layer, sizes, workers);
  return kernels::IntegerDepthwise(op.depthwise, sizes.images, sizes.window, sizes.x, sizes.y,
                                   workers);
}

// The buffers of a product or a chain.
struct ProductBuffers {
  explicit ProductBuffers(Lowering& node)
      : x(node.input(IntegerProduct::x)),
        residual(node.input(IntegerProduct::residual)),
        zeros(node.input(IntegerProduct::x_zeros)),
        scales(node.input(IntegerProduct::x_scales)),
        y(node.output()) {}

  kernels::IntegerOperands in(const Frame& frame, Buffer scratch) const {
    return {frame.at<uint8_t>(x),
            frame.at<uint8_t>(residual),
            frame.at<uint8_t>(zeros),
            frame.at<float>(scales),
            frame.at(y),
            frame.at<std::byte>(scratch)};
  }

  Buffer x, residual, zeros, scales, y;
};

void lower(const IntegerProduct& op, Lowering& node) {
  // With rows of whole cache lines only: a masked store would stall the load of the next row.
  if (node.has_input(IntegerProduct::residual) &&
      node.output_shape().back() * size_of(op.dtype) % 64 == 0) {
    node.overwrite(IntegerProduct::residual);
  }
  const auto emit = [&](auto kernel) {
    const Buffer scratch = node.scratch(kernel.scratch_bytes());
    node.emit([scratch, buffers = ProductBuffers(node), kernel = std::move(kernel)](
                  const Frame& frame) { kernel(buffers.in(frame, scratch)); },
              flops_of(op, node.output_shape()),
              op.depthwise                 ? "IntegerDepthwise"
              : op.original.is<op::Conv>() ? "IntegerConv"
                                           : "IntegerMatMul");
  };
  const Type x{node.input_dtype(0), node.input_shape(0)};
  if (const auto sizes = sizes_of(op, x, node);
      op.layer && kernels::IntegerWinograd::suits(*op.layer, sizes)) {
    return emit(kernels::IntegerWinograd(op.layer, sizes, node.workers(), [&](size_t bytes) {
      return node.weight_memory().take(bytes);
    }));
  }
  std::visit(emit, plan(op, x, node, node.workers()));
}

// The kernels take the lines that are held for a part of a whole tensor.
struct IntegerLink {
  void operator()(kernels::IntegerOperands memory, const LinePipeline::Job& job) const {
    const auto origin = [&](const kernels::PictureLines& lines, int64_t height) {
      return kernels::moved_back(lines.data,
                                 (job.picture * height + lines.first) * lines.line_bytes);
    };
    memory.x = reinterpret_cast<const uint8_t*>(origin(job.x, window[1].input));
    memory.y = origin(job.y, window[1].output);
    const int64_t top = job.picture * window[1].output, width = window[2].output;
    std::visit(
        [&](const auto& each) {
          each.run_pixels(memory, {(top + job.first) * width, (top + job.end) * width});
        },
        kernel);
  }

  ProductKernel kernel;  // Planned for one thread.
  WindowGeometry window;
};

void lower(const IntegerChain& op, Lowering& node) {
  std::vector<IntegerLink> links;
  std::vector<LinePipeline::Stage> stages;
  Type x{node.input_dtype(0), node.input_shape(0)};
  double flops = 0;
  size_t kernel_bytes = 0;
  int64_t held_for_a_line = 0;
  for (size_t index = 0; index < op.links.size(); x = op.results[index++]) {
    const IntegerProduct& product = op.links[index];
    const Shape& result = *op.results[index].shape;
    const IntegerLink& link = links.emplace_back(
        IntegerLink{plan(product, x, node, Workers()), geometry(product, *x.shape).second});
    const WindowAxis& down = link.window[1];
    kernel_bytes =
        std::max(kernel_bytes,
                 std::visit([](const auto& each) { return each.scratch_bytes(); }, link.kernel));
    if (index > 0) held_for_a_line = (held_for_a_line + stages.back().line_bytes) * down.stride;
    stages.push_back({down, result.count(2, 4), down.output, LinePipeline::Reading::end_to_end});
    flops += flops_of(product, result);
  }
  constexpr int64_t held_bytes = 128 << 10, least_lines = 7;
  stages.back().chunk = std::max(held_bytes / held_for_a_line, least_lines);
  // As a depthwise kernel walks down, the hardware fetches further lines. They must not be memory
  // that another thread is writing.
  const int64_t fetched_ahead = 32 * stages[0].line_bytes;
  const LinePipeline pipeline(std::move(stages), node.input_shape(0).count(2, 4));
  const std::vector<Buffer> scratch =
      node.thread_scratch(kernel_bytes + pipeline.scratch_bytes() + fetched_ahead);
  const int64_t lines = node.output_shape().count(0, 2),
                line_cost = static_cast<int64_t>(flops) / 48 / lines + 1;
  const auto run = [=, buffers = ProductBuffers(node),
                    links = std::move(links)](const Frame& frame) {
    frame.workers.for_shares(lines, line_cost, [&](int64_t begin, int64_t end, int part) {
      const kernels::IntegerOperands memory = buffers.in(frame, scratch[part]);
      pipeline(memory.x, memory.y, memory.scratch + kernel_bytes, begin, end,
               [&](const LinePipeline::Job& job) { links[job.stage](memory, job); });
    });
  };
  node.emit(run, flops);
}

void lower(const IntegerPair& op, Lowering& node) {
  const BroadcastRuns runs(node.output_shape(), node.input_shape(0), node.input_shape(1));
  const kernels::IntegerPair kernel{
      op.multiplies,
      {op.a, flip_of(node.input_dtype(0)), runs.varies(0)},
      {op.b, flip_of(node.input_dtype(1)), runs.varies(1)},
      op.result,
      flip_of(op.dtype),
      op.in_fixed_point ? kernels::FixedSum::of(op.a, op.b, op.result.scale) : std::nullopt};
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
        along.for_shares(length, 1, [&](int64_t begin, int64_t end, int part) {
          found[part] = kernels::extremes_of(from + begin, end - begin);
        });
        kernels::Extremes all;
        for (const kernels::Extremes& some : found) {
          all = {std::min(all.least, some.least), std::max(all.greatest, some.greatest)};
        }
        const kernels::DynamicQuantParams levels = all.levels();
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

// Its reader takes the weights from the op itself.
void lower(const ByteWeights& /*op*/, Lowering& /*node*/) {}

}  // namespace

LoweringTable integer_lowerings() {
  static constexpr LoweringRow table[] = {row<IntegerProduct, lower>, row<IntegerChain, lower>,
                                          row<IntegerPair, lower>,    row<IntegerTable, lower>,
                                          row<IntegerAverage, lower>, row<FitLevels, lower>,
                                          row<ByteWeights, lower>};
  return table;
}

}  // namespace forerun::cpu
