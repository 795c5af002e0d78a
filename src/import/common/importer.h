// What every importer is given, and what it gives back.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "forerun/load_options.h"
#include "forerun/tensor_info.h"
#include "graph/graph.h"

namespace forerun::import {

class LayerTable;

// A model to import. The bytes stay valid until loading ends, so constants may point into them.
struct Source {
  std::span<const std::byte> bytes;  // Empty if `path` is a folder.
  std::string path;                  // Empty if the model comes from memory.
  const LoadOptions& options;
  Evaluator evaluator;
  LayerTable* layer_table = nullptr;  // Set where the model is inspected.

  // A constant over part of a file: in place if it is aligned, else a copy. `bytes` must have
  // exactly the size of the tensor. `owner` keeps a file other than this one mapped.
  static Tensor tensor(DType dtype, const Shape& shape, std::span<const std::byte> bytes,
                       const std::shared_ptr<const void>& owner = nullptr);
};

struct ImportedModel {
  std::string format;
  // Its inputs are `inputs` and then the state. Its outputs are `outputs` and then the next state.
  Graph graph;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  std::vector<Tensor> initial_state;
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
