#include "import/tensorflow/main/signature_order.h"

#include <algorithm>

namespace forerun::import::tensorflow {
namespace {

// The node that is the only reader of all the tensors, if it calls a function.
const NodeDef* common_call(const Network& network, const std::vector<Endpoint>& tensors) {
  for (const NodeDef& node : network.nodes) {
    const auto is_read = [&](Endpoint tensor) {
      return std::ranges::count(node.inputs, tensor) == 1;
    };
    if (node.op.ends_with("PartitionedCall") && std::ranges::all_of(tensors, is_read)) return &node;
  }
  return nullptr;
}

// Replaces each tensor by the argument that it is within the function of `call`.
void enter(const NodeDef& call, std::vector<Endpoint>& tensors) {
  for (Endpoint& tensor : tensors) {
    tensor = {static_cast<int>(std::ranges::find(call.inputs, tensor) - call.inputs.begin())};
  }
}

template <class Key>
void sort_by(std::vector<SignatureTensor>& tensors, const std::vector<Key>& keys) {
  std::multimap<Key, SignatureTensor> sorted;
  for (size_t index = 0; index < keys.size(); ++index) sorted.emplace(keys[index], tensors[index]);
  tensors.clear();
  for (const auto& [key, tensor] : sorted) tensors.push_back(tensor);
}

// The JSON that describes the saved object itself.
std::string_view root_metadata(const SavedModel& model, const Proto& file) {
  enum : uint32_t { nodes = 1, node_id = 2, metadata = 5 };
  for (const Proto::Bytes bytes : file.chunks(nodes)) {
    if (const Proto node(bytes); node.integer(node_id) == 0) return node.text(metadata);
  }
  return model.objects.root_metadata();
}

}  // namespace

// The graph calls a wrapper, which takes the tensors by key and hands them on to the function.
bool order_inputs(std::vector<SignatureTensor>& inputs, const SavedModel& model,
                  const Network& graph, Library& library) {
  if (inputs.size() < 2) return true;
  std::vector<Endpoint> tensors;
  for (const SignatureTensor& input : inputs) {
    const std::optional<Endpoint> tensor = graph.find(input.tensor);
    if (!tensor) return false;
    tensors.push_back(*tensor);
  }
  const NodeDef* outer = common_call(graph, tensors);
  if (outer == nullptr || !library.has(outer->function("f"))) return false;
  enter(*outer, tensors);
  const NodeDef* inner = common_call(library.get(outer->function("f")).network, tensors);
  if (inner == nullptr || !model.objects.takes_sequence(inner->function("f"))) return false;
  enter(*inner, tensors);
  sort_by(inputs, tensors);
  return true;
}

// A model's own list of outputs comes after those of the models within it. The keys are the names
// of the layers, with "_1" and so on added for a layer's further outputs. A dictionary of
// outputs is in the order of its keys, in Keras too.
void order_outputs(std::vector<SignatureTensor>& outputs, const SavedModel& model,
                   const Proto& metadata) {
  std::string_view list = root_metadata(model, metadata);
  list.remove_prefix(std::min(list.rfind(R"("output_layers":)"), list.size()));
  if (!list.starts_with(R"("output_layers": [)")) return;
  list = list.substr(0, list.find('}'));
  std::vector<size_t> places;
  for (const SignatureTensor& output : outputs) {
    const auto find = [&](std::string_view name) { return list.find(fmt::format("\"{}\"", name)); };
    const size_t place = find(output.key);
    places.push_back(place != list.npos ? place
                                        : find(output.key.substr(0, output.key.rfind('_'))));
  }
  if (std::ranges::count(places, list.npos) == 0) sort_by(outputs, places);
}

}  // namespace forerun::import::tensorflow
