#include "import/keras/generations.h"

#include <algorithm>
#include <charconv>
#include <initializer_list>
#include <tuple>

namespace forerun::import::keras {
namespace {

using Name = std::string_view;
struct Renaming {
  Name from, to;
};

constexpr Renaming class_names[] = {
    {"Convolution1D", "Conv1D"},
    {"Convolution2D", "Conv2D"},
    {"Convolution3D", "Conv3D"},
    {"AtrousConvolution1D", "Conv1D"},
    {"AtrousConvolution2D", "Conv2D"},
    {"Deconvolution2D", "Conv2DTranspose"},
    {"SeparableConvolution2D", "SeparableConv2D"},
    {"TimeDistributedDense", "Dense"},
    {"CuDNNLSTM", "LSTM"},
    {"CuDNNGRU", "GRU"},
    {"BatchNormalizationV1", "BatchNormalization"},
    {"BatchNormalizationV2", "BatchNormalization"},
    {"SyncBatchNormalization", "BatchNormalization"},
    {"Custom>CustomScaleLayer", "CustomScaleLayer"},
    {"GroupedQueryAttention", "GroupQueryAttention"},
};

constexpr Renaming keys[] = {
    {"nb_filter", "filters"},
    {"filter_length", "kernel_size"},
    {"subsample", "strides"},
    {"subsample_length", "strides"},
    {"stride", "strides"},
    {"atrous_rate", "dilation_rate"},
    {"border_mode", "padding"},
    {"pool_length", "pool_size"},
    {"length", "size"},
    {"bias", "use_bias"},
    {"inner_activation", "recurrent_activation"},
    {"concat_axis", "axis"},
    {"dot_axes", "axes"},
};

// The modes of the Merge layer of Keras 1.
constexpr Renaming merge_modes[] = {
    {"sum", "Add"}, {"mul", "Multiply"},       {"ave", "Average"}, {"max", "Maximum"},
    {"dot", "Dot"}, {"concat", "Concatenate"}, {"cos", "Dot"},
};

bool is_one_of(Name name, std::initializer_list<Name> names) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

// The first entry under `key` at any depth that is not null.
const Config* search(const Config& config, Name key) {
  if (config[key]) return &config[key];
  for (const Config& part : config.items()) {
    if (const Config* found = search(part, key)) return found;
  }
  return nullptr;
}

// For an architecture that does not state its version.
Name guess_version(const Config& root, const Provenance& weights) {
  const bool keras_3 = search(root, "batch_shape") != nullptr;
  if (keras_3 && !weights.version.starts_with("3.")) return "3.15.0";
  if (search(root, "init") != nullptr) return "1.0.0";
  return weights.version.empty() ? Name("2.15.0") : weights.version;
}

// Keras 1 gives the shape of a model's input in pieces.
void join_input_shape(Name name, Config& config) {
  if (config["batch_shape"] || name == "Embedding" || !config["input_dim"]) return;
  std::vector<Config> extents = {{}, config["input_dim"]};
  if (config.has("input_length")) extents.insert(extents.begin() + 1, config["input_length"]);
  config.set("batch_shape", Config::of_list(std::move(extents)));
}

// Spells out what the name of an old class, or the presence of an old key, stands for.
void imply_options(Name class_name, Config& config) {
  const Config yes = Config::of_flag(true);
  if (class_name.starts_with("CuDNN")) {
    config.set("activation", Config::of_text("tanh"));
    config.set("reset_after", yes);
  }
  if (class_name == "RandomCrop") config.set("crop_to_aspect_ratio", yes);
  if (class_name == "Merge" && config["mode"].equals("cos")) config.set("cosine", yes);
  if (config.has("nb_filter")) config.set("keras_1_kernel", yes);
  if (config.has("inner_activation") && !config["consume_less"].equals("gpu")) {
    config.set("array_per_gate", yes);
  }
}

void rename_keys(Name name, Config& config) {
  for (const auto& [from, to] : keys) config.rename(from, to);
  if (name != "Embedding") config.rename("output_dim", "units");
  if (name == "LeakyReLU") config.rename("alpha", "negative_slope");
  if (config.has("nb_row")) {
    config.set("kernel_size", Config::of_list({config["nb_row"], config["nb_col"]}));
  }
  if (config.has("kernel_dim1")) {
    config.set("kernel_size", Config::of_list({config["kernel_dim1"], config["kernel_dim2"],
                                               config["kernel_dim3"]}));
  }
  if (const Config padding = config["padding"]; padding.is(Config::dict)) {
    std::vector<Config> amounts;
    for (const Name side : {"top_pad", "bottom_pad", "left_pad", "right_pad"}) {
      amounts.emplace_back(Config::whole, padding[side].integer(0));
    }
    if (name.ends_with("1D")) amounts.erase(amounts.begin(), amounts.begin() + 2);
    config.set("padding", Config::of_list(std::move(amounts)));
  }
  join_input_shape(name, config);
}

void settle_data_format(Name name, Config& config, const Generation& generation) {
  const bool pictures = name.ends_with("2D") || name.ends_with("3D");
  const Config ordering = config.take("dim_ordering");
  if (ordering ? ordering.equals("th")
               : pictures && generation.channels_first && !config["data_format"]) {
    config.set("data_format", Config::of_text("channels_first"));
  }
}

void settle_activations(Config& config, const Generation& generation) {
  for (const Name key : {"activation", "recurrent_activation"}) {
    if (config[key]["class_name"].equals("function")) config.set(key, config[key]["config"]);
    if (config[key].equals("hard_sigmoid") && !generation.since(3)) {
      config.set(key, Config::of_text("hard_sigmoid_v2"));
    }
  }
}

// Gives the keys that a config leaves out the values that the layer's constructor does.
void fill_defaults(Name name, Config& config, const Generation& generation) {
  const auto fill = [&](Name key, Config value) {
    if (!config.has(key)) config.set(key, std::move(value));
  };
  const bool is_gru = name.starts_with("GRU"), convolves = name.starts_with("ConvLSTM");
  if (is_gru || convolves || name.starts_with("LSTM") || name.starts_with("SimpleRNN")) {
    fill("activation", Config::of_text("tanh"));
  }
  if (is_gru && generation.since(3)) fill("reset_after", Config::of_flag(true));
  if (convolves && !generation.since(3)) {
    fill("recurrent_activation", Config::of_text("hard_sigmoid"));
  }
  if (name == "Bidirectional") fill("merge_mode", Config::of_text("concat"));
}

// Sets the flags that generations.h lists.
void mark_behaviour(Name name, Config& config, const Generation& generation) {
  const auto mark = [&](Name key, bool holds) {
    if (holds) config.set(key, Config::of_flag(true));
  };
  const bool recurrent = config.has("return_sequences") || name == "Bidirectional";
  const bool keras_3 = generation.since(3);
  if (name == "BatchNormalization") {
    mark("stores_deviation", !generation.since(1, 0, 6));
    mark("obeys_training",
         !keras_3 && (generation.multi_backend || config["trainable"].flag(true)));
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
    mark("state_overrides", !keras_3 && !generation.multi_backend);
  }
  // A vector that is shorter than this is divided by it, and not by its own length.
  if (name == "Dot" && keras_3) config.set("least_length", Config::of_number(1e-7));
  if (name == "UnitNormalization" && generation.since(3, 6)) {
    config.set("least_length", Config::of_number(1e-12));
  }
  mark("zeroes_masked", name == "Softmax" && generation.since(3, 10));
  mark("integer_counts", keras_3 && (name.ends_with("Lookup") || name == "TextVectorization"));
  mark("wide_bins", name == "Discretization" && !generation.since(3, 12));
  mark("legacy_sampling", name == "UpSampling2D" && generation.multi_backend);
  mark("drops_mask", !keras_3 && is_one_of(name, {"Identity", "Rescaling", "Normalization"}));
  mark("flipped", generation.theano && name.starts_with("Conv"));
  if (generation.theano && config["padding"].equals("same")) {
    config.set("padding", Config::of_text("theano_same"));
  }
}

}  // namespace

Generation Generation::of(const Config& root, const Provenance& architecture,
                          const Provenance& weights) {
  const Name version =
      architecture.version.empty() ? guess_version(root, weights) : architecture.version;
  Generation generation;
  const char* next = version.data();
  const char* const end = next + version.size();
  for (int* part :
       {&generation.major_version, &generation.minor_version, &generation.patch_version}) {
    next = std::from_chars(next, end, *part).ptr;
    if (next != end) ++next;
  }
  generation.multi_backend = !generation.since(2, 4) && !version.ends_with("-tf");

  const Config* ordering = search(root, generation.since(2) ? "data_format" : "dim_ordering");
  generation.channels_first = generation.multi_backend && ordering != nullptr &&
                              (ordering->equals("th") || ordering->equals("channels_first"));
  // Keras 1 does not state its back end, but TensorFlow ends the name of each variable with ":0".
  const std::string& backend = weights.backend.empty() ? architecture.backend : weights.backend;
  generation.theano = backend.empty() ? !generation.since(2) && !weights.weight_name.ends_with(":0")
                                      : backend == "theano";
  return generation;
}

bool Generation::since(int major, int minor, int patch) const {
  return std::tie(major_version, minor_version, patch_version) >= std::tie(major, minor, patch);
}

std::string_view modern_name(const SavedLayer& layer, const Generation& generation) {
  if (layer.class_name == "RandomCrop" && !generation.since(3)) return "Resizing";
  for (const auto& [mode, name] : merge_modes) {
    if (layer.class_name == "Merge" && layer.config["mode"].equals(mode)) return name;
  }
  for (const auto& [from, to] : class_names) {
    if (layer.class_name == from) return to;
  }
  return layer.class_name;
}

void modernize_config(SavedLayer& layer, const Generation& generation) {
  Config& config = layer.config;
  if (layer.is_operation) {
    // Pictures of integers are rounded back to their type.
    if (layer.class_name == "Resize" && generation.since(3, 6)) {
      config.set("keeps_integers", Config::of_flag(true));
    }
    return;
  }
  config.rename("batch_input_shape", "batch_shape");
  config.rename("input_dtype", "dtype");
  if (layer.role == SavedLayer::custom) return;

  const Name name = modern_name(layer, generation);
  imply_options(layer.class_name, config);
  rename_keys(name, config);
  settle_data_format(name, config, generation);
  fill_defaults(name, config, generation);
  settle_activations(config, generation);
  mark_behaviour(name, config, generation);
}

}  // namespace forerun::import::keras
