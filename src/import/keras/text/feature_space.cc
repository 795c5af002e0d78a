#include "import/keras/text/feature_space.h"

#include <map>

#include "core/fail.h"
#include "import/common/attributes.h"
#include "import/keras/layer_table.h"
#include "import/keras/wiring.h"

namespace forerun::import::keras {
namespace {

class Expansion {
 public:
  Expansion(SavedLayer& model, FunctionRef<SavedLayer(Config)> read_layer)
      : model_(model), read_layer_(read_layer) {}

  void add_feature(const std::string& name, const Config& feature) {
    const Reference input =
        add("InputLayer", name,
            {{"dtype", feature["dtype"]}, {"batch_shape", Config::parse("[null, 1]")}}, {});
    model_.inputs.push_back({input});
    const Config& entry = feature.at("preprocessor");
    const Config& options = entry["config"];
    SavedLayer layer = read_layer_(entry);
    // The folders are numbered by class, in the order of the config.
    const int earlier = class_counts_[layer.class_name]++;
    layer.folder = "preprocessors/" + snake_case(layer.class_name) +
                   (earlier > 0 ? fmt::format("_{}", earlier) : "");
    prepared_[name] = append(std::move(layer), {input});
    const Config& categories = options[options.has("vocabulary_size") ? "vocabulary_size"
                                       : options.has("num_tokens")    ? "num_tokens"
                                                                      : "num_bins"];
    features_[name] = encoded(name, feature, prepared_[name], categories);
  }

  void add_cross(const Config& cross) {
    std::vector<std::string> names;
    std::vector<Reference> sources;
    for (const Config& name : cross.at("feature_names").items()) {
      const auto found = prepared_.find(names.emplace_back(name.text()));
      if (found == prepared_.end()) name.expected("the name of a feature");
      sources.push_back(found->second);
    }
    const std::string name = joined(names, "_X_");
    const Config& bins = cross.at("crossing_dim");
    crosses_[name] =
        encoded(name, cross,
                add("HashedCrossing", name + "_crossing", {{"num_bins", bins}}, sources), bins);
  }

  // The features come in the order of their names, and then the crosses.
  void add_outputs(bool joins) {
    std::vector<Reference> parts;
    for (const auto* group : {&features_, &crosses_}) {
      for (const auto& [name, part] : *group)
        parts.push_back(joins ? part : add("TFDIdentity", name, {}, {part}));
    }
    if (joins) parts = {add("TFDConcat", "features", {}, parts)};
    for (const Reference& part : parts) model_.outputs.push_back({part});
  }

 private:
  Reference encoded(const std::string& name, const Config& feature, Reference source,
                    const Config& categories) {
    if (!feature["output_mode"].equals("one_hot")) return source;
    return add("CategoryEncoding", name + "_encoding", {{"num_tokens", categories}}, {source});
  }

  Reference add(std::string_view class_name, const std::string& name,
                std::initializer_list<std::pair<std::string_view, Config>> options,
                const std::vector<Reference>& sources) {
    Config entry(Config::dict), config(Config::dict);
    config.set("name", Config::of_text(name));
    config.set("trainable", Config::of_flag(false));
    for (const auto& [key, value] : options) config.set(key, value);
    entry.set("class_name", Config::of_text(class_name));
    entry.set("config", std::move(config));
    return append(read_layer_(std::move(entry)), sources);
  }

  Reference append(SavedLayer layer, const std::vector<Reference>& sources) {
    if (!sources.empty()) layer.calls = {call_on(sources)};
    model_.children.push_back(std::move(layer));
    return {model_.children.size() - 1};
  }

  SavedLayer& model_;
  FunctionRef<SavedLayer(Config)> read_layer_;
  std::map<std::string, int> class_counts_;
  std::map<std::string, Reference> prepared_, features_, crosses_;
};

}  // namespace

void expand_feature_space(SavedLayer& space, FunctionRef<SavedLayer(Config)> read_layer) {
  space.role = SavedLayer::model;
  Expansion expansion(space, read_layer);
  for (const Config& feature : space.config.at("features").items()) {
    expansion.add_feature(feature.key(), feature.at("config"));
  }
  for (const Config& cross : space.config["crosses"].items())
    expansion.add_cross(cross.at("config"));
  expansion.add_outputs(!space.config["output_mode"].equals("dict"));
}

}  // namespace forerun::import::keras
