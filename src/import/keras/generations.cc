#include "import/keras/generations.h"

#include <charconv>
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
    {"Addons>GroupNormalization", "GroupNormalization"},
    {"Addons>InstanceNormalization", "GroupNormalization"},
    {"FixedDropout", "Dropout"},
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
    {"p", "rate"},
    {"sigma", "stddev"},
};

// The modes of the Merge layer of Keras 1.
constexpr Renaming merge_modes[] = {
    {"sum", "Add"}, {"mul", "Multiply"},       {"ave", "Average"}, {"max", "Maximum"},
    {"dot", "Dot"}, {"concat", "Concatenate"}, {"cos", "Dot"},
};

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

// "2.2.4-tf" is in TensorFlow 1.13 to 2.1, and only version 1 gives its initialisers a type.
int guess_tensorflow(const Config& root, const Generation& generation) {
  if (generation.since(3)) return 2;
  if (generation.multi_backend) return generation.since(2, 3) ? 0 : 1;
  if (!generation.since(2, 2, 4)) return 1;
  const Config* initializer = search(root, "kernel_initializer");
  const bool is_old = initializer != nullptr && (*initializer)["config"].has("dtype");
  if (generation.since(2, 3)) return is_old ? 0 : 2;
  return is_old ? 1 : initializer != nullptr ? 2 : 0;
}

// Keras 1 gives the shape of a model's input in pieces.
void join_input_shape(Name name, Config& config) {
  if (config["batch_shape"] || name == "Embedding" || !config["input_dim"]) return;
  std::vector<Config> extents = {{}, config["input_dim"]};
  if (config.has("input_length")) extents.insert(extents.begin() + 1, config["input_length"]);
  config.set("batch_shape", Config::of_list(std::move(extents)));
}

// A Merge has the keys of all its modes, one of which is a function.
void settle_merge(Config& config) {
  if (config["mode_type"].equals("lambda")) config.rename("mode", "function");
  if (!config["mode"].equals("concat")) config.take("concat_axis");
  if (!config["mode"].equals("dot") && !config["mode"].equals("cos")) config.take("dot_axes");
  if (!config.has("function")) config.take("arguments");
  for (const Name key :
       {"mode", "mode_type", "layers", "output_shape", "output_shape_type", "output_mask_type"}) {
    config.take(key);
  }
}

// The toolkit quantises before and after a layer's activation, which it has wrapped for that.
void move_activation_out(Config& wrapper) {
  const Config& wrapped = wrapper["layer"]["config"]["activation"];
  if (!wrapped["class_name"].equals("QuantizeAwareActivation")) return;
  const Config activation = wrapped["config"]["activation"];
  if (!activation["class_name"].equals("NoOpActivation")) wrapper.set("activation", activation);
  Config layer = wrapper.take("layer"), options = layer.take("config");
  options.take("activation");
  layer.set("config", std::move(options));
  wrapper.set("layer", std::move(layer));
}

// A policy is "int8_from_float32", or has those parts apart.
void settle_quantization(Config& config) {
  const Config& policy =
      config["dtype"].is(Config::dict) ? config["dtype"]["config"] : config["dtype"];
  const Name name = (policy.is(Config::dict) ? policy["name"] : policy).text("");
  if (const size_t end = name.find("_from_"); end != Name::npos) {
    config.set("quantization", Config::of_text(name.substr(0, end)));
  } else if (policy["mode"] || policy["policy_map"]) {
    config.set("quantization", Config::of_text(policy["mode"].text("several types")));
  }
}

// Spells out what the name of an old class, or the presence of an old key, stands for.
void imply_options(Name class_name, Config& config) {
  const Config yes = Config::of_flag(true);
  if (class_name.starts_with("CuDNN")) {
    config.set("activation", Config::of_text("tanh"));
  }
  if (class_name == "CuDNNGRU") config.set("reset_after", yes);
  if (class_name == "Addons>InstanceNormalization") config.set("groups", Config(Config::whole, -1));
  if (class_name == "RandomCrop") config.set("crop_to_aspect_ratio", yes);
  if (class_name == "Merge" && config["mode"].equals("cos")) config.set("cosine", yes);
  if (class_name == "Merge") settle_merge(config);
  if (class_name.starts_with("QuantizeWrapper")) move_activation_out(config);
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
    config.set("kernel_size", Config::of_list({config.take("nb_row"), config.take("nb_col")}));
  }
  if (config.has("kernel_dim1")) {
    config.set("kernel_size",
               Config::of_list({config.take("kernel_dim1"), config.take("kernel_dim2"),
                                config.take("kernel_dim3")}));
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
               : pictures && generation.multi_backend && generation.channels_first &&
                     !config["data_format"]) {
    config.set("data_format", Config::of_text("channels_first"));
  }
}

Config as_lambda_layer(Config function) {
  Config layer = Config::parse(R"({"class_name": "Lambda"})");
  Config options = Config::parse(R"({"name": "activation", "trainable": true})");
  options.set("function", std::move(function));
  layer.set("config", std::move(options));
  return layer;
}

void settle_activations(Config& config, const Generation& generation) {
  for (const Name key : {"activation", "recurrent_activation"}) {
    if (config[key]["class_name"].equals("function")) config.set(key, config[key]["config"]);
    if (config[key]["class_name"].equals("__lambda__"))
      config.set(key, as_lambda_layer(config[key]));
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
  generation.channels_first =
      ordering != nullptr && (ordering->equals("th") || ordering->equals("channels_first"));
  generation.tensorflow_version = guess_tensorflow(root, generation);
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
  if (layer.class_name == "Merge" && layer.config["mode_type"].equals("lambda")) return "Lambda";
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
  if (layer.is_operation) return;
  config.rename("batch_input_shape", "batch_shape");
  config.rename("input_dtype", "dtype");
  if (layer.role == SavedLayer::custom) return;

  const Name name = modern_name(layer, generation);
  imply_options(layer.class_name, config);
  rename_keys(name, config);
  settle_data_format(name, config, generation);
  fill_defaults(name, config, generation);
  settle_activations(config, generation);
  settle_quantization(config);
}

}  // namespace forerun::import::keras
