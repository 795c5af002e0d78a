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
    return conv->groups == inputs && inputs == outputs && !value.operand(3) &&
           kernels::slides_along_lines(window, inputs);
  }
  const auto* packed = value.operand(1).op<PackedWeights>();
  return packed != nullptr && (first ? winograd_method(*packed, window) == kernels::WinogradMethod()
                                     : is_pointwise(window));
}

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
  std::vector<LinePipeline::Stage> stages;
  std::vector<std::array<Buffer, 3>> buffers;
  double flops = 0;
  for (size_t link = 0; link < chain.links.size(); ++link) {
    const op::Conv& conv = chain.links[link];
    const size_t at = 1 + 3 * link;
    const Shape &input = link == 0 ? node.input_shape(0) : chain.results[link - 1],
                &kernel = node.input_shape(at);
    LinePipeline::Stage stage{conv.geometry(input, kernel), input.back(), kernel.back(),
                              conv.activation, conv.groups > 1};
    Buffer weights;
    if (stage.depthwise) {
      weights = node.input(at);
    } else {
      const PackedOperand packed = packed_operand(conv, at, node);
      const auto plan = kernels::ImplicitGemm::forward(stage.window, batch,
                                                       {stage.inputs, stage.inputs, stage.outputs},
                                                       packed.layout.needs_whole_runs());
      x = padded_input(plan, x, node);
      stage.indexing = plan.phases[0];
      stage.layout = packed.layout;
      stage.skips_zeros = packed.skips_zeros;
      weights = packed.buffer;
    }
    buffers.push_back({weights, node.input(at + 1), node.input(at + 2)});
    flops += 2.0 * static_cast<double>(batch * stage.window.output_pixels() * kernel.count());
    stages.push_back(std::move(stage));
  }

  const LinePipeline pipeline(std::move(stages), batch);
  const std::vector<Buffer> scratch = node.thread_scratch(pipeline.scratch_count() * sizeof(float));
  const auto run = [=, y = node.output()](const Frame& frame) {
    std::array<LinePipeline::Operands, LinePipeline::most_stages> operands;
    for (size_t link = 0; link < buffers.size(); ++link) {
      const auto [weights, bias, residual] = buffers[link];
      operands[link] = {frame.at<float>(weights), frame.at<float>(bias), frame.at<float>(residual)};
    }
    pipeline(
        frame.at<float>(x), std::span(operands).first(buffers.size()), frame.at<float>(y),
        [&](int part) { return frame.at<float>(scratch[part]); }, frame.workers);
  };
  const size_t links = chain.links.size();
  node.emit(run, flops, links == 1 ? "Conv (depthwise)" : fmt::format("Conv (chain of {})", links));
}

}  // namespace forerun::cpu
