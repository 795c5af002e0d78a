// Reads what a TFLite file says of one tensor: its type, its scale and its constant value.
#pragma once

#include <optional>

#include "forerun/tensor.h"
#include "forerun/tensor_info.h"
#include "graph/builder.h"
#include "import/tflite/file.h"

namespace forerun::import::tflite {

// Integers of under 8 bits widen to 8, and bfloat16 to float32.
DType dtype_of_record(const schema::TensorRecord& record);
Shape shape_of_record(const schema::TensorRecord& record);
// The same, with the extents that a caller may choose left free.
Shape open_shape_of_record(const schema::TensorRecord& record);

// Whether the tensor holds integers that stand for real numbers.
bool is_quantized(const schema::TensorRecord& record);
// Empty unless one scale serves the whole tensor.
std::optional<Quantization> quantization_of(const schema::TensorRecord& record);

// The dense value of a tensor whose buffer holds `bytes`. A complex one has its two parts on a
// further axis.
Value read_constant(Builder& builder, const schema::TensorRecord& record,
                    std::span<const std::byte> bytes);

// The tensor of `shape` whose stored elements are `values`, and whose others are zero.
Tensor densify(const schema::Sparsity& sparsity, const Shape& shape, const Tensor& values);

}  // namespace forerun::import::tflite
