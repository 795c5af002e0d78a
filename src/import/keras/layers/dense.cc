// Dense layers and embeddings, with float weights or as `model.quantize("int8")` leaves them.
#include "import/common/ops/einsum.h"
#include "import/keras/call.h"

namespace forerun::import::keras {
namespace {

// Int8 weights are followed by what they were multiplied with.
int scale_count(const Config& config) { return config["quantization"] ? 1 : 0; }

bool is_quantized(const Call& call) {
  const Config& mode = call.config["quantization"];
  if (mode && !mode.equals("int8")) {
    unsupported("weights that are quantised to {} are not supported; {}", mode, export_advice);
  }
  return bool(mode);
}

// Rounds the input of a quantised layer to levels that just cover each of its vectors along `axes`.
Value round_to_levels(const Call& call, Value x, const Ints& axes) {
  const Config& options = call.config["quantization_config"]["config"];
  const Config& quantizer = options["activation_quantizer"];
  if (options && !quantizer) return x;
  if (quantizer && !quantizer["class_name"].equals("AbsMaxQuantizer")) {
    quantizer["class_name"].refuse();
  }
  const Config& range = quantizer["config"]["value_range"];
  const double low = range.item(0).number(-127), high = range.item(1).number(127);
  const Value largest = reduce(Reduction::max, map(Function::abs, x), axes, true);
  const Value scale = high / (largest + quantizer["config"]["epsilon"].number(1e-7));
  return minimum(maximum(map(Function::round, x * scale), low), high) / scale;
}

Results dense(Call& call) {
  const bool quantized = is_quantized(call);
  const int64_t units = call.config.at("units").count();
  Value x = call.x(), kernel = call.weight("kernel", Shape{x.extent(-1), units});
  const Value bias = call.bias({units});
  if (quantized) {
    x = round_to_levels(call, x, {-1});
    kernel = kernel / call.weight("kernel_scale", Shape{units});
  }
  return {call.activate(matmul(x, kernel, bias)), call.mask()};
}

WeightCount dense_weights(const Config& config) {
  return {with_bias<1>(config).trained, scale_count(config)};
}

// The axes of the first operand that the result lacks, counted from the side without an ellipsis.
Ints summed_axes(std::string_view equation) {
  const std::string_view input = equation.substr(0, equation.find(','));
  const std::string_view output = equation.substr(equation.find('>') + 1);
  Ints axes;
  for (int64_t at = 0; at < std::ssize(input); ++at) {
    if (input[at] == '.' || output.find(input[at]) != std::string_view::npos) continue;
    axes.push_back(input.starts_with('.') ? at - std::ssize(input) : at);
  }
  return axes;
}

Results einsum_dense(Call& call) {
  const bool quantized = is_quantized(call);
  const std::string& equation = call.config.at("equation").text();
  const Value x = quantized ? round_to_levels(call, call.x(), summed_axes(equation)) : call.x();
  Value y = einsum(equation, {x, call.weight("kernel")});
  const Value bias = call.config["bias_axes"] ? call.weight("bias") : Value();
  if (quantized) y = y / call.weight("kernel_scale");
  return call.activate(bias ? y + bias : y);
}

WeightCount einsum_weights(const Config& config) {
  return {config["bias_axes"] ? 2 : 1, scale_count(config)};
}

Results embedding(Call& call) {
  const bool quantized = is_quantized(call);
  const Value given = call.input().value;
  const int64_t words = call.config.at("input_dim").count();
  Value table = call.weight("embeddings", Shape{words, call.config.at("output_dim").count()});
  if (quantized) table = table / unsqueeze(call.weight("embeddings_scale", Shape{words}), {1});
  const Value indices = given.dtype() == DType::int64 ? given : cast(given, DType::int32);
  return {apply(op::Gather{.allow_negative = false}, {table, indices}),
          call.config["mask_zero"].flag() ? not_equal(given, 0) : Value()};
}

WeightCount embedding_weights(const Config& config) { return {1, scale_count(config)}; }

Results highway(Call& call) {
  const Value x = call.x();
  const int64_t width = x.extent(-1);
  const Value kernel = call.weight("kernel", Shape{width, width});
  const Value carry_kernel = call.weight("carry kernel", Shape{width, width});
  const Value transformed = call.activate(matmul(x, kernel, call.bias({width})));
  return x + sigmoid(matmul(x, carry_kernel, call.bias({width}))) * (transformed - x);
}

WeightCount highway_weights(const Config& config) { return {2 * with_bias<1>(config).trained}; }

Results maxout_dense(Call& call) {
  const int64_t pieces = call.config.at("nb_feature").count();
  const int64_t units = call.config.at("units").count();
  Value y = matmul(call.x(), call.weight("kernel", Shape{pieces, call.x().extent(-1), units}));
  if (const Value bias = call.bias({pieces, units})) y = y + unsqueeze(bias, {1});
  return reduce(Reduction::max, y, {0});
}

}  // namespace

LayerKinds dense_layers() {
  static constexpr LayerKind kinds[] = {
      {"Dense", dense, 0, dense_weights, "", "lora_* quantization_config"},
      {"EinsumDense", einsum_dense, 0, einsum_weights, "equation",
       "lora_* output_shape quantization_config"},
      {"Embedding", embedding, 0, embedding_weights, "", "dropout lora_* quantization_config"},
      {"Highway", highway, 2, highway_weights, "init", "transform_bias"},
      {"MaxoutDense", maxout_dense, 2, with_bias<1>, "nb_feature"},
  };
  return kinds;
}

}  // namespace forerun::import::keras
