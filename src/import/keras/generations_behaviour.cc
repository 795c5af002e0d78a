// Where the versions of Keras compute something else under the same name.
#include <algorithm>
#include <initializer_list>

#include "import/keras/generations.h"
#include "import/keras/layer_table.h"

namespace forerun::import::keras {
namespace {

using Name = std::string_view;

bool is_one_of(Name name, std::initializer_list<Name> names) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

// Multi-backend Keras, and the layers that stand for TensorFlow's operators, convert nothing.
std::optional<DType> float_type_of(const SavedLayer& layer, const Generation& generation) {
  if (layer.kind == nullptr || generation.multi_backend || layer.config.has("node_def") ||
      layer.class_name.ends_with("OpLambda")) {
    return std::nullopt;
  }
  const Config& policy = layer.config["dtype"];
  const Name name = (policy.is(Config::dict) ? policy["config"]["name"] : policy).text("");
  if (name.find("float") == Name::npos) return std::nullopt;
  return name == "float64" ? DType::float64 : DType::float32;
}

}  // namespace

void mark_behaviour(SavedLayer& layer, const Generation& generation) {
  Config& config = layer.config;
  const Name name = layer.kind != nullptr ? layer.kind->name : layer.class_name;
  const auto mark = [&](Name key, bool holds) {
    if (holds) config.set(key, Config::of_flag(true));
  };
  if (layer.is_operation) return mark("keeps_integers", name == "Resize" && generation.since(3, 6));
  layer.float_type = float_type_of(layer, generation);

  const bool recurrent = config.has("return_sequences") || name == "Bidirectional";
  const bool keras_3 = generation.since(3);
  if (name == "BatchNormalization") {
    // On TensorFlow, Keras 1.0.6 takes the deviation that it stores for a variance.
    mark("stores_deviation", !generation.since(1, 0, generation.theano ? 7 : 6));
    mark("epsilon_outside", !generation.since(1, 0, generation.theano ? 8 : 6));
    mark("obeys_training", generation.multi_backend || generation.tensorflow_version == 1 ||
                               config["trainable"].flag(true));
    mark("ignores_masks", !generation.since(2, 12));
  } else if (name == "Softmax") {
    mark("zeroes_masked", generation.since(3, 10));
    mark("adds_mask", !generation.since(3, 13));
  } else if (name == "StackedRNNCells") {
    mark("reverse_state_order", !generation.since(2, 2, 3));
    // TensorFlow 1.11 changed the order, and kept this version.
    mark("unknown_state_order",
         !generation.multi_backend && generation.since(2, 1, 6) && !generation.since(2, 2));
  } else if (name == "Lambda") {
    mark("copies_outputs", generation.multi_backend);
    mark("in_keras_3", keras_3);
    config.set("tensorflow_version", Config(Config::whole, generation.tensorflow_version));
    config.set("default_data_format",
               Config::of_text(generation.channels_first ? "channels_first" : "channels_last"));
  } else if (is_one_of(name, {"MultiHeadAttention", "GroupQueryAttention"})) {
    mark("ignores_masks", !generation.since(2, 10));
    mark("erases_masks", generation.since(3, 8) && name == "MultiHeadAttention");
    mark("zeroes_masked", generation.since(3, 10));
  } else if (is_one_of(name, {"Attention", "AdditiveAttention"})) {
    mark("zeroes_masked", generation.since(3, 16));
  } else if (is_one_of(name, {"Add", "Subtract", "Multiply", "Average", "Maximum", "Minimum",
                              "Concatenate"})) {
    mark("masks_intersect", !generation.since(3, 4));
  } else if (recurrent || name == "TimeDistributed") {
    mark("drops_mask", generation.since(3, 16));
    mark("states_hide_mask", keras_3);
    mark("keeps_inner_mask", !keras_3);
    mark("repeats_masked", generation.multi_backend || !generation.since(2, 2));
    mark("emits_state", !generation.theano && !config["unroll"].flag() &&
                            !generation.since(2, 2, generation.multi_backend ? 5 : 0));
    mark("state_overrides", !keras_3 && !generation.multi_backend);
  }
  // A vector that is shorter than this is divided by it, and not by its own length.
  if (name == "Dot" && keras_3) config.set("least_length", Config::of_number(1e-7));
  if (name == "UnitNormalization" && generation.since(3, 6)) {
    config.set("least_length", Config::of_number(1e-12));
  }
  mark("integer_counts", keras_3 && (name.ends_with("Lookup") || name == "TextVectorization"));
  mark("wide_bins", name == "Discretization" && !generation.since(3, 12));
  mark("legacy_sampling", name == "UpSampling2D" && generation.multi_backend);
  mark("drops_mask", !keras_3 && is_one_of(name, {"Identity", "Rescaling", "Normalization"}));
  mark("flipped", generation.theano && name.starts_with("Conv"));
  if (generation.theano && config["padding"].equals("same")) {
    config.set("padding", Config::of_text("theano_same"));
  }
}

}  // namespace forerun::import::keras
