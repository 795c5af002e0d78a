// The layers of an IR file, with its edges resolved and checked.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "import/openvino/attributes.h"

namespace forerun::import::openvino {

// An output of a layer, by the indices of both.
struct Endpoint {
  size_t layer = 0;
  size_t output = 0;
  bool operator==(const Endpoint&) const = default;
};

struct Port {
  int64_t id = 0;
  Shape shape;                 // As the file declares it.
  std::string_view precision;  // Empty if the port has none of its own.
  std::vector<std::string> names;
  std::optional<Endpoint> source;  // Of an input.
  bool is_read = false;            // Whether an edge starts at an output.
};

struct Network;

struct IrLayer : Layer {
  int64_t id = 0;
  std::string key;  // The type in lower case. A legacy Activation has that of its function.
  int opset = 0;    // 0 in a legacy file, and -1 if the operator is from no set of OpenVINO's.
  std::string_view precision;
  pugi::xml_node element;
  pugi::xml_node data;  // The element that holds its attributes.
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Network> bodies;  // That of a loop, or the two of an If.

  bool is_parameter() const { return key == "parameter" || key == "input"; }
  // The index of the input or the output that has this id.
  size_t input_index(int64_t port) const;
  size_t output_index(int64_t port) const;
};

struct Network {
  // `element` holds <layers> and <edges>, and outlives the network. A legacy body has no layers for
  // its inputs, so a Parameter is added for each port that no edge leads to.
  Network(pugi::xml_node element, bool legacy, std::string_view precision, int depth = 0);

  // What the port map or a back edge of a body refers to. Only legacy files give a port.
  size_t parameter_at(int64_t layer, int64_t port) const;
  Endpoint result_at(int64_t layer, int64_t port) const;

  const Port& port(Endpoint endpoint) const {
    return layers[endpoint.layer].outputs[endpoint.output];
  }

  bool legacy;
  std::vector<IrLayer> layers;  // In the file's order.
  std::vector<size_t> order;    // Each layer comes after those that it reads.

 private:
  void connect(const Attributes& edge);
  void sort();
  // The layer and the index of a port. Two layers may share an id, and their ports tell them apart.
  std::optional<Endpoint> find(int64_t layer, int64_t port, std::vector<Port> IrLayer::*side) const;
  size_t find(int64_t layer) const;

  std::multimap<int64_t, size_t> by_id_;
};

}  // namespace forerun::import::openvino
