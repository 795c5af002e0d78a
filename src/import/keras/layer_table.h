// The one table of the layers and `keras.ops` nodes that Forerun lowers.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/builder.h"
#include "import/keras/config.h"

namespace forerun::import::keras {

// A tensor, and the boolean mask over its leading axes that travels with it, if there is one.
struct Masked {
  Value value;
  Value mask;
};

// What a layer gives.
struct Results : std::vector<Masked> {
  Results() = default;
  Results(Value value, Value mask = {}) {  // NOLINT(google-explicit-constructor)
    push_back({value, mask});
  }
  Results(const Values& values) {  // NOLINT(google-explicit-constructor)
    for (const Value value : values) push_back({value});
  }
};

Values values_of(const std::vector<Masked>& tensors);

// The way round all that only Python can compute.
inline constexpr std::string_view export_advice =
    R"(save the model in Keras with model.export("folder"), and open that folder)";

// A layer's own weights: those that training changes, and after them the statistics.
struct WeightCount {
  int trained = 0;
  int fixed = 0;

  int total() const { return trained + fixed; }
};

template <int Trained>
WeightCount weights_of(const Config& /*config*/) {
  return {Trained};
}
template <int Kernels>
WeightCount with_bias(const Config& config) {
  return {Kernels + (config["use_bias"].flag(true) ? 1 : 0)};
}

class Call;

struct LayerKind {
  std::string_view name;
  Results (*lower)(Call&);
  // The rank of the first input, or 0 if it may have any.
  int rank = 0;
  WeightCount (*weights)(const Config&) = weights_of<0>;
  // A key that the config must have, where users often give this name to a class of their own.
  std::string_view key;
  // Keys of its config that may go unread, in the form of `Attributes::ignore`. A layer with any
  // other that its lowering does not read is refused.
  std::string_view ignored;
};

// Null if there is none of that name.
const LayerKind* find_layer(std::string_view name);
const LayerKind* find_operation(std::string_view name);
std::vector<std::string> layer_names();

// How Keras spells the name of a class elsewhere: "PReLU" as "p_re_lu", "Conv2D" as "conv2d".
std::string snake_case(const std::string& name);

// The table's parts, one for each file that has layers.
using LayerKinds = std::span<const LayerKind>;
LayerKinds activation_layers();
LayerKinds attention_layers();
LayerKinds convolution_layers();
LayerKinds core_layers();
LayerKinds dense_layers();
LayerKinds lambda_layers();
LayerKinds merging_layers();
LayerKinds noise_layers();
LayerKinds normalization_layers();
LayerKinds pooling_layers();
LayerKinds preprocessing_layers();
LayerKinds recurrent_layers();
LayerKinds reshaping_layers();
LayerKinds resizing_layers();
LayerKinds spectrogram_layers();
LayerKinds tensorflow_layers();
LayerKinds toolkit_layers();
LayerKinds encoding_layers();
LayerKinds text_layers();
LayerKinds array_operations();
LayerKinds elementwise_operations();
LayerKinds window_operations();

}  // namespace forerun::import::keras
