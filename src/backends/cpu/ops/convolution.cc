// Lowers Conv and ConvTranspose, and chooses among their kernels.

#include "backends/cpu/ops/convolution.h"

#include "backends/cpu/lowerings.h"
#include "backends/cpu/ops/plain_loop.h"
#include "backends/cpu/passes/conv_chain.h"
#include "backends/cpu/passes/merge_pixels.h"
#include "backends/cpu/weights.h"
#include "graph/ops/spatial.h"
#include "kernels/conv/depthwise.h"
#include "kernels/conv/small_groups.h"
#include "kernels/conv/wide_depthwise.h"
#include "kernels/conv/winograd.h"
#include "kernels/elementwise/activation.h"
#include "kernels/movement/copy.h"

namespace forerun::cpu {
namespace {

using kernels::ImplicitGemm;
using kernels::WinogradMethod;

// A convolution of either kind, as the kernels need to know it.
class Convolution {
 public:
  template <class T>
  Convolution(const T& op, const WindowGeometry& window, Lowering& node)
      : node_(node),
        op_(op),
        window_(window),
        activation_(op.activation),
        groups_(op.groups),
        batch_(node.input_shape(0)[0]),
        channels_{node.input_shape(0).back(), node.input_shape(0).back() / op.groups,
                  node.output_shape().back()},
        x_(node.input(0)),
        bias_(node.input(2)),
        residual_(is_transposed() ? Buffer() : node.input(3)) {}

  void lower(bool takes_any_pitch = true) {
    if (node_.input_dtype(0) != DType::float32) return lower_plain();
    if (groups_ > 1 && channels_.group_inputs == 1) return lower_depthwise();
    if (residual_) node_.overwrite(3);
    if (has_small_groups(groups_, node_.input_shape(1))) return lower_small_groups();
    // A residual is laid out as the result.
    if (takes_any_pitch && !residual_) channels_.pitch = node_.output_pitch();
    const auto* packed = node_.producer<PackedWeights>(1);
    if (packed != nullptr && !is_transposed()) {
      const WinogradMethod method = winograd_method(*packed, window_);
      if (method.kind != WinogradMethod::direct) return lower_winograd(method, *packed->forms);
    }
    lower_gemm();
  }

 private:
  bool is_transposed() const { return op_.is<op::ConvTranspose>(); }

  double flops() const {
    const int64_t pixels = is_transposed() ? window_.input_pixels() : window_.output_pixels();
    return 2.0 * static_cast<double>(batch_ * pixels) *
           static_cast<double>(node_.input_shape(1).count());
  }

  // Also adds the step that pads x, if there must be one.
  std::shared_ptr<const ImplicitGemm> plan_phases(
      ImplicitGemm::Taps taps = ImplicitGemm::Taps::reaching) {
    auto plan = std::make_shared<const ImplicitGemm>(
        is_transposed() ? ImplicitGemm::transposed(window_, batch_, channels_)
                        : ImplicitGemm::forward(window_, batch_, channels_, taps));
    x_ = padded_input(*plan, x_, node_);
    return plan;
  }

  void lower_gemm() {
    const PackedOperand packed = packed_operand(op_, 1, node_);
    const auto plan = plan_phases(taps_for(packed.layout));
    const auto run = [=, x = x_, bias = bias_, residual = residual_, y = node_.output(),
                      groups = groups_, inputs = channels_.group_inputs,
                      activation = activation_](const Frame& frame) {
      const kernels::GemmOperands operands{frame.at<float>(x),    frame.at<float>(packed.buffer),
                                           frame.at<float>(bias), frame.at<float>(residual),
                                           frame.at<float>(y),    activation,
                                           packed.shortcuts};
      for (const kernels::GemmIndexing& indexing : plan->phases)
        grouped_gemm(indexing, packed.layout, operands, groups, inputs, frame.workers);
    };
    node_.emit(run, flops());
  }

