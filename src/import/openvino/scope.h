// Translates the layers of one network: the model's own, or a body.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "import/common/translator.h"
#include "import/openvino/network.h"
#include "import/openvino/weights.h"

namespace forerun::import::openvino {

// What all networks of a file share.
struct Session {
  struct Variable {
    size_t state;
    Value at_start;
  };

  explicit Session(const Source& source) : translator(source), weights(source) {}

  Translator translator;
  Weights weights;
  std::map<std::string, Variable, std::less<>> variables;
  int64_t layer_count = 0;  // Translated so far.
};

class Scope {
 public:
  Scope(Session& session, const Network& network);

  Session& session() const { return session_; }
  const Network& network() const { return network_; }

  // Translates the model's own network, and declares its inputs, outputs and names.
  void translate_model(int64_t version, pugi::xml_node preprocessing);

  // Gives a body's Parameter its value.
  void feed(size_t parameter, Value value) { values_[parameter] = {value}; }
  // Whether `wanted` can be computed from the Parameters that have been fed.
  bool can_compute(const std::vector<Endpoint>& wanted) const;
  // Translates as much of a body as `wanted` needs.
  Values compute(const std::vector<Endpoint>& wanted);

  // An output of a layer that has been translated.
  Value value(Endpoint endpoint) const { return values_[endpoint.layer][endpoint.output]; }

 private:
  std::vector<size_t> needed_for(const std::vector<Endpoint>& wanted) const;
  void translate(size_t index);
  Value declare_input(const IrLayer& layer);
  void preprocess(pugi::xml_node element);
  std::vector<std::string> all_names(const IrLayer& layer, size_t output) const;
  void declare_names(size_t index);
  void assign_variables();
  void declare_outputs(int64_t version);

  Session& session_;
  const Network& network_;
  std::vector<Values> values_;  // By layer.
  std::set<std::string_view> tensor_names_;
};

}  // namespace forerun::import::openvino
