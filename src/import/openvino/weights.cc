#include "import/openvino/weights.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/fail.h"
#include "platform/model_files.h"

namespace forerun::import::openvino {
namespace {

struct ElementType {
  std::string_view name;
  std::string_view precision;
  int64_t bits;
  DType held_as;
};

constexpr ElementType element_types[] = {
    {"f32", "fp32", 32, DType::float32},    {"f16", "fp16", 16, DType::float16},
    {"f64", "fp64", 64, DType::float64},    {"bf16", "bf16", 16, DType::float32},
    {"i8", "i8", 8, DType::int8},           {"i16", "i16", 16, DType::int16},
    {"i32", "i32", 32, DType::int32},       {"i64", "i64", 64, DType::int64},
    {"u8", "u8", 8, DType::uint8},          {"u16", "u16", 16, DType::uint16},
    {"u32", "u32", 32, DType::uint32},      {"u64", "u64", 64, DType::uint64},
    {"boolean", "bool", 8, DType::boolean}, {"u1", "bin", 1, DType::uint8},
    {"u4", "u4", 4, DType::uint8},          {"i4", "i4", 4, DType::int8},
};

const ElementType& element_type(std::string_view name) {
  const std::string lower = lower_case(name);
  for (const ElementType& type : element_types) {
    if (lower == type.name || lower == type.precision) return type;
  }
  unsupported(R"(the number type "{}" is not supported)", name);
}

// Nibbles start at the low end of a byte, and bits at the high end.
Tensor unpack(const ElementType& type, const Shape& shape, const uint8_t* bytes) {
  const Tensor tensor(type.held_as, shape);
  auto* out = static_cast<uint8_t*>(tensor.data());
  for (int64_t at = 0, count = shape.count(); at < count; ++at) {
    if (type.bits == 16) {
      const auto number = std::bit_cast<float>(bytes[2 * at] << 16 | bytes[2 * at + 1] << 24);
      std::memcpy(out + 4 * at, &number, sizeof number);
    } else if (type.bits == 8) {
      out[at] = bytes[at] != 0 ? 1 : 0;
    } else {
      const int64_t bit = at * type.bits;
      const int64_t shift = type.bits == 1 ? 7 - bit % 8 : bit % 8;
      const int field = bytes[bit / 8] >> shift & ((1 << type.bits) - 1);
      out[at] = static_cast<uint8_t>(type.held_as == DType::int8 ? (field ^ 8) - 8 : field);
    }
  }
  return tensor;
}

}  // namespace

DType computed_type(std::string_view name) {
  const DType dtype = element_type(name).held_as;
  return dtype == DType::float16 ? DType::float32 : dtype;
}

Weights::Weights(const Source& source) : source_(source) {
  if (!source.options.weights.empty()) {
    file_ = source.files->open_given(source.options.weights);
  }
}

// A model that has no weights needs no file, so the file is opened when it is first read.
std::span<const std::byte> Weights::bytes() {
  if (file_ != nullptr) return file_->bytes();
  const std::string& path = source_.path;
  if (path.empty()) invalid("a model in memory needs its .bin file named as the weights");
  const std::string model = path.substr(path.rfind('/') + 1);
  const std::string name = model.substr(0, model.rfind('.')) + ".bin";
  if (!source_.files->has(name)) {
    invalid(R"(there is no "{}" beside the model, and no other weights file is named)", name);
  }
  file_ = source_.files->open_fixed(name);
  return file_->bytes();
}

Tensor Weights::read(const Attributes& place, std::string_view type_name,
                     std::optional<Shape> shape) {
  const ElementType& type = element_type(type_name);
  // OpenVINO gives an empty constant one byte.
  if (shape && shape->count() == 0) return {type.held_as, *shape};
  const int64_t offset = place.integer("offset", 0), size = place.integer("size");
  const std::span<const std::byte> file = size == 0 ? std::span<const std::byte>() : bytes();
  if (size != 0 && (offset < 0 || size < 0 || offset > std::ssize(file) - size)) {
    invalid("its {} bytes at offset {} lie beyond the end of the weights file, which has {}", size,
            offset, file.size());
  }
  if (!shape) shape = Shape{size * 8 / type.bits};
  if (!shape->is_static() || divide_up(checked_multiply(shape->count(), type.bits), 8) != size) {
    invalid("{} bytes do not hold a constant of type {} and shape {}", size, type_name, *shape);
  }
  if (size == 0) return {type.held_as, *shape};
  const std::span<const std::byte> own = file.subspan(offset, size);
  if (type.held_as == DType::boolean ||
      size_of(type.held_as) * 8 != static_cast<size_t>(type.bits)) {
    return unpack(type, *shape, reinterpret_cast<const uint8_t*>(own.data()));
  }
  return tensor_over(type.held_as, *shape, own, file_);
}

}  // namespace forerun::import::openvino
