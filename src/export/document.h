// An ONNX model that is about to be written.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "forerun/tensor_info.h"
#include "graph/builder.h"
#include "import/common/attributes.h"

namespace forerun::exporter {

// An index into `Document::names`, so that a tensor can be renamed once it has been used.
using Name = int32_t;
inline constexpr Name no_name = -1;

using Attributes = std::vector<import::Attributes::Entry>;

struct Port {
  Name name;
  Type type;
};

struct GraphProto;

struct NodeProto {
  std::string name;
  std::string type;  // With its domain, if it has one: "com.microsoft.QGemm".
  Attributes attributes;
  std::vector<Name> inputs;
  std::vector<Name> outputs;
  std::vector<GraphProto> bodies;
};

struct GraphProto {
  std::string role;  // Of a body, the name of its attribute.
  std::vector<NodeProto> nodes;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

struct Initializer {
  Name name;
  Value value;  // A constant, which is computed only as it is written.
  bool has_4_bits = false;
};

struct Document {
  int64_t opset = 18;
  std::vector<std::string> names;
  GraphProto graph;
  std::vector<Initializer> initializers;  // Subgraphs read these too.
  Metadata metadata;
};

// The number of a type in TensorProto.DataType.
int64_t type_code(DType dtype);

std::filesystem::path side_file_of(const std::filesystem::path& path);

// Writes the weights to the side file if the model would pass `largest_file` bytes with them.
// Gives the bytes written. A failure leaves the files that were there as they were.
uint64_t write(const Document& document, const std::filesystem::path& path, uint64_t largest_file);

}  // namespace forerun::exporter
