// Walks the nodes of a graph, a subgraph or a function, and knows what each name stands for there.
#pragma once

#include <unordered_map>

#include "import/common/translator.h"
#include "import/onnx/file.h"
#include "import/onnx/tensors.h"

namespace forerun::import::onnx {

class Scope {
 public:
  // What all the scopes of one import share.
  struct Import {
    const ModelDef& model;
    Translator& translator;
    TensorReader tensors;
    int64_t nodes_read = 0;
  };

  // The scope of the model's own graph.
  explicit Scope(Import& import) : import_(import), opsets_(&import.model.opsets) {}

  Translator& translator() const { return import_.translator; }
  Builder& builder() const { return import_.translator.builder(); }
  TensorReader& tensors() const { return import_.tensors; }

  // Declares the model's inputs, adds its nodes and declares its outputs.
  void run_model();
  // Adds the nodes of a graph that sees the names of this one, and gives its outputs.
  Values run_subgraph(const GraphDef& graph, const Values& inputs);

 private:
  Scope inner() const;
  void define(std::string_view name, Value value);
  Value find(std::string_view name) const;
  // One value that is refused, under the given name and kind, if `make` fails.
  Value attempt(std::string_view name, std::string_view kind, FunctionRef<Value()> make) const;

  void add_initializers(const GraphDef& graph);
  void add_nodes(const GraphDef& graph);
  Values outputs_of(const GraphDef& graph) const;
  Values run_node(const NodeDef& node, const Values& inputs);
  Values run_function(const NodeDef& node, const FunctionDef& function, const Values& inputs);
  AttributeDefs resolve(const AttributeDefs& attributes) const;
  const FunctionDef* find_function(const NodeDef& node) const;
  void add_unknown_within(const NodeDef& node, Values& refusals) const;

  Import& import_;
  const Opsets* opsets_;
  const Scope* outer_ = nullptr;              // Of a subgraph.
  const AttributeDefs* arguments_ = nullptr;  // The attributes of the function that this is in.
  int depth_ = 0;
  std::unordered_map<std::string_view, Value> values_;
};

}  // namespace forerun::import::onnx
