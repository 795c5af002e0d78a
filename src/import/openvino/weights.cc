#include "import/openvino/weights.h"

#include "graph/arithmetic.h"
#include "graph/compressed.h"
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
    {"f64", "fp64", 64, DType::float64},    {"bf16", "bf16", 16, DType::bfloat16},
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

// The bits of a byte start at its high end.
Tensor unpack_bits(const Shape& shape, std::span<const std::byte> bytes) {
  Tensor tensor(DType::uint8, shape);
  const std::span<uint8_t> bits = tensor.values<uint8_t>();
  for (size_t at = 0; at < bits.size(); ++at) {
    bits[at] = std::to_integer<uint8_t>(bytes[at / 8] >> (7 - at % 8)) & 1;
  }
  return tensor;
}

}  // namespace

DType computed_type(std::string_view name) {
  const DType dtype = element_type(name).held_as;
  return is_short_float(dtype) ? DType::float32 : dtype;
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

Value Weights::read(Builder& builder, const Attributes& place, std::string_view type_name,
                    std::optional<Shape> shape) {
  const ElementType& type = element_type(type_name);
  // OpenVINO gives an empty constant one byte.
  if (shape && shape->count() == 0) return builder.constant({computed_type(type_name), *shape});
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
  const DType dtype = computed_type(type_name);
  if (size == 0) return builder.constant({dtype, *shape});
  const std::span<const std::byte> own = file.subspan(offset, size);
  if (type.bits == 1) return builder.constant(unpack_bits(*shape, own));
  if (type.bits == 4) {
    return unpack_integers(builder.constant(tensor_over(DType::uint8, {size}, own, file_)), 4,
                           dtype == DType::int8, *shape);
  }
  const DType stored = dtype == DType::boolean ? DType::uint8 : type.held_as;
  return cast(builder.constant(tensor_over(stored, *shape, own, file_)), dtype);
}

}  // namespace forerun::import::openvino
