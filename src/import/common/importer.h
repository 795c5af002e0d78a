// What every importer is given, and what it gives back.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "forerun/load_options.h"
#include "forerun/tensor_info.h"
#include "graph/graph.h"
#include "io/bytes.h"

namespace forerun::io {
class ModelFiles;
}

namespace forerun::import {

class LayerTable;
struct Specializer;

// A model to import. The bytes stay valid until loading ends, so constants may point into them.
struct Source {
  std::span<const std::byte> bytes;  // Empty if `path` is a folder.
  std::string path;                  // Empty if the model comes from memory.
  const LoadOptions& options;
  Evaluator evaluator;
  LayerTable* layer_table = nullptr;  // Set where the model is inspected.
  io::ModelFiles* files = nullptr;    // Opens and records the files beside the model.
};

struct ImportedModel {
  std::string format;
  // Its inputs are `inputs` and then the state. Its outputs are `outputs` and then the next state.
  Graph graph;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  std::vector<Tensor> initial_state;
  std::vector<std::string> state_names;  // One for each of `initial_state`. May be empty.
  // The names of inputs that the file declares and the outputs do not need. Feeding one is no
  // error.
  std::vector<std::string> ignored_inputs;
  Metadata metadata;
  // The entry points that `LoadOptions::signature` may name.
  std::vector<std::string> signatures;
  // False where the file does not record the order in which the model took its inputs.
  bool input_order_known = true;
  // True where the file does not say whether its state is meant to pass from one run to the next.
  bool state_is_doubtful = false;
  // Set where the graph depends on the inputs of a run, as TorchScript's does. The stated shapes
  // are then only examples, and `graph` is the one for them, or has no outputs if there are none.
  std::shared_ptr<const Specializer> specializer;
};

struct Importer {
  std::string_view name;
  // Whether the content looks like this format. Quick, and never throws on foreign content.
  bool (*recognizes)(const Source&);
  ImportedModel (*import)(const Source&);
  // The names of the layers or operators that it knows.
  std::vector<std::string> (*operators)();
};

}  // namespace forerun::import
