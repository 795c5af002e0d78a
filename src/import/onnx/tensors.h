// ONNX's number types and tensors, in the file or beside it.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "graph/builder.h"
#include "import/onnx/file.h"
#include "import/onnx/ops/sequences.h"
#include "platform/model_files.h"

namespace forerun::import::onnx {

// The type with this number in TensorProto.DataType. One that Forerun lacks is refused by name.
DType dtype_from(int64_t code);

// The type of an input, from its TypeProto.
Type type_from(const Proto& message);
// The number of axes that a TypeProto lists.
size_t declared_rank(const Proto& message);

// (contents...) Stands for a value that is no tensor of ours, and that only the operators which
// expect it may read. None is left in an imported graph.
struct Wrapped {
  static constexpr std::string_view name = "Wrapped";
  static constexpr Folding folding = Folding::never;
  enum Kind : uint8_t {
    sequence,  // Its items.
    packed,    // A sequence in the form of ops/packed_sequence.h.
    narrow,    // One tensor of integers with fewer than 8 bits, each widened to a byte.
  };
  Kind kind = sequence;
  int bits = 0;
  Items items = {};  // Of a sequence.
  Types infer(const Operands& /*in*/) const { return {{}}; }
};

// Throws, as unsupported, if the value is wrapped.
Value expect_tensor(Value value);

class TensorReader {
 public:
  TensorReader(Builder& builder, io::ModelFiles& files) : builder_(builder), files_(files) {}

  // bfloat16 becomes float32, and narrow integers are `Wrapped`.
  Value read(const TensorDef& tensor);

 private:
  Value dense(const Proto& message);
  Value sparse(const Proto& message);
  Tensor stored(const Proto& message, DType dtype, const Shape& shape);
  Tensor from_side_file(const Proto& message, DType dtype, const Shape& shape);

  Builder& builder_;
  io::ModelFiles& files_;
  std::map<std::string, std::shared_ptr<const io::MappedFile>> side_files_;
};

}  // namespace forerun::import::onnx
