#include "import/tensorflow/importer.h"

#include <algorithm>

#include "import/tensorflow/checkpoint.h"
#include "import/tensorflow/main_graph.h"
#include "import/tensorflow/session.h"

namespace forerun::import::tensorflow {
namespace {

const std::string model_file = "saved_model.pb";
const std::string variables_prefix = "variables/variables";

// A SavedModel starts with the version of its schema, which is 1, and then its graphs. An ONNX file
// also starts with a version, but has text in its second field.
bool is_saved_model(Proto::Bytes bytes) {
  return as_text(bytes).starts_with("\x08\x01\x12") && Proto(bytes).message(2).has(2);
}

// A GraphDef starts with a node, and a node with its name and its op. The rest may be cut short.
bool is_graph(Proto::Bytes bytes) {
  if (!as_text(bytes).starts_with('\x0a')) return false;
  bytes = bytes.subspan(1);
  const uint64_t length = take_varint(bytes);
  const Proto node(bytes.first(std::min<uint64_t>(length, bytes.size())));
  return !node.text(1).empty() && !node.text(2).empty();
}

bool recognizes(const Source& source) {
  if (source.bytes.empty()) {
    return io::is_folder(source.path) && io::has_side_file(source.path, model_file);
  }
  try {
    return is_graph(source.bytes) || is_saved_model(source.bytes);
  } catch (const Error&) {
    return false;
  }
}

// The one that the caller names, by its index or its prefix, or else a SavedModel's own.
std::shared_ptr<Checkpoint> open_checkpoint(const Source& source, bool is_saved) {
  const std::string suffix = ".index";
  if (std::string prefix = source.options.weights; !prefix.empty()) {
    if (prefix.ends_with(suffix)) prefix.resize(prefix.size() - suffix.size());
    return std::make_shared<Checkpoint>(prefix + suffix, prefix.substr(prefix.rfind('/') + 1));
  }
  if (!is_saved || !io::has_side_file(source.path, variables_prefix + suffix)) return nullptr;
  return std::make_shared<Checkpoint>(source.path, variables_prefix);
}

ImportedModel import_model(const Source& source) {
  const LoadOptions& options = source.options;
  if (is_graph(source.bytes)) {
    if (!options.signature.empty()) misuse("a frozen graph has no signatures");
    const SavedModel model{.graph = Proto(source.bytes),
                           .checkpoint = open_checkpoint(source, false)};
    return import_graph(source, model, "TensorFlow GraphDef");
  }

  const auto file = source.bytes.empty() ? io::open_side_file(source.path, model_file) : nullptr;
  SavedModel model = read_saved_model(Proto(file ? file->bytes() : source.bytes), options.signature,
                                      options.outputs.empty());
  model.owner = file;
  model.checkpoint = open_checkpoint(source, true);
  const std::string version = model.version.empty() ? "" : std::string(model.version) + " ";
  return import_graph(source, model, "TensorFlow " + version + "SavedModel");
}

}  // namespace

const Importer importer{"TensorFlow", recognizes, import_model, node_types};

}  // namespace forerun::import::tensorflow
