#include "import/tflite/tensors.h"

#include <algorithm>

#include "core/strings.h"
#include "graph/arithmetic.h"
#include "graph/compressed.h"
#include "io/bytes.h"

namespace forerun::import::tflite {
namespace {

using schema::ElementType;

// The first element of each byte is in its lowest bits.
Value read_packed(Builder& builder, DType dtype, const Shape& shape, int bits,
                  std::span<const std::byte> bytes) {
  if (divide_up(shape.count(), 8 / bits) != std::ssize(bytes)) {
    invalid("{} bytes do not hold {} integers of {} bits", bytes.size(), shape.count(), bits);
  }
  const Value packed = builder.constant(tensor_over(DType::uint8, {std::ssize(bytes)}, bytes));
  return unpack_integers(packed, bits, dtype == DType::int8, shape);
}

// The count comes first, then the offset of each string and of the end, and then the strings.
Tensor read_strings(const Shape& shape, std::span<const std::byte> bytes) {
  const int64_t count = shape.count();
  if (count == 0) return string_tensor(shape, {});
  if (count > std::ssize(bytes) / 4 - 2)
    invalid("{} bytes do not hold {} strings", bytes.size(), count);
  const Ints offsets =
      to_integers(tensor_over(DType::uint32, {count + 1}, bytes.subspan(4, 4 * (count + 1))));
  if (!std::ranges::is_sorted(offsets) || offsets.back() > std::ssize(bytes)) {
    invalid("its strings lie outside its {} bytes", bytes.size());
  }
  Strings strings;
  for (int64_t index = 0; index < count; ++index) {
    strings.emplace_back(
        as_text(bytes.subspan(offsets[index], offsets[index + 1] - offsets[index])));
  }
  return string_tensor(shape, std::move(strings));
}

Value read_elements(Builder& builder, const schema::TensorRecord& record, Shape shape,
                    std::span<const std::byte> bytes) {
  switch (record.type()) {
    case ElementType::INT2: return read_packed(builder, DType::int8, shape, 2, bytes);
    case ElementType::INT4: return read_packed(builder, DType::int8, shape, 4, bytes);
    case ElementType::UINT4: return read_packed(builder, DType::uint8, shape, 4, bytes);
    case ElementType::STRING: return builder.constant(read_strings(shape, bytes));
    case ElementType::BFLOAT16:
      return cast(builder.constant(tensor_over(DType::bfloat16, shape, bytes)), DType::float32);
    case ElementType::COMPLEX64:
      shape.push_back(2);
      return builder.constant(tensor_over(DType::float32, shape, bytes));
    default: return builder.constant(tensor_over(dtype_of_record(record), shape, bytes));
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
    case ElementType::STRING: return DType::string;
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
  if (scaling == nullptr || record.type() == ElementType::VARIANT ||
      !is_integer(dtype_of_record(record)))
    return false;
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

Value read_constant(Builder& builder, const schema::TensorRecord& record,
                    std::span<const std::byte> bytes) {
  const Shape shape = shape_of_record(record);
  if (record.sparsity() == nullptr) return read_elements(builder, record, shape, bytes);
  const DType dtype = dtype_of_record(record);
  if (dtype == DType::string) unsupported("sparse strings");
  const auto stored = static_cast<int64_t>(bytes.size() / size_of(dtype));
  return builder.constant(
      densify(*record.sparsity(), shape, read_elements(builder, record, {stored}, bytes).tensor()));
}

}  // namespace forerun::import::tflite
