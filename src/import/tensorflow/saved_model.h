// The parts of a SavedModel that inference needs.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "import/common/protobuf.h"
#include "import/tensorflow/object_graph.h"
#include "platform/model_files.h"

namespace forerun::import::tensorflow {

class Checkpoint;

// An input or output of a signature.
struct SignatureTensor {
  std::string key;
  std::string_view tensor;  // Empty if it is sparse or ragged.
  int64_t type_code = 0;    // With 0, the type and the shape are those of its placeholder.
  Proto shape;
  std::vector<std::string> aliases;
};

// Each list is sorted by key, with the numbers in the keys in their order.
struct Signature {
  std::vector<SignatureTensor> inputs;
  std::vector<SignatureTensor> outputs;
};

// A frozen graph is one of these with nothing but `graph`.
struct SavedModel {
  Proto graph;
  std::string_view version;
  // The nodes that restore the variables and then fill the tables.
  std::vector<std::string_view> initializers;
  std::map<std::string, Signature, std::less<>> signatures;
  SavedObjects objects;
  // The tensors that are fed the names of assets, each with that name.
  std::vector<std::pair<std::string_view, std::string_view>> assets;
  // The values of the constants that hold none, by name. TensorFlow.js keeps them apart.
  std::optional<std::map<std::string, Tensor, std::less<>>> constants;

  io::ModelFiles* files = nullptr;
  // What keeps the graph's bytes alive, where they are not those of the `Source`.
  std::shared_ptr<const void> owner;
  std::shared_ptr<Checkpoint> checkpoint;  // May be null.

  // Without a name, it is "serving_default", or else the only one. One that is not `needed` is
  // empty where that leaves a choice.
  Signature signature(std::string_view name, bool needed) const;
};

// Of a SavedModel's graphs, the one that is tagged for serving and for the fewest devices, or else
// the first. A .meta file is one such graph.
Proto choose_meta_graph(const Proto& file);

SavedModel read_meta_graph(const Proto& graph);

}  // namespace forerun::import::tensorflow
