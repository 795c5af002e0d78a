// The messages of an ONNX file as plain structs. Names and tensors point into the file's bytes.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "forerun/tensor_info.h"
#include "import/common/attributes.h"
#include "import/common/protobuf.h"

namespace forerun::import::onnx {

using Names = std::vector<std::string_view>;

struct GraphDef;

// What an attribute's `Object` may hold. The first two are valid only during the import.
struct TensorDef {
  Proto::Bytes message;
  bool sparse = false;
};
using Body = std::shared_ptr<const GraphDef>;
// Within a function, stands for the caller's attribute of that name.
struct Reference {
  std::string name;
};

using AttributeDefs = std::vector<Attributes::Entry>;

struct NodeDef {
  std::string_view name;
  std::string_view domain;  // Empty for the default one.
  std::string_view op_type;
  std::string_view overload;
  Names inputs;  // An empty name leaves one out.
  Names outputs;
  AttributeDefs attributes;
};

struct InputDef {
  std::string_view name;
  Proto::Bytes type_message;
};

struct InitializerDef {
  std::string_view name;
  TensorDef tensor;
};

struct GraphDef {
  std::vector<InputDef> inputs;
  std::vector<InitializerDef> initializers;
  std::vector<NodeDef> nodes;  // Each comes after those whose results it reads.
  Names outputs;
  Names captures;  // What it reads of the graphs around it.
};

// The version of each domain.
using Opsets = std::map<std::string_view, int64_t>;

struct FunctionDef {
  GraphDef body;
  AttributeDefs defaults;
  Opsets opsets;
};

struct ModelDef {
  Opsets opsets;
  GraphDef graph;
  std::map<std::string, FunctionDef> functions;  // By `function_key`.
  Metadata metadata;
};

std::string function_key(std::string_view domain, std::string_view name, std::string_view overload);

ModelDef parse_model(Proto::Bytes bytes);

}  // namespace forerun::import::onnx
