#include "import/tensorflow/messages.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/common/importer.h"

namespace forerun::import::tensorflow {
namespace {

enum TensorField : uint32_t {
  dtype = 1,
  tensor_shape = 2,
  tensor_content = 4,
  float_val = 5,
  double_val = 6,
  int_val = 7,
  string_val = 8,
  scomplex_val = 9,
  int64_val = 10,
  bool_val = 11,
  dcomplex_val = 12,
  half_val = 13,
  uint32_val = 16,
  uint64_val = 17,
};

// The code of a reference to a variable is that of its type plus this.
constexpr int64_t reference_offset = 100;
constexpr int64_t float_code = 1;
constexpr int64_t double_code = 2;

template <class T>
Value vector_constant(Builder& builder, const std::vector<T>& values) {
  return builder.constant(Tensor::of({std::ssize(values)}, std::span(values)));
}

// The elements that a tensor lists one by one, as a vector. A complex number takes two.
Value listed_elements(Builder& builder, const Proto& tensor, int64_t code) {
  if (code == complex64_code) return vector_constant(builder, tensor.floats(scomplex_val));
  if (code == complex128_code) return vector_constant(builder, tensor.doubles(dcomplex_val));
  if (code == float_code) return vector_constant(builder, tensor.floats(float_val));
  if (code == double_code) return vector_constant(builder, tensor.doubles(double_val));

  const DType type = read_dtype(code);
  const TensorField field = is_float(type)           ? half_val
                            : type == DType::int64   ? int64_val
                            : type == DType::uint32  ? uint32_val
                            : type == DType::uint64  ? uint64_val
                            : type == DType::boolean ? bool_val
                                                     : int_val;
  // Each element is the low bytes of a varint.
  const Ints numbers = tensor.integers(field);
  const size_t width = is_float(type) ? 2 : size_of(type);
  const auto bytes = std::make_shared<std::vector<std::byte>>(numbers.size() * width);
  for (size_t index = 0; index < numbers.size(); ++index) {
    std::memcpy(bytes->data() + index * width, &numbers[index], width);
  }
  return builder.constant(read_elements(code, {std::ssize(numbers)}, *bytes, bytes));
}

// `count` elements, of which the last that is given stands for all the rest.
Value repeat_last(Value given, int64_t count) {
  Builder& builder = given.builder();
  const int64_t length = given.extent(0);
  if (length > count) invalid("a constant of {} elements lists {}", count, length);
  if (length == count) return given;
  const Value last = length == 0 ? builder.scalar(given.dtype(), 0) : pick(given, 0, -1);
  if (length <= 1) return broadcast(last, builder.integers({count}));
  return concat({given, broadcast(last, builder.integers({count - length}))}, 0);
}

// The last of `texts` stands for all that are left out.
Tensor string_tensor(const Shape& shape, const std::vector<std::string_view>& texts) {
  constexpr int64_t most_repeated_bytes = 1 << 28;
  const int64_t repeats = shape.count() - std::ssize(texts);
  if (repeats < 0) invalid("a constant of {} elements lists {}", shape.count(), texts.size());
  const std::string_view last = texts.empty() ? "" : texts.back();
  if (checked_multiply(repeats, std::ssize(last) + 32) > most_repeated_bytes) {
    fail(Error::Kind::limit, "a constant repeats a string {} times", repeats);
  }
  Tensor tensor(DType::string, shape);
  const std::span<std::string> elements = tensor.values<std::string>();
  std::fill(std::copy(texts.begin(), texts.end(), elements.begin()), elements.end(), last);
  return tensor;
}

std::vector<std::string_view> split_strings(Proto::Bytes bytes, int64_t count, size_t gap) {
  std::vector<uint64_t> lengths;
  while (std::ssize(lengths) < count) lengths.push_back(take_varint(bytes));
  std::string_view rest = as_text(bytes.subspan(std::min(gap, bytes.size())));
  std::vector<std::string_view> texts;
  for (const uint64_t length : lengths) {
    if (length > rest.size()) invalid("a string of {} bytes is cut short", length);
    texts.push_back(rest.substr(0, length));
    rest.remove_prefix(length);
  }
  return texts;
}

}  // namespace

std::optional<DType> find_dtype(int64_t code) {
  switch (code % reference_offset) {
    case float_code:
    case bfloat16_code: return DType::float32;
    case double_code: return DType::float64;
    case 3:
    case 13: return DType::int32;
    case 4:
    case 12: return DType::uint8;
    case 5:
    case 15: return DType::int16;
    case 6:
    case 11: return DType::int8;
    case string_code: return DType::string;
    case 9: return DType::int64;
    case 10: return DType::boolean;
    case 16:
    case 17: return DType::uint16;
    case 19: return DType::float16;
    case 22: return DType::uint32;
    case 23: return DType::uint64;
    default: return {};
  }
}

DType read_dtype(int64_t code) {
  if (const std::optional<DType> type = find_dtype(code)) return *type;
  unsupported("tensors of {} are not supported", type_name(code));
}

std::string type_name(int64_t code) {
  switch (code % reference_offset) {
    case complex64_code: return "complex64";
    case complex128_code: return "complex128";
    case 20: return "resource";
    case 21: return "variant";
    default: return fmt::format("type {}", code);
  }
}

std::optional<Ints> read_extents(const Proto& shape) {
  enum : uint32_t { size = 1, dim = 2, unknown_rank = 3 };
  if (shape.integer(unknown_rank) != 0) return {};
  Ints extents;
  for (const Proto& axis : shape.messages(dim)) {
    extents.push_back(std::max(axis.integer(size), Shape::free));
  }
  return extents;
}

std::optional<Shape> read_shape(const Proto& shape) {
  const std::optional<Ints> extents = read_extents(shape);
  return extents ? std::optional(Shape(*extents)) : std::nullopt;
}

Tensor read_elements(int64_t code, const Shape& shape, Proto::Bytes bytes,
                     const std::shared_ptr<const void>& owner, size_t gap) {
  const DType type = read_dtype(code);
  if (type == DType::string) return string_tensor(shape, split_strings(bytes, shape.count(), gap));
  const DType stored = type == DType::boolean  ? DType::uint8
                       : code == bfloat16_code ? DType::bfloat16
                                               : type;
  const Tensor elements = tensor_over(stored, shape, bytes, owner);
  return stored == type ? elements : elements.cast(type);
}

bool lists_elements(const Proto& tensor) {
  for (uint32_t field = tensor_content; field <= uint64_val; ++field) {
    if (tensor.has(field)) return true;
  }
  return false;
}

std::vector<std::string_view> listed_texts(const Proto& tensor) { return tensor.texts(string_val); }

Complex read_tensor(Builder& builder, const Proto& tensor,
                    const std::shared_ptr<const void>& owner) {
  const int64_t code = tensor.integer(dtype);
  const std::optional<Shape> shape = read_shape(tensor.message(tensor_shape));
  if (!shape || !shape->is_static()) invalid("a constant's shape is not known");
  const Proto::Bytes content = tensor.bytes(tensor_content);
  if (code == string_code && content.empty()) {
    return {builder.constant(string_tensor(*shape, listed_texts(tensor)))};
  }
  const auto shaped = [&](Value elements) {
    return reshape(repeat_last(elements, shape->count()),
                   builder.integers({shape->begin(), shape->end()}));
  };
  if (code != complex64_code && code != complex128_code) {
    return {content.empty() ? shaped(listed_elements(builder, tensor, code))
                            : builder.constant(read_elements(code, *shape, content, owner))};
  }
  const Value pairs =
      content.empty()
          ? listed_elements(builder, tensor, code)
          : builder.constant(read_elements(code == complex64_code ? float_code : double_code,
                                           {2 * shape->count()}, content, owner));
  return {shaped(slice(pairs, 0, 0, to_end, 2)), shaped(slice(pairs, 0, 1, to_end, 2))};
}

}  // namespace forerun::import::tensorflow
