#include "backends/cpu/passes/conv_chain.h"

#include <algorithm>

#include "backends/cpu/backend.h"
#include "backends/cpu/ops/convolution.h"
#include "backends/cpu/weights.h"
#include "graph/rewrite.h"
#include "kernels/conv/depthwise.h"
#include "kernels/conv/line_pipeline.h"

namespace forerun::cpu {
namespace {

using kernels::LinePipeline;

// A tensor is kept in a ring if each thread's share of it has this many floats: it and its
// neighbours would then crowd the L2 cache. The chain's weights must stay below as many, to leave
// room for the rings.
int64_t crowding_floats() { return kernels::level2_block() * 3 / 4 / int64_t{sizeof(float)}; }
// Threads repeat the lines around the edges of their shares, so these must be tall enough.
constexpr int64_t least_lines = 7;

bool is_pointwise(const WindowGeometry& window) {
  return std::all_of(window.begin(), window.end(), [](const WindowAxis& axis) {
    return axis.taps == 1 && axis.stride == 1 && axis.input == axis.output;
  });
}

// Whether the Conv that gives `value` can be a link: the first, or a later one.
bool can_link(Value value, bool first) {
  const auto* conv = value.op<op::Conv>();
  if (conv == nullptr || value.dtype() != DType::float32 || value.rank() != 4 ||
      value.shape().count() == 0) {
    return false;
  }
  const int64_t inputs = value.operand(0).extent(-1), outputs = value.extent(-1);
  const WindowGeometry window = conv->geometry(value.operand(0).shape(), value.operand(1).shape());
  if (conv->groups > 1) {
    return conv->groups == inputs && inputs == outputs &&
           kernels::slides_along_lines(window, inputs);
  }
  const auto* packed = value.operand(1).op<PackedWeights>();
  if (packed == nullptr || packed->forms->shortcuts.depend_on_data()) return false;
  return is_pointwise(window) ||
         (first && winograd_method(*packed, window) == kernels::WinogradMethod() &&
          kernels::ImplicitGemm::forward(window, 1, {inputs, inputs, outputs},
                                         taps_for(packed->matrices.layout()))
                  .phases.size() == 1);
}

// One link as the kernels take it: a depthwise convolution that `slides_along_lines`, or else a
// GEMM. A GEMM after the first link has a window of one pixel.
struct FloatLink {
  void operator()(const Frame& frame, Buffer x, const LinePipeline::Job& job) const {
    if (is_depthwise) {
      const int64_t before = job.picture * window.output_pixels() * outputs;
      return depthwise_lines(window,
                             {.weights = frame.at<float>(weights.buffer),
                              .bias = frame.at<float>(bias),
                              .residual = residual ? frame.at<float>(residual) + before : nullptr,
                              .channels = outputs,
                              .activation = activation},
                             job.x, job.y, job.first, job.end);
    }
    // The indexing counts rows over the whole batch, so the pointers are to where row 0 would be.
    const int64_t width = window[2].output,
                  row = (job.picture * window[1].output + job.first) * width;
    gemm_rows(indexing, weights.layout,
              {job.stage > 0 ? job.x.at<float>(job.first) - row * inputs : frame.at<float>(x),
               frame.at<float>(weights.buffer), frame.at<float>(bias), frame.at<float>(residual),
               job.y.at<float>(job.first) - row * outputs, activation, weights.shortcuts},
              row, row + (job.end - job.first) * width);
  }

  LinePipeline::Stage stage() const {
    // A GEMM on fewer pixels than this would spend much of its time on starting.
    constexpr int64_t chunk_pixels = 96;
    return {window[1], window[2].output * outputs * int64_t{sizeof(float)},
            round_up(divide_up(chunk_pixels, window[2].output), 2),
            is_depthwise ? LinePipeline::Reading::anywhere : LinePipeline::Reading::in_runs};
  }

  int64_t cost() const {
    const int64_t pixels = window.output_pixels();
    return is_depthwise ? pixels * kernels::depthwise_cost(window.taps(), outputs)
                        : kernels::gemm_cost(pixels, indexing.total_depth(), outputs);
  }

