#include "import/tensorflow/importer.h"

#include <algorithm>

#include "import/tensorflow/checkpoint.h"
#include "import/tensorflow/main/main_graph.h"
#include "import/tensorflow/main/signature_order.h"

namespace forerun::import::tensorflow {
namespace {

const std::string model_file = "saved_model.pb";
const std::string metadata_file = "keras_metadata.pb";
constexpr std::string_view variables_prefix = "variables/variables";

std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string_view without_suffix(std::string_view text, std::string_view suffix) {
  return text.ends_with(suffix) ? text.substr(0, text.size() - suffix.size()) : text;
}

// A SavedModel starts with the version of its schema, which is 1, and then its graphs. An ONNX file
// also starts with a version, but has text in its second field.
bool is_saved_model(Proto::Bytes bytes) {
  return as_text(bytes).starts_with("\x08\x01\x12") &&
         Proto(bytes).message(meta_graphs).has(graph_def);
}

// The .meta file of a checkpoint has facts about its graph, and then the graph.
bool is_meta_graph(Proto::Bytes bytes) {
  return as_text(bytes).starts_with('\x0a') && is_graph(Proto(bytes).bytes(graph_def));
}

// The text format, which TensorFlow's own writer always starts like this.
bool is_text_graph(Proto::Bytes bytes) {
  return as_text(bytes).starts_with("node {") ||
         as_text(bytes).starts_with("saved_model_schema_version:");
}

bool recognizes(const Source& source) {
  if (source.bytes.empty()) return io::is_folder(source.path) && source.files->has(model_file);
  try {
    return is_graph(source.bytes) || is_saved_model(source.bytes) || is_meta_graph(source.bytes) ||
           is_text_graph(source.bytes);
  } catch (const Error&) {
    return false;
  }
}

// The one that the caller names, by its index or its prefix, or else the one at `own_prefix` in the
// model's folder, if there is one.
std::shared_ptr<Checkpoint> open_checkpoint(const Source& source, std::string_view own_prefix) {
  if (const std::string& named = source.options.weights; !named.empty()) {
    return std::make_shared<Checkpoint>(Checkpoint::named(*source.files, named));
  }
  const std::string prefix(own_prefix);
  if (prefix.empty() || !source.files->has(prefix + ".index")) return nullptr;
  return std::make_shared<Checkpoint>(Checkpoint::beside_model(*source.files, prefix));
}

ImportedModel import_model(const Source& source) {
  if (is_text_graph(source.bytes)) {
    unsupported(
        "this is a TensorFlow graph in text format; write it in binary, with "
        "tf.io.write_graph(graph, folder, name, as_text=False) or tf.saved_model.save");
  }
  if (is_graph(source.bytes)) {
    if (!source.options.signature.empty()) misuse("a frozen graph has no signatures");
    const SavedModel model{.graph = Proto(source.bytes),
                           .files = source.files,
                           .checkpoint = open_checkpoint(source, "")};
    return import_graph(source, model, {}, "TensorFlow GraphDef");
  }
  const auto file = source.bytes.empty() ? source.files->open_fixed(model_file) : nullptr;
  const Proto message(file ? file->bytes() : source.bytes);
  const bool is_meta = is_meta_graph(source.bytes);
  SavedModel model = read_meta_graph(is_meta ? message : choose_meta_graph(message));
  model.files = source.files;
  model.owner = file;
  model.checkpoint = open_checkpoint(
      source, is_meta ? without_suffix(file_name(source.path), ".meta") : variables_prefix);

  Signature signature = model.signature(source.options.signature, source.options.outputs.empty());
  if (signature.outputs.size() > 1) {
    const auto metadata =
        source.files->has(metadata_file) ? source.files->open_fixed(metadata_file) : nullptr;
    order_outputs(signature.outputs, model, metadata ? Proto(metadata->bytes()) : Proto());
  }
  const std::string version = model.version.empty() ? "" : std::string(model.version) + " ";
  return import_graph(source, model, signature,
                      "TensorFlow " + version + (is_meta ? "MetaGraph" : "SavedModel"));
}

}  // namespace

// A GraphDef starts with a node, and a node with its name and its op. The rest may be cut short.
bool is_graph(Proto::Bytes bytes) {
  if (!as_text(bytes).starts_with('\x0a')) return false;
  bytes = bytes.subspan(1);
  const uint64_t length = take_varint(bytes);
  const Proto node(bytes.first(std::min<uint64_t>(length, bytes.size())));
  return !node.text(node_name).empty() && !node.text(node_op).empty();
}

const Importer importer{"TensorFlow", recognizes, import_model, node_types};

}  // namespace forerun::import::tensorflow
