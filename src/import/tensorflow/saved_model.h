// The parts of a SavedModel that inference needs.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "import/common/protobuf.h"

namespace forerun::import::tensorflow {

class Checkpoint;

// An input or output of a signature.
struct SignatureTensor {
  std::string key;
  std::string_view tensor;  // Empty if it is sparse or ragged.
  int64_t type_code = 0;
  Proto shape;
};

// A frozen graph is one of these with nothing but `graph`.
struct SavedModel {
  Proto graph;
  std::string_view version;
  // The nodes that restore the variables and then fill the tables.
  std::vector<std::string_view> initializers;
  // Of the signature, each sorted by key.
  std::vector<SignatureTensor> inputs;
  std::vector<SignatureTensor> outputs;
  // The tensors that are fed the names of assets, each with that name.
  std::vector<std::pair<std::string_view, std::string_view>> assets;
  std::string path;  // Of the file or the folder.
  // What keeps the graph's bytes mapped, where they are not those of the `Source`.
  std::shared_ptr<const void> owner;
  std::shared_ptr<Checkpoint> checkpoint;  // May be null.
};

// Of a SavedModel's graphs, the one that is tagged for serving and for the fewest devices, or else
// the first. A .meta file is one such graph.
Proto choose_meta_graph(const Proto& file);

// Without a name, the signature is "serving_default", or else the only one. Where the caller names
// the outputs, none is needed.
SavedModel read_meta_graph(const Proto& graph, std::string_view signature, bool needs_signature);

}  // namespace forerun::import::tensorflow