  void lower_winograd(WinogradMethod method, PackedWeights::Forms& forms) {
    const kernels::Winograd winograd(method, window_, batch_, channels_, node_.workers());
    std::shared_ptr<std::byte>& form = forms.winograd[method];
    if (!form) {
      form = node_.weight_memory().take(winograd.weight_bytes());
      winograd.transform_weights(reinterpret_cast<const float*>(forms.panels.get()),
                                 window_.taps() * channels_.group_inputs,
                                 reinterpret_cast<float*>(form.get()), node_.workers());
    }
    const Buffer weights = node_.keep(form), y = node_.output();
    const std::vector<Buffer> scratch =
        node_.thread_scratch(winograd.scratch_count() * sizeof(float));
    const Buffer shared = node_.scratch(winograd.shared_count() * sizeof(float));
    const auto run = [=, x = x_, bias = bias_, residual = residual_,
                      activation = activation_](const Frame& frame) {
      winograd(
          {frame.at<float>(x), frame.at<float>(weights), frame.at<float>(bias),
           frame.at<float>(residual), frame.at<float>(y), activation},
          [&](int part) { return frame.at<float>(scratch[part]); }, frame.at<float>(shared),
          frame.workers);
    };
    node_.emit(run, flops(), "Conv (Winograd)");
  }

  // With several outputs for each input, the inputs are repeated to match.
  void repeat_channels() {
    const int64_t count = node_.input_shape(0).count(),
                  times = channels_.outputs / channels_.inputs;
    const kernels::StridedCopy copy(sizeof(float), {count, times}, {1, 0}, {times, 1});
    const Buffer from = x_, to = x_ = node_.scratch(checked_multiply(count, times) * sizeof(float));
    node_.emit([=](const Frame& frame) { copy(frame.at(from), frame.at(to), frame.workers); }, 0,
               "Repeat");
    channels_.inputs = channels_.outputs;
  }

  void lower_depthwise() {
    const int64_t channels = channels_.outputs;
    const bool repeats = channels != channels_.inputs;
    if (repeats) repeat_channels();
    if (!is_transposed() && kernels::WideDepthwise::suits(window_, channels))
      return lower_wide_depthwise();
    if (!repeats && !is_transposed() && kernels::slides_along_lines(window_, channels))
      return lower_chain({{*op_.as<op::Conv>()}, {node_.output_shape()}}, node_);
    const auto plan = plan_phases();
    const auto run = [=, x = x_, weights = node_.input(1), bias = bias_, residual = residual_,
                      y = node_.output(), activation = activation_](const Frame& frame) {
      for (const kernels::GemmIndexing& indexing : plan->phases) {
        kernels::depthwise(indexing,
                           {frame.at<float>(x), frame.at<float>(weights), frame.at<float>(bias),
                            frame.at<float>(residual), frame.at<float>(y), channels, activation},
                           frame.workers);
      }
    };
    node_.emit(run, flops(), "Conv (depthwise)");
  }

  void lower_wide_depthwise() {
    const kernels::WideDepthwise kernel(window_, batch_, channels_.outputs);
    const std::vector<Buffer> scratch =
        node_.thread_scratch(kernel.scratch_count() * sizeof(float));
    const auto run = [=, x = x_, weights = node_.input(1), bias = bias_, residual = residual_,
                      y = node_.output(), channels = channels_.outputs,
                      activation = activation_](const Frame& frame) {
      kernel(
          {frame.at<float>(x), frame.at<float>(weights), frame.at<float>(bias),
           frame.at<float>(residual), frame.at<float>(y), channels, activation},
          [&](int part) { return frame.at<float>(scratch[part]); }, frame.workers);
    };
    node_.emit(run, flops(), "Conv (depthwise)");
  }

  void lower_small_groups() {
    const auto plan = plan_phases();
    const auto run = [=, x = x_, weights = node_.input(1), bias = bias_, residual = residual_,
                      y = node_.output(), channels = channels_,
                      activation = activation_](const Frame& frame) {
      for (const kernels::GemmIndexing& indexing : plan->phases) {
        convolve_small_groups(indexing, channels,
                              {frame.at<float>(x), frame.at<float>(weights), frame.at<float>(bias),
                               frame.at<float>(residual), frame.at<float>(y), activation},
                              frame.workers);
      }
    };
    node_.emit(run, flops(), "Conv (small groups)");
  }

