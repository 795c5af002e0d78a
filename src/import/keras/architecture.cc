#include "import/keras/architecture.h"

#include <algorithm>

#include "core/fail.h"
#include "graph/graph.h"
#include "import/keras/generations.h"
#include "import/keras/layer_table.h"
#include "import/keras/text/feature_space.h"
#include "import/keras/wiring.h"

namespace forerun::import::keras {
namespace {

// A .keras archive names the module of each class, which tells a user's Dense from Keras's.
bool is_from_keras(const Config& entry) {
  if (!entry.has("module")) return true;
  const std::string_view module = entry["module"].text("");
  const std::string_view package = module.substr(0, module.find('.'));
  return package == "keras" || package == "tf_keras" || package == "tensorflow";
}

// The keys of any layer that only name it, declare the model's input, or steer its training.
bool is_idle_key(std::string_view key) {
  constexpr std::string_view keys[] = {
      "name",          "trainable",   "dtype",         "batch_shape", "build_input_shape",
      "input_shape",   "input_dim",   "input_length",  "seed",        "init",
      "autocast",      "custom_name", "cache_enabled", "rng_type",    "force_generator",
      "keras_1_kernel"};
  return std::ranges::find(keys, key) != std::end(keys) || key.ends_with("_initializer") ||
         key.ends_with("_regularizer") || key.ends_with("_constraint") || key.ends_with("_init");
}

// The description of the input that a Sequential's first layer implies.
Config implied_input(const SavedLayer& first) {
  if (first.role == SavedLayer::model && !first.config["batch_shape"] && !first.inputs.empty()) {
    return first.children[first.inputs[0].layer].config;
  }
  if (first.config["batch_shape"] || first.children.empty() ||
      first.role != SavedLayer::computing) {
    return first.config;
  }
  return first.children[0].config["batch_shape"] ? first.children[0].config : first.config;
}

class Reader {
 public:
  explicit Reader(const Generation& generation) : generation_(generation) {}

  // `entry` is {class_name, config, ...}.
  SavedLayer layer(Config entry) const {
    SavedLayer layer{.class_name = entry.at("class_name").text(), .config = entry.take("config")};
    if (layer.config.is(Config::list)) {  // A Sequential before Keras 2.2.3.
      Config layers = std::exchange(layer.config, Config(Config::dict));
      layer.config.set("layers", std::move(layers));
    }
    layer.name = entry["name"].text(layer.config["name"].text(layer.class_name));
    try {
      if (!layer.config.is(Config::dict)) layer.config.expected("a dictionary");
      if (const Config& shape = entry["build_config"]["input_shape"]; is_one_shape(shape)) {
        layer.config.set("build_input_shape", shape);
      }
      classify(layer, is_from_keras(entry));
    } catch (const Error& error) {
      if (layer.role == SavedLayer::model || layer.role == SavedLayer::input ||
          error.kind() == Error::Kind::limit) {
        throw error.within(to_string(Layer{layer.name, layer.class_name}));
      }
      return {.name = layer.name,
              .class_name = layer.class_name,
              .role = SavedLayer::custom,
              .config = layer.config.is(Config::dict) ? layer.config : Config(Config::dict),
              .error = error};
    }
    return layer;
  }

 private:
  static bool is_one_shape(const Config& shape) {
    return shape.is(Config::list) && !shape.item(0).is(Config::list);
  }

  void classify(SavedLayer& layer, bool from_keras) const {
    Config& config = layer.config;
    if (config.has("input_layers") && config.has("layers")) return read_functional(layer);
    if (layer.class_name == "Sequential" || (from_keras && layer.class_name == "Pipeline")) {
      return read_sequential(layer);
    }
    if (from_keras && layer.class_name == "FeatureSpace") {
      return expand_feature_space(layer,
                                  [&](Config entry) { return this->layer(std::move(entry)); });
    }
    if (layer.class_name == "InputLayer") {
      layer.role = SavedLayer::input;
    } else if (!from_keras) {
      layer.role = SavedLayer::custom;
    } else if (layer.class_name == "TimeDistributed") {
      layer.role = SavedLayer::time_distributed;
    } else {
      // Every layer says whether it is trainable or what type it computes in.
      layer.is_operation = generation_.since(3) && !config.has("trainable") &&
                           (!config.has("dtype") || find_operation(layer.class_name) != nullptr);
      const LayerKind* kind = layer.is_operation ? find_operation(layer.class_name)
                                                 : find_layer(modern_name(layer, generation_));
      // In an .h5 file only the keys tell a class of Keras's from a user's of the same name.
      const bool known = kind != nullptr && (kind->key.empty() || config.has(kind->key) ||
                                             layer.class_name == "Merge");
      layer.kind = known ? kind : nullptr;
      layer.role = known ? SavedLayer::computing : SavedLayer::custom;
    }
    modernize_config(layer, generation_);
    if (layer.role == SavedLayer::custom) return;
    read_children(layer);
    if (layer.kind != nullptr) {
      config.record_reads([](std::string_view key) { return is_idle_key(key); });
      layer.kind->weights(config);  // Other layers' weights must not depend on a broken config.
    }
    mark_behaviour(layer, generation_);
  }

