#include "import/tensorflow/network.h"

#include <algorithm>
#include <charconv>

#include "import/tensorflow/messages.h"

namespace forerun::import::tensorflow {
namespace {

enum EntryField : uint32_t { entry_key = 1, entry_value = 2 };

// Within a function, results go by name. These operators have several names; the rest have one, for
// one result or for a list. An entry speaks for all versions of its operator.
struct ResultNames {
  std::string_view op;
  std::string_view names[7];
  std::string_view count = {};  // The attribute that says how many results each name stands for.
};
constexpr ResultNames result_names[] = {
    {"BlockLSTM", {"i", "cs", "f", "o", "ci", "co", "h"}},
    {"BroadcastGradientArgs", {"r0", "r1"}},
    {"CTCBeamSearchDecoder",
     {"decoded_indices", "decoded_values", "decoded_shape", "log_probability"},
     "top_paths"},
    {"CTCGreedyDecoder", {"decoded_indices", "decoded_values", "decoded_shape", "log_probability"}},
    {"CombinedNonMaxSuppression",
     {"nmsed_boxes", "nmsed_scores", "nmsed_classes", "valid_detections"}},
    {"DenseToDenseSetOperation", {"result_indices", "result_values", "result_shape"}},
    {"FusedBatchNormGrad",
     {"x_backprop", "scale_backprop", "offset_backprop", "reserve_space_3", "reserve_space_4",
      "reserve_space_5"}},
    {"FusedBatchNorm",
     {"y", "batch_mean", "batch_variance", "reserve_space_1", "reserve_space_2",
      "reserve_space_3"}},
    {"GRUBlockCell", {"r", "u", "c", "h"}},
    {"LSTMBlockCell", {"i", "cs", "f", "o", "ci", "co", "h"}},
    {"ListDiff", {"out", "idx"}},
    {"LogMatrixDeterminant", {"sign", "log_abs_determinant"}},
    {"MaxPoolWithArgmax", {"output", "argmax"}},
    {"LookupTableExport", {"keys", "values"}},
    {"Merge", {"output", "value_index"}},
    {"NonMaxSuppressionV4", {"selected_indices", "valid_outputs"}},
    {"NonMaxSuppressionV5", {"selected_indices", "selected_scores", "valid_outputs"}},
    {"RaggedGather", {"output_nested_splits", "output_dense_values"}},
    {"RaggedRange", {"rt_nested_splits", "rt_dense_values"}},
    {"RaggedTensorToSparse", {"sparse_indices", "sparse_values", "sparse_dense_shape"}},
    {"SoftmaxCrossEntropyWithLogits", {"loss", "backprop"}},
    {"SparseCross", {"output_indices", "output_values", "output_shape"}},
    {"SparseFillEmptyRows",
     {"output_indices", "output_values", "empty_row_indicator", "reverse_index_map"}},
    {"SparseReshape", {"output_indices", "output_shape"}},
    {"SparseSoftmaxCrossEntropyWithLogits", {"loss", "backprop"}},
    {"StatelessRandomGetKeyCounter", {"key", "counter", "alg"}},
    {"StringNGrams", {"ngrams", "ngrams_splits"}},
    {"StringSplit", {"indices", "values", "shape"}},
    {"Switch", {"output_false", "output_true"}},
    {"TensorArrayConcat", {"value", "lengths"}},
    {"TensorArrayV3", {"handle", "flow"}},
    {"TensorListConcat", {"tensor", "lengths"}},
    {"TensorListPopBack", {"output_handle", "tensor"}},
    {"TopK", {"values", "indices"}},
    {"UnicodeDecode", {"row_splits", "char_values", "char_to_byte_starts"}},
    {"Unique", {"y", "idx", "count"}},
};

constexpr int64_t most_results = 1 << 20;

int first_result_named(const NodeDef& node, std::string_view name) {
  for (const ResultNames& row : result_names) {
    if (!node.op.starts_with(row.op)) continue;
    const auto* found = std::find(std::begin(row.names), std::end(row.names), name);
    if (found == std::end(row.names)) continue;
    const int64_t each =
        row.count.empty() ? 1 : node.attribute(row.count).integer(attribute_field::i);
    return static_cast<int>((found - row.names) * std::clamp<int64_t>(each, 0, most_results));
  }
  return 0;
}

std::optional<Attributes::Content> read_attribute(const Proto& value) {
  using namespace attribute_field;
  if (value.has(i)) return value.integer(i);
  if (value.has(b)) return value.integer(b);
  if (value.has(f)) return value.real(f);
  if (value.has(s)) return std::string(value.text(s));
  if (value.has(shape)) return read_extents(value.message(shape));
  if (value.has(type)) {
    if (const std::optional<DType> dtype = find_dtype(value.integer(type))) return *dtype;
    return type_name(value.integer(type));
  }
  const Proto items = value.message(list);
  if (items.has(i)) return items.integers(i);
  if (const std::vector<std::string_view> texts = items.texts(s); !texts.empty()) {
    return std::vector<std::string>(texts.begin(), texts.end());
  }
  if (!items.has(f)) return {};
  const std::vector<float> floats = items.floats(f);
  return std::vector<double>(floats.begin(), floats.end());
}

void add_node(Network& network, NodeDef node) {
  if (!network.indices.emplace(node.name, network.nodes.size()).second) {
    invalid("two nodes are named \"{}\"", node.name);
  }
  network.nodes.push_back(std::move(node));
}

Endpoint resolve(const Network& network, std::string_view name, std::string_view reader) {
  const std::optional<Endpoint> found = network.find(name);
  if (!found) invalid(R"("{}" reads "{}", which is not in the graph)", reader, name);
  return *found;
}

void add_nodes(Network& network, const std::vector<Proto::Bytes>& messages) {
  network.nodes.reserve(network.nodes.size() + messages.size());
  for (const Proto::Bytes bytes : messages) add_node(network, NodeDef::parse(bytes));
  for (NodeDef& node : network.nodes) {
    for (const std::string_view input : node.message.texts(node_input)) {
      if (input.starts_with('^')) {
        node.controls.push_back(resolve(network, input.substr(1), node.name).node);
      } else {
        node.inputs.push_back(resolve(network, input, node.name));
      }
    }
  }
}

}  // namespace

Proto NodeDef::attribute(std::string_view key) const {
  for (const Proto::Bytes bytes : message.chunks(node_attr)) {
    if (const Proto entry(bytes); entry.text(entry_key) == key) return entry.message(entry_value);
  }
  return {};
}

std::string_view NodeDef::function(std::string_view key) const {
  return function_name(attribute(key).message(attribute_field::func));
}

// Most number types only repeat those of the operands, so none has to be read.
Attributes NodeDef::attributes() const {
  std::vector<Attributes::Entry> entries;
  std::vector<std::string_view> types;
  for (const Proto::Bytes bytes : message.chunks(node_attr)) {
    const Proto entry(bytes);
    const std::string_view key = entry.text(entry_key);
    if (key.starts_with('_') || key == "T") continue;
    const Proto value = entry.message(entry_value);
    if (value.has(attribute_field::type)) types.push_back(key);
    if (auto content = read_attribute(value))
      entries.push_back({std::string(key), *std::move(content)});
  }
  Attributes all(std::move(entries));
  for (const std::string_view key : types) all.ignore(key);
  return all;
}

NodeDef NodeDef::parse(Proto::Bytes bytes) {
  Proto message(bytes);
  return {message.text(node_name), message.text(node_op), std::move(message)};
}

std::string_view function_name(const Proto& function) {
  enum : uint32_t { name = 1 };
  return function.text(name);
}

std::vector<int> NodeDef::sources() const {
  std::vector<int> all = controls;
  for (const Endpoint input : inputs) all.push_back(input.node);
  return all;
}

Network Network::of_graph(const Proto& graph) {
  enum : uint32_t { node = 1 };
  Network network;
  add_nodes(network, graph.chunks(node));
  return network;
}

Network Network::of_function(const Proto& function) {
  enum : uint32_t { signature = 1, node_def = 3, ret = 4, control_ret = 6 };
  enum : uint32_t { name = 1, input_arg = 2, output_arg = 3 };
  const Proto header = function.message(signature);
  Network network;
  for (const Proto& argument : header.messages(input_arg)) add_node(network, {argument.text(name)});
  network.argument_count = network.nodes.size();
  add_nodes(network, function.chunks(node_def));

  std::unordered_map<std::string_view, std::string_view> returned;
  for (const Proto& entry : function.messages(ret)) {
    returned.emplace(entry.text(entry_key), entry.text(entry_value));
  }
  for (const Proto& result : header.messages(output_arg)) {
    network.results.push_back(resolve(network, returned[result.text(name)], header.text(name)));
  }
  for (const Proto& entry : function.messages(control_ret)) {
    network.effects.push_back(resolve(network, entry.text(entry_value), header.text(name)).node);
  }
  // A map's order is arbitrary, and that of the nodes is the program's.
  std::sort(network.effects.begin(), network.effects.end());
  return network;
}

std::optional<Endpoint> Network::find(std::string_view name) const {
  const size_t colon = name.find(':');
  const auto found = indices.find(name.substr(0, colon));
  if (found == indices.end()) return {};
  Endpoint endpoint{found->second};
  if (colon == std::string_view::npos) return endpoint;
  name.remove_prefix(colon + 1);
  if (const size_t next = name.find(':'); next != std::string_view::npos) {
    endpoint.result = first_result_named(nodes[endpoint.node], name.substr(0, next));
    name.remove_prefix(next + 1);
  }
  const int64_t index = take_number(name).value_or(-1);
  if (!name.empty() || index < 0 || index >= most_results) return {};
  endpoint.result += static_cast<int>(index);
  return endpoint;
}

void walk(const Network& network, const std::vector<int>& roots, std::vector<Mark>& marks,
          FunctionRef<std::vector<int>(int)> needs, FunctionRef<void(int)> visit) {
  struct Step {
    int node;
    bool is_ready;
  };
  std::vector<Step> pending;
  const auto push = [&](const std::vector<int>& nodes) {
    for (size_t index = nodes.size(); index-- > 0;) pending.push_back({nodes[index], false});
  };
  for (push(roots); !pending.empty();) {
    const auto [node, is_ready] = pending.back();
    pending.pop_back();
    if (marks[node] == Mark::done) continue;
    if (is_ready) {
      visit(node);
      marks[node] = Mark::done;
      continue;
    }
    if (marks[node] == Mark::open) invalid("\"{}\" depends on itself", network.nodes[node].name);
    marks[node] = Mark::open;
    pending.push_back({node, true});
    push(needs(node));
  }
}

std::optional<int64_t> take_number(std::string_view& text) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc()) return {};
  text.remove_prefix(static_cast<size_t>(end - text.data()));
  return number;
}

}  // namespace forerun::import::tensorflow