  void lower_plain() {
    const DType dtype = node_.input_dtype(0);
    const auto plan = plan_phases();
    const auto run = [=, x = x_, weights = node_.input(1), bias = bias_, y = node_.output(),
                      groups = groups_, channels = channels_](const Frame& frame) {
      const int64_t columns = channels.outputs / groups;
      for (int64_t group = 0; group < groups; ++group) {
        const auto at = [&](Buffer buffer, int64_t count) {
          return buffer ? frame.at<std::byte>(buffer) + group * count * size_of(dtype) : nullptr;
        };
        for (const kernels::GemmIndexing& indexing : plan->phases) {
          plain_gemm(indexing, columns,
                     {dtype, at(x, channels.group_inputs), at(weights, columns), channels.outputs,
                      1, at(bias, columns), at(y, columns)},
                     frame.workers);
        }
      }
    };
    node_.emit(run, flops(), plain_gemm_label("Conv", dtype));
  }

  Lowering& node_;
  const Op op_;
  const WindowGeometry window_;
  const Function activation_;
  const int64_t groups_, batch_;
  ImplicitGemm::Channels channels_;
  Buffer x_;
  const Buffer bias_, residual_;
};

void lower(const op::Conv& op, Lowering& node) {
  Convolution(op, op.geometry(node.input_shape(0), node.input_shape(1)), node).lower();
}

void lower(const op::ConvTranspose& op, Lowering& node) {
  const WindowGeometry window =
      op.geometry(node.input_shape(0), node.input_shape(1), node.output_shape());
  // Each phase writes scattered pixels, so all but a clamp is quicker on the whole result.
  op::ConvTranspose linear = op;
  const Function later =
      op.activation.kind == Function::clamp ? Function() : std::exchange(linear.activation, {});
  Convolution(linear, window, node).lower(later.kind == Function::identity);
  if (later.kind == Function::identity) return;
  const auto run = [=, y = node.output(), count = node.output_shape().count()](const Frame& frame) {
    frame.workers.for_ranges(count, 2, [&](int64_t begin, int64_t end, int /*part*/) {
      kernels::activate(later, frame.at<float>(y) + begin, 1, end - begin, 0);
    });
  };
  node.emit(run, 0, to_string(later.kind));
}

}  // namespace

WinogradMethod winograd_method(const PackedWeights& weights, const WindowGeometry& window) {
  if (!weights.forms->panels) return weights.forms->winograd.begin()->first;
  const Matrices& matrices = weights.matrices;
  if (matrices.half || matrices.narrow || weights.forms->is_exact || weights.forms->scales)
    return {};
  return best_method(window, *weights.type.shape, matrices.inner, false);
}

ImplicitGemm::Taps taps_for(const kernels::PanelLayout& layout) {
  return layout.needs_whole_runs() ? ImplicitGemm::Taps::all : ImplicitGemm::Taps::by_region;
}

Buffer padded_input(const ImplicitGemm& plan, Buffer x, Lowering& node, uint8_t fill) {
  if (!plan.is_padded()) return x;
  const size_t size = size_of(node.input_dtype(0));
  const Buffer padded = node.scratch(plan.padded_count() * size);
  node.emit(
      [=](const Frame& frame) {
        plan.pad(frame.at(x), frame.at(padded), size, fill, frame.workers);
      },
      0, "Pad");
  return padded;
}

LoweringTable convolution_lowerings() {
  static constexpr LoweringRow rows[] = {row<op::Conv, lower>, row<op::ConvTranspose, lower>,
                                         row<ConvChain, lower_chain>, row<RedoNans, lower_redo>};
  return rows;
}

}  // namespace forerun::cpu
