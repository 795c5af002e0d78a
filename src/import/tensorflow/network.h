// The nodes of a GraphDef or of a function, with their inputs resolved.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/function_ref.h"
#include "import/common/protobuf.h"
#include "import/tensorflow/operators.h"

namespace forerun::import::tensorflow {

// One result of a node.
struct Endpoint {
  int node = 0;
  int result = 0;

  auto operator<=>(const Endpoint&) const = default;
};

// The fields of an AttrValue. Those of its list have the same numbers, but for `list_func`.
namespace attribute_field {
enum : uint32_t { list = 1, s, i, f, b, type, shape, tensor, list_func, func };
}

struct NodeDef {
  std::string_view name;
  std::string_view op;
  Proto message;
  std::vector<Endpoint> inputs;
  std::vector<int> controls;  // Nodes that must run first.

  // Its inputs and controls are left empty.
  static NodeDef parse(Proto::Bytes bytes);

  // The AttrValue of that name, which is empty if there is none.
  Proto attribute(std::string_view key) const;
  // The name of the function that an attribute holds.
  std::string_view function(std::string_view key) const;
  Attributes attributes() const;
  // All of the nodes that it waits for.
  std::vector<int> sources() const;
};

// Of a NameAttrList.
std::string_view function_name(const Proto& function);

struct Network {
  // A function's arguments are its first nodes.
  std::vector<NodeDef> nodes;
  std::unordered_map<std::string_view, int> indices;
  size_t argument_count = 0;
  // What a function returns, and the nodes that it runs for their effects.
  std::vector<Endpoint> results;
  std::vector<int> effects;

  static Network of_graph(const Proto& graph);
  static Network of_function(const Proto& function);

  // "node" or "node:1", and in a function "node:result:1".
  std::optional<Endpoint> find(std::string_view name) const;
};

enum class Mark : uint8_t { fresh, open, done };

// Visits the roots that are not done, each after all that it needs. Throws on a cycle.
void walk(const Network& network, const std::vector<int>& roots, std::vector<Mark>& marks,
          FunctionRef<std::vector<int>(int)> needs, FunctionRef<void(int)> visit);

// The number at the start of `text`, which is taken off it.
std::optional<int64_t> take_number(std::string_view& text);

}  // namespace forerun::import::tensorflow
