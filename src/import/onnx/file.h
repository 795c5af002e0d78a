// The messages of an ONNX file as plain structs. Names and tensors point into the file's bytes.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "import/common/protobuf.h"

namespace forerun::import::onnx {

using Names = std::vector<std::string_view>;

struct GraphDef;

struct Attribute {
  // As in the format, where a list's kind is 5 more than its elements'.
  enum Kind : uint8_t {
    real = 1,
    integer,
    text,
    tensor,
    graph,
    reals,
    integers,
    texts,
    sparse = 11
  };

  std::string name;
  int64_t kind = 0;
  // A single number or text is a list of one.
  std::vector<float> real_values;
  Ints integer_values;
  std::vector<std::string> text_values;
  // These two are valid only during the import.
  Proto::Bytes tensor_message;
  std::shared_ptr<const GraphDef> body;
  // Within a function, the attribute of the caller that stands here.
  std::string reference;
};

using Attributes = std::vector<Attribute>;

struct NodeDef {
  std::string_view name;
  std::string_view domain;  // Empty for the default one.
  std::string_view op_type;
  std::string_view overload;
  Names inputs;  // An empty name leaves one out.
  Names outputs;
  Attributes attributes;
};

struct InputDef {
  std::string_view name;
  Proto::Bytes type_message;
};

struct InitializerDef {
  std::string_view name;
  Proto::Bytes message;
  bool sparse = false;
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
  Attributes defaults;
  Opsets opsets;
};

struct ModelDef {
  Opsets opsets;
  GraphDef graph;
  std::map<std::string, FunctionDef> functions;  // By `function_key`.
};

std::string function_key(std::string_view domain, std::string_view name, std::string_view overload);

ModelDef parse_model(Proto::Bytes bytes);

}  // namespace forerun::import::onnx
