// The Python objects that TensorFlow 2 saved. A checkpoint lists them with the keys of their
// values, and a SavedModel lists them, under the same numbers, with their functions.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "import/common/protobuf.h"

namespace forerun::import::tensorflow {

// The first is the object that was saved.
struct CheckpointObject {
  std::vector<std::pair<std::string, size_t>> children;  // Each attribute's name and object.
  std::string value_key;                                 // Of a variable.
};

// Every child is one of the objects that are given back. They may form cycles.
std::vector<CheckpointObject> read_checkpoint_objects(const Proto& graph);

// The objects of a SavedModel. One from TensorFlow 1 has none.
class SavedObjects {
 public:
  SavedObjects() = default;
  explicit SavedObjects(Proto graph);

  // The objects that a function takes after its own arguments: its variables, tables and constants.
  Ints captures(std::string_view function) const;
  // Whether the function is known, and its arguments have an order that their keys did not give.
  bool takes_sequence(std::string_view function) const;
  // The JSON in which Keras up to TensorFlow 2.4 describes the model.
  std::string_view root_metadata() const;

 private:
  Proto graph_;
  std::map<std::string_view, Proto::Bytes> functions_;
};

// The entries of a field that maps texts to messages.
std::map<std::string_view, Proto::Bytes> read_map(const Proto& message, uint32_t field);

}  // namespace forerun::import::tensorflow
