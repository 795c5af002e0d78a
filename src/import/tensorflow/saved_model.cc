#include "import/tensorflow/saved_model.h"

#include <algorithm>
#include <map>

#include "core/fail.h"
#include "import/common/natural_order.h"

namespace forerun::import::tensorflow {
namespace {

enum MetaInfoField : uint32_t { tags = 4, tensorflow_version = 5 };
enum SaverField : uint32_t { restore_op_name = 3 };
enum SignatureField : uint32_t { inputs = 1, outputs = 2 };

using Map = std::map<std::string_view, Proto::Bytes>;

std::vector<SignatureTensor> read_tensors(const Proto& signature, SignatureField field) {
  enum : uint32_t { name = 1, dtype = 2, tensor_shape = 3 };
  std::vector<SignatureTensor> tensors;
  for (const auto& [key, bytes] : read_map(signature, field)) {
    const Proto info(bytes);
    tensors.push_back(
        {std::string(key), info.text(name), info.integer(dtype), info.message(tensor_shape)});
  }
  std::ranges::sort(tensors, is_naturally_before, &SignatureTensor::key);
  return tensors;
}

std::vector<std::string_view> find_initializers(const Proto& graph, const Map& signatures) {
  enum : uint32_t { node_list = 1, value = 1 };
  std::vector<std::string_view> names{graph.message(saver_def).text(restore_op_name)};
  if (const auto found = signatures.find("__saved_model_init_op"); found != signatures.end()) {
    for (const SignatureTensor& node : read_tensors(Proto(found->second), outputs)) {
      names.push_back(node.tensor);
    }
  }
  Map collections = read_map(graph, collection_def);
  for (const std::string_view key : {"saved_model_main_op", "legacy_init_op"}) {
    names.push_back(Proto(collections[key]).message(node_list).text(value));
  }
  std::erase(names, "");
  return names;
}

// TensorFlow 1 keeps them in a collection.
void find_assets(const Proto& graph, SavedModel& model) {
  enum : uint32_t { any_list = 5, any = 1, any_value = 2, tensor_info = 1, filename = 2, name = 1 };
  std::vector<Proto> assets = graph.messages(asset_file_def);
  const Proto collection(read_map(graph, collection_def)["saved_model_assets"]);
  for (const Proto& packed : collection.message(any_list).messages(any)) {
    assets.push_back(packed.message(any_value));
  }
  for (const Proto& asset : assets) {
    model.assets.emplace_back(asset.message(tensor_info).text(name), asset.text(filename));
  }
}

}  // namespace

Proto choose_meta_graph(const Proto& file) {
  const std::vector<Proto> all = file.messages(meta_graphs);
  if (all.empty()) invalid("the SavedModel holds no graph");
  const auto rank = [](const Proto& graph) {
    const std::vector<std::string_view> labels = graph.message(meta_info_def).texts(tags);
    return std::count(labels.begin(), labels.end(), "serve") > 0 ? labels.size() : SIZE_MAX;
  };
  return *std::min_element(all.begin(), all.end(),
                           [&](const Proto& a, const Proto& b) { return rank(a) < rank(b); });
}

SavedModel read_meta_graph(const Proto& graph) {
  const Map signatures = read_map(graph, signature_def);
  SavedModel model{.graph = graph.message(graph_def),
                   .version = graph.message(meta_info_def).text(tensorflow_version),
                   .initializers = find_initializers(graph, signatures),
                   .objects = SavedObjects(graph.message(object_graph_def))};
  find_assets(graph, model);
  for (const auto& [name, bytes] : signatures) {
    if (name.starts_with("__saved_model")) continue;
    model.signatures.emplace(
        name, Signature{read_tensors(Proto(bytes), inputs), read_tensors(Proto(bytes), outputs)});
  }
  return model;
}

Signature SavedModel::signature(std::string_view name, bool needed) const {
  const std::string_view wanted = name.empty() ? "serving_default" : name;
  if (const auto found = signatures.find(wanted); found != signatures.end()) return found->second;
  if (name.empty() && signatures.size() == 1) return signatures.begin()->second;
  if (name.empty() && !needed) return {};
  if (signatures.empty()) misuse("the model has no signature; name its tensors with --output");
  std::string known;
  for (const auto& [key, tensors] : signatures) {
    known += fmt::format("{}\"{}\"", known.empty() ? "" : ", ", key);
  }
  misuse("there is no signature \"{}\"; choose one of {} with --signature", wanted, known);
}

}  // namespace forerun::import::tensorflow
