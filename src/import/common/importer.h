// What every importer is given, and what it gives back.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "forerun/load_options.h"
#include "forerun/tensor_info.h"
#include "graph/graph.h"
#include "io/bytes.h"

namespace forerun::import {

class LayerTable;

// A model to import. The bytes stay valid until loading ends, so constants may point into them.
struct Source {
  std::span<const std::byte> bytes;  // Empty if `path` is a folder.
  std::string path;                  // Empty if the model comes from memory.
  const LoadOptions& options;
  Evaluator evaluator;
  LayerTable* layer_table = nullptr;  // Set where the model is inspected.
};

struct ImportedModel {
  std::string format;
  // Its inputs are `inputs` and then the state. Its outputs are `outputs` and then the next state.
  Graph graph;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  std::vector<Tensor> initial_state;
  Metadata metadata;
  // The entry points that `LoadOptions::signature` may name.
  std::vector<std::string> signatures;
  // False where the file does not record the order in which the model took its inputs.
  bool input_order_known = true;
  // True where the file does not say whether its state is meant to pass from one run to the next.
  bool state_is_doubtful = false;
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
