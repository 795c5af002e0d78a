// The messages that graphs and checkpoints share: number types, shapes and tensors.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "graph/builder.h"
#include "import/common/ops/fourier.h"
#include "import/common/protobuf.h"

namespace forerun::import::tensorflow {

// The fields by which a file is also recognised.
enum FileField : uint32_t { meta_graphs = 2 };
enum MetaGraphField : uint32_t {
  meta_info_def = 1,
  graph_def,
  saver_def,
  collection_def,
  signature_def,
  asset_file_def,
  object_graph_def
};
enum NodeField : uint32_t { node_name = 1, node_op = 2, node_input = 3, node_attr = 5 };

// The members of the enum DataType that are treated apart.
enum TypeCode : int64_t {
  string_code = 7,
  complex64_code = 8,
  bfloat16_code = 14,
  complex128_code = 18,
};

// bfloat16 is computed in float32, and the quantised types are the integers that they are.
std::optional<DType> find_dtype(int64_t code);
DType read_dtype(int64_t code);
std::string type_name(int64_t code);

// The extents of a TensorShapeProto. Empty where the rank is open.
std::optional<Ints> read_extents(const Proto& shape);
std::optional<Shape> read_shape(const Proto& shape);

// A tensor of the type with that code, from the bytes of its elements. Each string is the bytes
// whose number a varint gives: all the varints come first, and then `gap` bytes to skip.
Tensor read_elements(int64_t code, const Shape& shape, Proto::Bytes bytes,
                     const std::shared_ptr<const void>& owner, size_t gap = 0);
// False for a TensorProto that has a type and a shape alone.
bool lists_elements(const Proto& tensor);
// The strings that a TensorProto lists, if any.
std::vector<std::string_view> listed_texts(const Proto& tensor);

// A TensorProto. Only a complex one has an imaginary part.
Complex read_tensor(Builder& builder, const Proto& tensor,
                    const std::shared_ptr<const void>& owner);

}  // namespace forerun::import::tensorflow
