#include "import/tfjs/importer.h"

#include <algorithm>
#include <set>

#include "core/fail.h"
#include "import/common/attributes.h"
#include "import/common/natural_order.h"
#include "import/keras/importer.h"
#include "import/tensorflow/importer.h"
#include "import/tensorflow/main/main_graph.h"
#include "import/tfjs/graph_json.h"
#include "import/tfjs/manifest.h"

namespace forerun::import::tfjs {
namespace {

using keras::Config;
using tensorflow::SignatureTensor;

// Before version 1, the converter wrote the graph in binary and the manifest in this file.
const std::string manifest_file = "weights_manifest.json";
// Teachable Machine's description of its export.
const std::string metadata_file = "metadata.json";

std::string_view json_in(std::span<const std::byte> bytes) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  const std::string_view text = as_text(bytes);
  return trimmed(text.substr(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0));
}

bool is_model_json(std::span<const std::byte> bytes) {
  const std::string_view json = json_in(bytes);
  return json.starts_with('{') && json.find(R"("modelTopology")") != std::string_view::npos;
}

bool recognizes(const Source& source) {
  try {
    return is_model_json(source.bytes) ||
           (tensorflow::is_graph(source.bytes) && source.files->has(manifest_file));
  } catch (const Error&) {
    return false;
  }
}

std::string without_first_index(std::string_view name) {
  return std::string(name.substr(0, name.size() - (name.ends_with(":0") ? 2 : 0)));
}

// A key may be a tensor's own name, with or without its ":0".
std::vector<SignatureTensor> read_ports(const Config& ports) {
  std::vector<SignatureTensor> tensors;
  for (const Config& port : ports.items()) {
    if (port.has("resourceId")) continue;
    const std::string& tensor = port["name"] ? port["name"].text() : port.key();
    tensors.push_back({.key = without_first_index(port.key()),
                       .tensor = tensor,
                       .aliases = {without_first_index(tensor)}});
  }
  std::ranges::sort(tensors, is_naturally_before, &SignatureTensor::key);
  return tensors;
}

ImportedModel import_graph(const Source& source, tensorflow::SavedModel model,
                           const Config& manifest, const Config& signature) {
  model.constants.emplace();
  for (auto& [name, array] : read_weights(manifest, *source.files)) {
    model.constants->emplace(std::move(name), std::move(array));
  }
  model.files = source.files;
  return tensorflow::import_graph(
      source, model, {read_ports(signature["inputs"]), read_ports(signature["outputs"])},
      "TensorFlow.js graph model");
}

// The graph that fills the tables shares their nodes with the main one, by name.
ImportedModel import_json_graph(const Source& source, Config topology, const Config& file) {
  tensorflow::SavedModel model;
  std::set<std::string> names;
  for (const Config& node : topology["node"].items()) names.insert(node.at("name").text());
  Config nodes = topology.take("node");
  for (const Config& node : file["modelInitializer"]["node"].items()) {
    if (names.contains(node.at("name").text())) continue;
    nodes.items().push_back(node);
    model.initializers.emplace_back(node["name"].text());
  }
  topology.set("node", std::move(nodes));

  const auto encoded = std::make_shared<const std::string>(encode_graph(topology));
  model.graph = Proto(std::as_bytes(std::span(*encoded)));
  model.owner = encoded;
  const Config& signature =
      file["signature"] ? file["signature"] : file["userDefinedMetadata"]["signature"];
  return import_graph(source, std::move(model), file["weightsManifest"], signature);
}

// The plain entries become metadata, and "labels" those of each output that has as many classes.
void describe(const Config& entries, ImportedModel& model) {
  for (const Config& entry : entries.items()) {
    if (entry.is(Config::string)) model.metadata.emplace_back(entry.key(), entry.text());
    if (entry.is(Config::whole)) model.metadata.emplace_back(entry.key(), to_string(entry));
  }
  std::vector<std::string> labels;
  for (const Config& label : entries[entries.has("labels") ? "labels" : "wordLabels"].items()) {
    labels.push_back(label.is(Config::string) ? label.text() : to_string(label));
  }
  for (TensorInfo& output : model.outputs) {
    if (output.shape && output.shape->rank() > 0 && output.shape->back() == std::ssize(labels)) {
      output.labels = labels;
    }
  }
}

// Any project may have a file of that name, so one that is not Teachable Machine's is left alone.
Config read_metadata(io::ModelFiles& files) {
  if (!files.has(metadata_file)) return {};
  try {
    Config entries = Config::parse(json_in(files.open_fixed(metadata_file)->bytes()));
    return entries.has("tfjsVersion") || entries.has("wordLabels") ? entries : Config();
  } catch (const Error&) {
    return {};
  }
}

ImportedModel import_model(const Source& source) {
  if (!source.options.signature.empty()) misuse("a TensorFlow.js model has no signatures");
  if (!source.options.weights.empty()) misuse("a TensorFlow.js model names its own weights files");
  if (!is_model_json(source.bytes)) {
    const Config manifest =
        Config::parse(json_in(source.files->open_fixed(manifest_file)->bytes()));
    return import_graph(source, {.graph = Proto(source.bytes)}, manifest, {});
  }

  Config file = Config::parse(json_in(source.bytes));
  Config topology = file.take("modelTopology");
  if (!topology.is(Config::dict))
    invalid("the file has weights and no model: its topology is empty");
  if (!file.has("weightsManifest")) invalid("the file has no weightsManifest, and so no weights");
  ImportedModel model =
      topology.has("node")
          ? import_json_graph(source, std::move(topology), file)
          : keras::import_with_named_weights(source, std::move(topology),
                                             read_weights(file["weightsManifest"], *source.files),
                                             "TensorFlow.js layers model");
  for (const std::string key : {"generatedBy", "convertedBy"}) {
    if (file[key].is(Config::string)) model.metadata.emplace_back(key, file[key].text());
  }
  describe(file["userDefinedMetadata"], model);
  describe(read_metadata(*source.files), model);
  return model;
}

// Its layers are those of Keras, and its operators TensorFlow's.
std::vector<std::string> own_operators() { return {"FusedDepthwiseConv2dNative", "Prelu"}; }

}  // namespace

const Importer importer{"TensorFlow.js", recognizes, import_model, own_operators};

}  // namespace forerun::import::tfjs
