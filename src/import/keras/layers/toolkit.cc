// The wrappers of TensorFlow's model optimisation toolkit, for pruning and for quantisation-aware
// training. Their own weights go by name.
#include <algorithm>

#include "import/keras/call.h"
#include "import/keras/weights.h"
#include "import/tensorflow/operators.h"

namespace forerun::import::keras {
namespace {

// The wrapper's weights whose names end so, in the file's order.
Values own_weights(const Call& call, std::string_view ending) {
  if (call.layer.weights_error) throw Error(*call.layer.weights_error);
  if (std::ranges::none_of(call.layer.weights, is_auxiliary)) {
    unsupported("the file does not name its weights; save the model as .h5, or {}", export_advice);
  }
  Values found;
  for (const StoredWeight& weight : call.layer.weights) {
    if (role_of(weight).ends_with(ending)) found.push_back(call.builder().constant(weight.array));
  }
  return found;
}

// Each mask is that of the next weight with its shape.
Results pruned(Call& call) {
  Call inner = call.inner(0);
  Values& weights = inner.weights();
  auto weight = weights.begin();
  for (const Value mask : own_weights(call, "mask")) {
    weight =
        std::find_if(weight, weights.end(), [&](Value x) { return x.shape() == mask.shape(); });
    if (weight == weights.end()) invalid("a mask of shape {} fits no weight", mask.shape());
    *weight = *weight * cast(mask, weight->dtype());
    ++weight;
  }
  return inner.lower();
}

// Rounds x to the range that the weights `place`_min and `place`_max hold, if there are such.
Value fake_quantize(const Call& call, Value x, const std::string& place, int64_t bits,
                    bool is_narrow = false) {
  const Values low = own_weights(call, place + "_min"), high = own_weights(call, place + "_max");
  if (low.empty()) return x;
  if (low.size() != 1 || high.size() != 1) unsupported("it has several ranges for {}", place);
  return tensorflow::lower_operator(
      low[0].rank() == 0 ? "FakeQuantWithMinMaxVars" : "FakeQuantWithMinMaxVarsPerChannel",
      {{"num_bits", bits}, {"narrow_range", int64_t{is_narrow}}}, {x, low[0], high[0]})[0];
}

Results quantized_input(Call& call) {
  call.refuse_training();
  const Config& quantizer = call.config["quantizer"];
  if (!quantizer) return call.input().value;
  const std::string& kind = quantizer.at("class_name").text();
  if (kind != "AllValuesQuantizer" && kind != "MovingAverageQuantizer" &&
      kind != "LastValueQuantizer") {
    quantizer["class_name"].refuse();
  }
  const Config& options = quantizer["config"];
  return fake_quantize(call, call.x(), "", options.at("num_bits").count(),
                       options["narrow_range"].flag());
}

// The wrapped layer's activation has been moved to the wrapper.
Results quantized_layer(Call& call) {
  call.refuse_training();
  const Config& scheme = call.config.at("quantize_config");
  const std::string& kind = scheme.at("class_name").text();
  const bool is_known = kind.starts_with("Default8Bit") || kind.starts_with("DefaultNBit") ||
                        kind == "NoOpQuantizeConfig";
  if (!is_known || kind.ends_with("RNN")) scheme["class_name"].refuse();
  const int64_t bits = scheme["config"]["num_bits_activation"].integer(8);

  Call inner = call.inner(0);
  if (!inner.weights().empty()) {
    Value& kernel = inner.weights()[0];
    kernel =
        fake_quantize(call, kernel, "kernel", scheme["config"]["num_bits_weight"].integer(8), true);
  }
  Results results = inner.lower();
  Value& y = results[0].value;
  y = call.activate(fake_quantize(call, y, "pre_activation", bits));
  y = fake_quantize(call, fake_quantize(call, y, "post_activation", bits), "output", bits);
  return values_of(results);
}

Results annotated(Call& call) { return values_of(call.inner(0).lower()); }

// Each has a count of its steps, at least.
WeightCount counter(const Config& /*config*/) { return {0, 1}; }

}  // namespace

LayerKinds toolkit_layers() {
  static constexpr LayerKind kinds[] = {
      {"PruneLowMagnitude", pruned, 0, counter, "pruning_schedule",
       "block_* pruning_schedule sparsity_m_by_n"},
      {"QuantizeAnnotate", annotated, 0, weights_of<0>, "layer", "quantize_config"},
      {"QuantizeLayer", quantized_input, 0, counter, "quantizer"},
      {"QuantizeWrapper", quantized_layer, 0, counter, "quantize_config"},
      {"QuantizeWrapperV2", quantized_layer, 0, counter, "quantize_config"},
  };
  return kinds;
}

}  // namespace forerun::import::keras
