#include "import/tensorflow/object_graph.h"

#include "core/fail.h"

namespace forerun::import::tensorflow {
namespace {

enum GraphField : uint32_t { nodes = 1, concrete_functions = 2 };
enum ObjectField : uint32_t { children = 1, attributes = 2 };
enum ReferenceField : uint32_t { node_id = 1, local_name = 2 };
enum ValueField : uint32_t { value_name = 1, checkpoint_key = 3 };

size_t object_number(int64_t number, size_t count) {
  if (number < 0 || static_cast<size_t>(number) >= count) {
    invalid("the object graph refers to object {} of {}", number, count);
  }
  return static_cast<size_t>(number);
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

}  // namespace forerun::import::tensorflow