  WindowGeometry window;
  int64_t inputs, outputs;
  Function activation;
  bool is_depthwise;
  Buffer bias, residual;
  PackedOperand weights;
  kernels::GemmIndexing indexing;
};

// Appends the Conv that gives `value`.
void add_link(ConvChain& chain, Values& operands, Value value) {
  chain.links.push_back(*value.op<op::Conv>());
  chain.results.push_back(value.shape());
  for (const size_t index : {1, 2, 3}) operands.push_back(value.operand(index));
}

Values extend_chain(const Site& site, int64_t threads) {
  const Value before = site[0];
  if (site.op<op::Conv>() == nullptr || !site.used_once(before) ||
      before.shape().count() < crowding_floats() * threads) {
    return {};
  }
  const Value result = site.copy()[0];
  if (!can_link(result, false) || result.shape().count(0, 2) < least_lines * threads)
    return {result};

  ConvChain chain;
  Values operands;
  if (const auto* begun = before.op<ConvChain>()) {
    chain = *begun;
    for (size_t i = 0; i < before.producer()->inputs.size(); ++i)
      operands.push_back(before.operand(i));
  } else if (can_link(before, true)) {
    operands.push_back(before.operand(0));
    add_link(chain, operands, before);
  } else {
    return {result};
  }
  add_link(chain, operands, result);
  int64_t weights = 0;
  for (size_t i = 1; i < operands.size(); i += 3) weights += operands[i].shape().count();
  const bool fits = chain.links.size() <= LinePipeline::most_stages && weights <= crowding_floats();
  return {fits ? apply(chain, operands) : result};
}

}  // namespace

Graph chain_convolutions(const Graph& graph, Workers workers) {
  return rewrite(graph, evaluate,
                 [&](const Site& site) { return extend_chain(site, workers.count()); });
}

void lower_chain(const ConvChain& chain, Lowering& node) {
  const int64_t batch = node.input_shape(0)[0];
  Buffer x = node.input(0);
  std::vector<FloatLink> links;
  std::vector<LinePipeline::Stage> stages;
  double flops = 0;
  int64_t cost = 0;
  for (size_t index = 0; index < chain.links.size(); ++index) {
    const op::Conv& conv = chain.links[index];
    const size_t at = 1 + 3 * index;
    const Shape &input = index == 0 ? node.input_shape(0) : chain.results[index - 1],
                &kernel = node.input_shape(at);
    FloatLink link{conv.geometry(input, kernel),
                   input.back(),
                   kernel.back(),
                   conv.activation,
                   conv.groups > 1,
                   node.input(at + 1),
                   node.input(at + 2)};
    link.weights =
        link.is_depthwise ? PackedOperand{node.input(at)} : packed_operand(conv, at, node);
    if (!link.is_depthwise) {
      const auto plan = kernels::ImplicitGemm::forward(link.window, batch,
                                                       {link.inputs, link.inputs, link.outputs},
                                                       taps_for(link.weights.layout));
      x = padded_input(plan, x, node);
      link.indexing = plan.phases[0];
    }
    flops += 2.0 * static_cast<double>(batch * link.window.output_pixels() * kernel.count());
    cost += link.cost();
    stages.push_back(link.stage());
    links.push_back(std::move(link));
  }

  const int64_t height = stages.back().down.output;
  const LinePipeline pipeline(std::move(stages),
                              links[0].window[2].input * links[0].inputs * int64_t{sizeof(float)});
  const std::vector<Buffer> scratch = node.thread_scratch(pipeline.scratch_bytes());
  const auto run = [=, y = node.output()](const Frame& frame) {
    constexpr int64_t least_task_lines = 56;  // Each range repeats the lines around its edges.
    const auto run_lines = [&](int64_t begin, int64_t end, int part) {
      pipeline(frame.at(x), frame.at(y), frame.at<std::byte>(scratch[part]), begin, end,
               [&](const LinePipeline::Job& job) { links[job.stage](frame, x, job); });
    };
    frame.workers.for_ranges(batch * height, divide_up(cost, height), run_lines, least_task_lines);
  };
  node.emit(
      run, flops,
      links.size() == 1 ? "Conv (depthwise)" : fmt::format("Conv (chain of {})", links.size()));
}

}  // namespace forerun::cpu
