// The Python objects that TensorFlow 2 saved. A checkpoint lists them with the keys of their
// values, and a SavedModel lists them, under the same numbers, with their functions.
#pragma once

#include <cstddef>
#include <string>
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

}  // namespace forerun::import::tensorflow
