#include "import/tensorflow/object_graph.h"

#include <optional>

#include "core/fail.h"

namespace forerun::import::tensorflow {
namespace {

enum GraphField : uint32_t { nodes = 1, concrete_functions = 2 };
enum ObjectField : uint32_t { children = 1, attributes = 2, user_object = 4 };
enum FunctionField : uint32_t { bound_inputs = 2, canonicalized_input_signature = 3 };
enum StructureField : uint32_t {
  tensor_spec_value = 33,
  list_value = 51,
  tuple_value = 52,
  dict_value = 53,
  named_tuple_value = 54
};
enum ReferenceField : uint32_t { node_id = 1, local_name = 2 };
enum ValueField : uint32_t { value_name = 1, checkpoint_key = 3 };

size_t object_number(int64_t number, size_t count) {
  if (number < 0 || static_cast<size_t>(number) >= count) {
    invalid("the object graph refers to object {} of {}", number, count);
  }
  return static_cast<size_t>(number);
}

// How many tensors a StructuredValue holds, or nothing if a dictionary has them under several keys.
std::optional<size_t> count_in_order(const Proto& structure, int depth = 0) {
  enum : uint32_t { values = 1, named_values = 2, pair_value = 2 };
  constexpr int deepest = 32;
  if (depth > deepest) return {};
  if (structure.has(tensor_spec_value)) return 1;
  std::vector<Proto> items =
      structure.message(structure.has(list_value) ? list_value : tuple_value).messages(values);
  for (const Proto& pair : structure.has(dict_value)
                               ? structure.message(dict_value).messages(values)
                               : structure.message(named_tuple_value).messages(named_values)) {
    items.push_back(pair.message(pair_value));
  }
  size_t total = 0;
  for (const Proto& item : items) {
    const std::optional<size_t> count = count_in_order(item, depth + 1);
    if (!count || (structure.has(dict_value) && total > 0 && *count > 0)) return {};
    total += *count;
  }
  return total;
}

}  // namespace

std::vector<CheckpointObject> read_checkpoint_objects(const Proto& graph) {
  const std::vector<Proto::Bytes> stored = graph.chunks(nodes);
  std::vector<CheckpointObject> objects;
  for (const Proto::Bytes bytes : stored) {
    const Proto message(bytes);
    CheckpointObject& object = objects.emplace_back();
    for (const Proto& child : message.messages(children)) {
      object.children.emplace_back(child.text(local_name),
                                   object_number(child.integer(node_id), stored.size()));
    }
    for (const Proto& value : message.messages(attributes)) {
      if (value.text(value_name) == "VARIABLE_VALUE") object.value_key = value.text(checkpoint_key);
    }
  }
  return objects;
}

SavedObjects::SavedObjects(Proto graph)
    : graph_(std::move(graph)), functions_(read_map(graph_, concrete_functions)) {}

Ints SavedObjects::captures(std::string_view function) const {
  const auto found = functions_.find(function);
  return found == functions_.end() ? Ints() : Proto(found->second).integers(bound_inputs);
}

bool SavedObjects::takes_sequence(std::string_view function) const {
  const auto found = functions_.find(function);
  return found != functions_.end() &&
         count_in_order(Proto(found->second).message(canonicalized_input_signature));
}

std::string_view SavedObjects::root_metadata() const {
  enum : uint32_t { metadata = 3 };
  const std::vector<Proto::Bytes> all = graph_.chunks(nodes);
  return all.empty() ? "" : Proto(all[0]).message(user_object).text(metadata);
}

std::map<std::string_view, Proto::Bytes> read_map(const Proto& message, uint32_t field) {
  enum : uint32_t { key = 1, value = 2 };
  std::map<std::string_view, Proto::Bytes> map;
  for (const Proto& entry : message.messages(field)) map[entry.text(key)] = entry.bytes(value);
  return map;
}

}  // namespace forerun::import::tensorflow
