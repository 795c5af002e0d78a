#include "import/onnx/tensors.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/compressed.h"
#include "graph/ops/bitcast.h"
#include "import/common/importer.h"
#include "import/onnx/fields.h"
#include "io/bytes.h"

namespace forerun::import::onnx {
namespace {

constexpr size_t small_bytes = 1 << 16;

Shape shape_from(const Ints& extents) {
  if (std::any_of(extents.begin(), extents.end(), [](int64_t extent) { return extent < 0; })) {
    invalid("a tensor has the shape {}", list_text(extents));
  }
  return Shape(extents);
}

uint64_t parse_size(std::string_view key, std::string_view text) {
  uint64_t size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  if (error != std::errc() || end != text.data() + text.size()) {
    invalid("the {} in a side file is \"{}\", expected a whole number", key, text);
  }
  return size;
}

// Every type but float32 and float64 is listed as varints, whose low bytes hold its bits.
Tensor from_varints(const Ints& numbers, DType dtype, const Shape& shape) {
  if (std::ssize(numbers) != shape.count()) {
    invalid("a tensor of shape {} lists {} numbers", shape, numbers.size());
  }
  Tensor tensor(dtype, shape);
  auto* next = static_cast<std::byte*>(tensor.data());
  for (const int64_t number : numbers) {
    std::memcpy(next, &number, size_of(dtype));
    next += size_of(dtype);
  }
  return tensor;
}

Tensor from_texts(const Proto& message, const Shape& shape) {
  const std::vector<std::string_view> texts = message.texts(tensor_field::string_data);
  if (std::ssize(texts) != shape.count()) {
    invalid("a tensor of shape {} lists {} strings", shape, texts.size());
  }
  Tensor tensor(DType::string, shape);
  std::ranges::copy(texts, static_cast<std::string*>(tensor.data()));
  return tensor;
}

}  // namespace

DType dtype_from(int64_t code) {
  if (code >= 1 && code <= std::ssize(dtypes_by_code)) return dtypes_by_code[code - 1];
  switch (code) {
    case data_type::complex64:
    case data_type::complex128: unsupported("complex numbers are not supported");
    case data_type::bfloat16: unsupported("bfloat16 is supported only in weights");
    case data_type::uint4:
    case data_type::int4:
    case data_type::uint2:
    case data_type::int2:
      unsupported("integers of fewer than 8 bits are supported only in weights");
    default: break;
  }
  if (code <= 0) invalid("the number type {} is undefined", code);
  unsupported("floats of 8 bits or fewer, and later types (this is type {}), are not supported",
              code);
}

Type type_from(const Proto& message) {
  if (!message.has(type_field::tensor_type)) {
    unsupported("only tensors can be inputs, not sequences, maps or optionals");
  }
  const Proto tensor = message.message(type_field::tensor_type);
  Type type{dtype_from(tensor.integer(tensor_type_field::elem_type))};
  if (!tensor.has(tensor_type_field::shape)) return type;
  type.shape.emplace();
  for (const Proto& axis : tensor.message(tensor_type_field::shape).messages(shape_field::dim)) {
    type.shape->push_back(axis.has(dimension_field::value)
                              ? std::max(axis.integer(dimension_field::value), Shape::free)
                              : Shape::free);
  }
  return type;
}

size_t declared_rank(const Proto& message) {
  const Proto shape = message.message(type_field::tensor_type).message(tensor_type_field::shape);
  return shape.chunks(shape_field::dim).size();
}

Value expect_tensor(Value value) {
  if (const auto* wrapped = value.op<Wrapped>()) {
    if (wrapped->kind != Wrapped::narrow) unsupported("a sequence is not supported here");
    unsupported("{}-bit integers are not supported here", wrapped->bits);
  }
  return value;
}

Value TensorReader::read(const TensorDef& tensor) {
  const Proto message(tensor.message);
  return tensor.sparse ? sparse(message) : dense(message);
}

Value TensorReader::dense(const Proto& message) {
  const Shape shape = shape_from(message.integers(tensor_field::dims));
  const int64_t code = message.integer(tensor_field::data_type);
  if (message.has(tensor_field::segment)) unsupported("a tensor in segments is not supported");
  if (code == data_type::bfloat16) {
    return cast(apply(op::Bitcast{DType::bfloat16},
                      {builder_.constant(stored(message, DType::uint16, shape))}),
                DType::float32);
  }
  using data_type::int2, data_type::int4, data_type::uint2, data_type::uint4;
  if (const int bits = code == uint4 || code == int4 ? 4 : code == uint2 || code == int2 ? 2 : 0) {
    const Tensor bytes = stored(message, DType::uint8, {divide_up(shape.count(), 8 / bits)});
    const bool is_signed = code == int4 || code == int2;
    return apply(Wrapped{Wrapped::narrow, bits},
                 {unpack_integers(builder_.constant(bytes), bits, is_signed, shape)});
  }
  const DType dtype = dtype_from(code);
  if (dtype == DType::string) return builder_.constant(from_texts(message, shape));
  if (dtype == DType::boolean) {
    return cast(builder_.constant(stored(message, DType::uint8, shape)), dtype);
  }
  // Protocol buffers align nothing. A Bitcast copies large weights only when they are packed, so
  // that the copies never exist all at once.
  const Proto::Bytes raw = message.bytes(tensor_field::raw_data);
  if (raw.size() > small_bytes && raw.size() == Type{dtype, shape}.byte_count() &&
      shape.rank() < Shape::max_rank &&
      reinterpret_cast<uintptr_t>(raw.data()) % size_of(dtype) != 0) {
    Shape of_bytes = shape;
    of_bytes.push_back(static_cast<int64_t>(size_of(dtype)));
    return apply(op::Bitcast{dtype},
                 {builder_.constant(Tensor::wrap(DType::uint8, of_bytes, raw))});
  }
  return builder_.constant(stored(message, dtype, shape));
}

Value TensorReader::sparse(const Proto& message) {
  const Value values = expect_tensor(dense(message.message(sparse_tensor_field::values)));
  const Value indices = expect_tensor(dense(message.message(sparse_tensor_field::indices)));
  const Ints extents = message.integers(sparse_tensor_field::dims);
  const Value shape = builder_.integers(extents);
  const Value zeros = builder_.scalar(values.dtype(), 0);
  if (indices.rank() == 2)
    return apply(op::ScatterNd{}, {broadcast(zeros, shape), indices, values});
  const Value flat = broadcast(zeros, builder_.integers({shape_from(extents).count()}));
  return reshape(apply(op::ScatterElements{}, {flat, indices, values}), shape);
}

Tensor TensorReader::stored(const Proto& message, DType dtype, const Shape& shape) {
  if (message.integer(tensor_field::data_location) == external_location) {
    return from_side_file(message, dtype, shape);
  }
  if (message.has(tensor_field::raw_data)) {
    return tensor_over(dtype, shape, message.bytes(tensor_field::raw_data));
  }
  switch (dtype) {
    case DType::float32: return Tensor::of<float>(shape, message.floats(tensor_field::float_data));
    case DType::float64:
      return Tensor::of<double>(shape, message.doubles(tensor_field::double_data));
    case DType::int64:
      return from_varints(message.integers(tensor_field::int64_data), dtype, shape);
    case DType::uint32:
    case DType::uint64:
      return from_varints(message.integers(tensor_field::uint64_data), dtype, shape);
    default: return from_varints(message.integers(tensor_field::int32_data), dtype, shape);
  }
}

Tensor TensorReader::from_side_file(const Proto& message, DType dtype, const Shape& shape) {
  const uint64_t needed = Type{dtype, shape}.byte_count();
  std::string location;
  uint64_t offset = 0;
  uint64_t length = 0;
  for (const Proto& entry : message.messages(tensor_field::external_data)) {
    const std::string_view key = entry.text(entry_field::key),
                           value = entry.text(entry_field::value);
    if (key == "location") location = value;
    if (key == "offset") offset = parse_size(key, value);
    if (key == "length") length = parse_size(key, value);
  }
  if (length != 0 && length != needed) {
    invalid("{} {} takes {} bytes, and its part of the side file \"{}\" has {}", dtype, shape,
            needed, location, length);
  }
  std::shared_ptr<const io::MappedFile>& file = side_files_[location];
  if (!file) file = files_.open_named(location);
  const std::span<const std::byte> bytes = file->bytes();
  if (offset > bytes.size() || needed > bytes.size() - offset) {
    invalid("the side file \"{}\" is too short: it has {} bytes, and {} are needed at offset {}",
            location, bytes.size(), needed, offset);
  }
  return tensor_over(dtype, shape, bytes.subspan(offset, needed), file);
}

}  // namespace forerun::import::onnx
