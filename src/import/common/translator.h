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
  // unless the user's cuts leave it unused. It has the shape in `LoadOptions::shapes`, if any.
  Value input(const TensorInfo& info, bool required = true);
  // The same where `describe` may throw, as on a type that Forerun lacks. That is reported only if
  // an output needs the input.
  Value try_input(const std::string& name, FunctionRef<TensorInfo()> describe,
                  bool required = true);
  // Whether an input so far has been given a shape that the file does not admit. The shapes that
  // the file declares for other tensors then no longer hold.
  bool is_reshaped() const { return is_reshaped_; }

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
  // State whose shape changes has a looser `type` than its initial value. State with a `name`
  // may be read by another signature, so the whole model keeps it wherever it is changed.
  size_t add_state(const Tensor& initial, const std::optional<Type>& type = {},
                   std::string name = {});
  Value& state(size_t index) { return states_[index].current; }

  // Declares the next of the model's own outputs.
  void output(const std::string& name, Value value,
              const std::optional<Quantization>& quantization = {},
              std::vector<std::string> aliases = {}, std::vector<std::string> labels = {});

  // Names the places along the last axis of any output that is `value`.
  void label(Value value, std::vector<std::string> labels);
  // What the file says of itself. `classes`, or else the class names under the usual keys, become
  // the labels of the outputs that have an entry for each.
  void set_metadata(Metadata metadata, std::vector<std::string> classes = {});

  // Throws if the outputs need a refused layer, with all unknown kinds listed in one message.
  // `advice` is the best way round an unknown kind in this format, as a clause: "save it with ...".
  ImportedModel finish(const std::string& format, std::string_view advice = {});

 private:
  struct Port {
    std::string name;
    Value value;
    std::optional<Quantization> quantization;
    std::vector<std::string> aliases;
    std::vector<std::string> labels;
    bool required = false;

    bool is_named(const std::string& wanted) const;
    // Makes `wanted` its name, and the name so far an alias.
    void rename(const std::string& wanted);
  };
  struct State {
    Tensor initial;
    Value first;
    Value current;
    std::string name;
  };

  static TensorInfo describe(const Port& port);
  const Port& find(const std::string& name) const;
  bool is_fed(const std::string& name) const;
  std::optional<Shape> shape_for(const Port& input, const std::optional<Shape>& stated);
  void check_shapes(const std::vector<Port>& taken) const;
  std::vector<Port> wanted_outputs() const;
  std::vector<std::string> names_of(const Values& values) const;
  void fill_layer_table(const std::string& format, const std::vector<Port>& inputs,
                        const std::vector<Port>& outputs, const std::set<ValueId>& needed) const;

  const LoadOptions& options_;
  LayerTable* layer_table_;
  Builder builder_;
  std::unordered_map<std::string, Port> named_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::vector<State> states_;
  std::vector<std::string> refused_inputs_;
  std::unordered_map<ValueId, std::vector<std::string>> labels_;
  Metadata metadata_;
  std::vector<std::string> classes_;
  bool has_cuts_ = false;
  bool is_reshaped_ = false;
};

}  // namespace forerun::import
