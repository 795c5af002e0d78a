#include "import/tflite/tensors.h"

#include <algorithm>

#include "import/common/importer.h"
#include "io/bytes.h"

namespace forerun::import::tflite {
namespace {

using schema::ElementType;

// The first element of each byte is in its lowest bits.
Tensor unpack(DType dtype, const Shape& shape, int bits, std::span<const std::byte> bytes) {
  const int per_byte = 8 / bits;
  const int64_t count = shape.count();
  if (divide_up(count, per_byte) != std::ssize(bytes)) {
    invalid("{} bytes do not hold {} integers of {} bits", bytes.size(), count, bits);
  }
  Tensor result(dtype, shape);
  auto* values = static_cast<uint8_t*>(result.data());
  for (int64_t i = 0; i < count; ++i) {
    const auto top = static_cast<uint8_t>(bytes[i / per_byte] << (8 - bits - i % per_byte * bits));
    values[i] = (dtype == DType::int8 ? static_cast<int8_t>(top) : top) >> (8 - bits);
  }
  return result;
}

Tensor read_elements(const schema::TensorRecord& record, const Shape& shape,
                     std::span<const std::byte> bytes) {
  const DType dtype = dtype_of_record(record);
  switch (record.type()) {
    case ElementType::INT2: return unpack(dtype, shape, 2, bytes);
    case ElementType::INT4:
    case ElementType::UINT4: return unpack(dtype, shape, 4, bytes);
    case ElementType::BFLOAT16:
      return tensor_over(DType::bfloat16, shape, bytes).cast(DType::float32);
    default: return tensor_over(dtype, shape, bytes);
  }
}

}  // namespace

DType dtype_of_record(const schema::TensorRecord& record) {
  switch (record.type()) {
    case ElementType::FLOAT16: return DType::float16;
    case ElementType::BFLOAT16:
    case ElementType::FLOAT32: return DType::float32;
    case ElementType::FLOAT64: return DType::float64;
    case ElementType::INT2:
    case ElementType::INT4:
    case ElementType::INT8: return DType::int8;
    case ElementType::INT16: return DType::int16;
    case ElementType::RESOURCE:  // A variable's number.
    case ElementType::INT32: return DType::int32;
    case ElementType::INT64: return DType::int64;
    case ElementType::UINT4:
    case ElementType::UINT8: return DType::uint8;
    case ElementType::UINT16: return DType::uint16;
    case ElementType::UINT32: return DType::uint32;
    case ElementType::UINT64: return DType::uint64;
    case ElementType::BOOL: return DType::boolean;
    default:
      unsupported("type {} ({}) is not supported here", static_cast<int>(record.type()),
                  EnumNameElementType(record.type()));
  }
}

Shape shape_of_record(const schema::TensorRecord& record) {
  const Ints extents = to_ints(record.shape());
  for (const int64_t extent : extents) {
    if (extent < 0) invalid("the shape {} has a negative extent", list_text(extents));
  }
  return Shape(extents);
}

Shape open_shape_of_record(const schema::TensorRecord& record) {
  Ints extents = to_ints(length(record.open_shape()) > 0 ? record.open_shape() : record.shape());
  for (int64_t& extent : extents) extent = std::max(extent, Shape::free);
  return Shape(extents);
}

bool is_quantized(const schema::TensorRecord& record) {
  const schema::Scaling* scaling = record.scaling();
  if (scaling == nullptr || !is_integer(dtype_of_record(record))) return false;
  if (scaling->scheme_type() != schema::Scheme::NONE) return true;
  // Converters write one scale of 0 for "none".
  return length(scaling->scales()) > 1 ||
         (length(scaling->scales()) == 1 && scaling->scales()->Get(0) != 0);
}

std::optional<Quantization> quantization_of(const schema::TensorRecord& record) {
  if (!is_quantized(record) || length(record.scaling()->scales()) != 1) return {};
  const Ints zero_points = to_ints(record.scaling()->zero_points());
  return Quantization{record.scaling()->scales()->Get(0),
                      zero_points.empty() ? 0 : static_cast<int32_t>(zero_points[0])};
}

Tensor read_constant(const schema::TensorRecord& record, std::span<const std::byte> bytes) {
  const Shape shape = shape_of_record(record);
  if (record.sparsity() == nullptr) return read_elements(record, shape, bytes);
  const auto stored = static_cast<int64_t>(bytes.size() / size_of(dtype_of_record(record)));
  return densify(*record.sparsity(), shape, read_elements(record, {stored}, bytes));
}

}  // namespace forerun::import::tflite
