// The numbers here are those of the fields in onnx.proto.
#include "import/onnx/tensors.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/bitcast.h"
#include "import/common/importer.h"
#include "io/bytes.h"

namespace forerun::import::onnx {
namespace {

constexpr size_t small_bytes = 1 << 16;

enum Code : uint8_t { bfloat16 = 16, uint4 = 21, int4 = 22, uint2 = 25, int2 = 26 };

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

}  // namespace

DType dtype_from(int64_t code) {
  switch (code) {
    case 1: return DType::float32;
    case 2: return DType::uint8;
    case 3: return DType::int8;
    case 4: return DType::uint16;
    case 5: return DType::int16;
    case 6: return DType::int32;
    case 7: return DType::int64;
    case 8: unsupported("strings are not supported");
    case 9: return DType::boolean;
    case 10: return DType::float16;
    case 11: return DType::float64;
    case 12: return DType::uint32;
    case 13: return DType::uint64;
    case 14:
    case 15: unsupported("complex numbers are not supported");
    case bfloat16: unsupported("bfloat16 is supported only in weights");
    case uint4:
    case int4:
    case uint2:
    case int2: unsupported("integers of fewer than 8 bits are supported only in weights");
    default: break;
  }
  if (code <= 0) invalid("the number type {} is undefined", code);
  unsupported("floats of 8 bits or fewer, and later types (this is type {}), are not supported",
              code);
}

Type type_from(const Proto& message) {
  if (!message.has(1)) unsupported("only tensors can be inputs, not sequences, maps or optionals");
  const Proto tensor = message.message(1);
  Type type{dtype_from(tensor.integer(1))};
  if (!tensor.has(2)) return type;
  type.shape.emplace();
  for (const Proto& axis : tensor.message(2).messages(1)) {
    type.shape->push_back(axis.has(1) ? std::max(axis.integer(1), Shape::free) : Shape::free);
  }
  return type;
}

Value expect_tensor(Value value) {
  if (const auto* wrapped = value.op<Wrapped>()) {
    if (wrapped->kind == Wrapped::sequence) unsupported("a sequence is not supported here");
    unsupported("{}-bit integers are not supported here", wrapped->bits);
  }
  return value;
}

Value unpack_bits(Value bytes, int bits) {
  if (bits == 8) return bytes;
  Values fields;
  for (int shift = 0; shift < 8; shift += bits) {
    fields.push_back(map(Function::shift_right, bytes, shift) & ((1 << bits) - 1));
  }
  return merge_axes(stack(fields, -1), -2);
}

Value TensorReader::dense(const Proto& message) {
  const Shape shape = shape_from(message.integers(1));
  const int64_t code = message.integer(2);
  if (message.has(3)) unsupported("a tensor in segments is not supported");
  if (code == bfloat16) {
    return cast(apply(op::Bitcast{DType::bfloat16},
                      {builder_.constant(stored(message, DType::uint16, shape))}),
                DType::float32);
  }
  if (const int bits = code == uint4 || code == int4 ? 4 : code == uint2 || code == int2 ? 2 : 0) {
    const Tensor bytes = stored(message, DType::uint8, {divide_up(shape.count(), 8 / bits)});
    Value x = slice(unpack_bits(builder_.constant(bytes), bits), 0, 0, shape.count());
    if (const int sign = 1 << (bits - 1); code == int4 || code == int2) {
      x = cast(map(Function::bit_xor, x, sign), DType::int8) - sign;
    }
    return apply(Wrapped{Wrapped::narrow, bits},
                 {reshape(x, builder_.integers({shape.begin(), shape.end()}))});
  }
  const DType dtype = dtype_from(code);
  if (dtype == DType::boolean) {
    return cast(builder_.constant(stored(message, DType::uint8, shape)), dtype);
  }
  // Protocol buffers align nothing. A Bitcast copies large weights only when they are packed, so
  // that the copies never exist all at once.
  const Proto::Bytes raw = message.bytes(9);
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
  const Value values = expect_tensor(dense(message.message(1)));
  const Value indices = expect_tensor(dense(message.message(2)));
  const Ints extents = message.integers(3);
  const Value shape = builder_.integers(extents);
  const Value zeros = builder_.scalar(values.dtype(), 0);
  if (indices.rank() == 2)
    return apply(op::ScatterNd{}, {broadcast(zeros, shape), indices, values});
  const Value flat = broadcast(zeros, builder_.integers({shape_from(extents).count()}));
  return reshape(apply(op::ScatterElements{}, {flat, indices, values}), shape);
}

Tensor TensorReader::stored(const Proto& message, DType dtype, const Shape& shape) {
  if (message.integer(14) == 1) return from_side_file(message, dtype, shape);
  if (message.has(9)) return tensor_over(dtype, shape, message.bytes(9));
  switch (dtype) {
    case DType::float32: return Tensor::of<float>(shape, message.floats(4));
    case DType::float64: return Tensor::of<double>(shape, message.doubles(10));
    case DType::int64: return from_varints(message.integers(7), dtype, shape);
    case DType::uint32:
    case DType::uint64: return from_varints(message.integers(11), dtype, shape);
    default: return from_varints(message.integers(5), dtype, shape);
  }
}

Tensor TensorReader::from_side_file(const Proto& message, DType dtype, const Shape& shape) {
  const uint64_t needed = Type{dtype, shape}.byte_count();
  std::string location;
  uint64_t offset = 0;
  uint64_t length = 0;
  for (const Proto& entry : message.messages(13)) {
    const std::string_view key = entry.text(1);
    if (key == "location") location = entry.text(2);
    if (key == "offset") offset = parse_size(key, entry.text(2));
    if (key == "length") length = parse_size(key, entry.text(2));
  }
  if (length != 0 && length != needed) {
    invalid("{} {} takes {} bytes, and its part of the side file \"{}\" has {}", dtype, shape,
            needed, location, length);
  }
  std::shared_ptr<const io::MappedFile>& file = side_files_[location];
  if (!file) file = io::open_side_file(model_path_, location);
  const std::span<const std::byte> bytes = file->bytes();
  if (offset > bytes.size() || needed > bytes.size() - offset) {
    invalid("the side file \"{}\" is too short: it has {} bytes, and {} are needed at offset {}",
            location, bytes.size(), needed, offset);
  }
  return tensor_over(dtype, shape, bytes.subspan(offset, needed), file);
}

}  // namespace forerun::import::onnx
