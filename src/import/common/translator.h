// The part of importing that all formats share: named tensors, cuts, state, and refusals.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/function_ref.h"
#include "graph/builder.h"
#include "import/common/importer.h"

namespace forerun::import {

// An importer calls `input` for each input, then `layer` or `unknown_layer` for each layer in
// order, with `name` on what it gives, then `output` for each output, then `finish`.
class Translator {
 public:
  explicit Translator(const Source& source);

  Builder& builder() { return builder_; }
  const LoadOptions& options() const { return options_; }

  // Declares and names an input. The model takes it if an output needs it or if it is `required`,
  // unless the user's cuts leave it unused.
  Value input(const TensorInfo& info, bool required = true);

  // Makes `value` known to users by `name`, and gives the value to go on with: a new input if the
  // user feeds that name. A value may have several names. Names within bodies are not offered.
  Value name(const std::string& name, Value value,
             const std::optional<Quantization>& quantization = {});

  // Adds the nodes of one layer by calling `lower`, whose errors get the layer's name. If `lower`
  // fails, or an operand comes from a layer that did, gives `result_count` placeholders instead.
  // The failure is reported by `finish`, and only if an output needs the layer.
  Values layer(const Layer& layer, const Values& operands, size_t result_count,
               FunctionRef<Values()> lower);
  // The same for a layer of a kind that the importer lacks.
  Values unknown_layer(const Layer& layer, const Values& operands, size_t result_count);
  static bool is_refused(Value value);

  // Declares state that is kept from run to run, and gives its index. `state` is its value at this
  // point of the graph, and what it is at the end is what the next run starts with.
  // State whose shape changes has a looser `type` than its initial value.
  size_t add_state(const Tensor& initial, const std::optional<Type>& type = {});
  Value& state(size_t index) { return states_[index].current; }

  // Declares the next of the model's own outputs.
  void output(const std::string& name, Value value,
              const std::optional<Quantization>& quantization = {});

  // Throws if the outputs need a refused layer, with all unknown kinds listed in one message.
  ImportedModel finish(const std::string& format);

 private:
  struct Port {
    std::string name;
    Value value;
    std::optional<Quantization> quantization;
    bool required = false;
  };
  struct State {
    Tensor initial;
    Value first;
    Value current;
  };

  static TensorInfo describe(const Port& port);
  const Port& find(const std::string& name) const;
  void fill_layer_table(const std::string& format, const std::vector<Port>& inputs,
                        const std::vector<Port>& outputs, const std::set<ValueId>& needed) const;

  const LoadOptions& options_;
  LayerTable* layer_table_;
  Builder builder_;
  std::unordered_map<std::string, Port> named_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::vector<State> states_;
  bool has_cuts_ = false;
};

}  // namespace forerun::import