  void read_children(SavedLayer& parent) const {
    Config& config = parent.config;
    const auto adopt = [&](Config entry, const char* folder) {
      parent.children.push_back(layer(std::move(entry)));
      parent.children.back().folder = folder;
    };
    if (parent.class_name == "Bidirectional") {
      // Each level of nesting would double the tree.
      if (config["layer"]["config"].has("layer") || config["layer"]["config"].has("layers")) {
        invalid("it must wrap a recurrent layer");
      }
      Config backward = config.take("backward_layer");
      if (!backward) {
        backward = config.at("layer");
        Config options = backward.take("config");
        options.set("go_backwards", Config::of_flag(!options["go_backwards"].flag()));
        backward.set("config", std::move(options));
      }
      adopt(config.take("layer"), "forward_layer");
      adopt(std::move(backward), "backward_layer");
    } else if (config["layer"] || parent.role == SavedLayer::time_distributed) {
      adopt(config.take("layer"), "layer");
    } else if (config["cell"]) {
      adopt(config.take("cell"), "cell");
    } else if (config["cells"]) {
      Config cells = config.take("cells");
      for (Config& cell : cells.items()) adopt(std::move(cell), "");
    } else if (config["activation"].is(Config::dict)) {
      adopt(config["activation"], "activation");
    }
  }

  void read_functional(SavedLayer& model) const {
    model.role = SavedLayer::model;
    Config entries = model.config.take("layers");
    std::vector<Config> nodes;
    for (Config& entry : entries.items()) {
      nodes.push_back(entry.take("inbound_nodes"));
      model.children.push_back(layer(std::move(entry)));
    }
    wire_functional(model, std::move(nodes), generation_);
  }

  void read_sequential(SavedLayer& model) const {
    model.role = SavedLayer::model;
    model.outputs = {{append_chain(model, model.config.take("layers"))}};
  }

  // Adds layers that each feed the next to `model`, and gives the last one's output.
  Reference append_chain(SavedLayer& model, Config entries) const {
    if (entries.size() == 0) invalid("the model has no layers");
    std::vector<SavedLayer>& layers = model.children;
    std::vector<Reference> sources;
    for (Config& entry : entries.items()) {
      // Keras 1 lets a chain start with a Merge, which holds the chains that feed it.
      if (sources.empty() && entry["class_name"].equals("Merge")) {
        for (const Config& branch : entry["config"].at("layers").items()) {
          sources.push_back(append_chain(model, branch.at("config")));
        }
      }
      SavedLayer next = layer(std::move(entry));
      if (sources.empty() && next.role != SavedLayer::input) {
        SavedLayer input = input_before(next, model.config);
        sources = {{layers.size()}};
        model.inputs.push_back({sources[0]});
        layers.push_back(std::move(input));
      }
      if (next.role != SavedLayer::input) {
        next.calls = {call_on(sources)};
      } else if (sources.empty()) {
        model.inputs.push_back({{layers.size()}});
      } else {
        continue;
      }
      sources = {{layers.size()}};
      layers.push_back(std::move(next));
    }
    return sources[0];
  }

  static SavedLayer input_before(const SavedLayer& first, const Config& model) {
    const Config implied = implied_input(first);
    SavedLayer input{first.name + "_input", "InputLayer", SavedLayer::input};
    input.config = Config(Config::dict);
    const bool takes_text =
        first.class_name == "TextVectorization" || first.class_name == "StringLookup";
    input.config.set("dtype", takes_text ? Config::of_text("string") : implied["dtype"]);
    Config shape = implied["batch_shape"];
    for (const Config* built : {&model, &implied}) {
      if (!shape && is_one_shape((*built)["build_input_shape"]))
        shape = (*built)["build_input_shape"];
    }
    if (!shape && first.kind != nullptr && first.kind->rank > 0) {
      shape = Config::of_list(std::vector<Config>(first.kind->rank));
    }
    input.config.set("batch_shape", std::move(shape));
    return input;
  }

  const Generation& generation_;
};

}  // namespace

SavedLayer read_architecture(Config root, const Generation& generation) {
  if (!root.has("class_name")) {
    invalid(R"(the architecture has no "class_name": save it with model.to_json())");
  }
  SavedLayer model = Reader(generation).layer(std::move(root));
  if (model.role != SavedLayer::model) {
    unsupported(
        "the model is of the class {}, whose computation is Python code that the file does not "
        "hold; {}",
        model.class_name, export_advice);
  }
  return model;
}

}  // namespace forerun::import::keras
