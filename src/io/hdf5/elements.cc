#include "io/hdf5/elements.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "io/bytes.h"
#include "io/hdf5/heaps.h"

namespace forerun::io::hdf5 {
namespace {

struct FloatLayout {
  DType dtype;
  uint64_t exponent_bits, mantissa_bits;
};

constexpr FloatLayout float_layouts[] = {
    {DType::float32, 8, 23},
    {DType::float64, 11, 52},
    {DType::float16, 5, 10},
    {DType::bfloat16, 8, 7},
};

constexpr DType integer_types[] = {DType::int8,  DType::int16,  DType::int32,  DType::int64,
                                   DType::uint8, DType::uint16, DType::uint32, DType::uint64};

// Among a float's flags: the mantissa's leading one is not stored. The sign's place is above them.
constexpr uint64_t implied_one = 0x20;

}  // namespace

Dataspace::Dataspace(const Image& image, Bytes message) {
  Cursor fields(image, message);
  const uint64_t version = fields.byte(), rank = fields.byte(), flags = fields.byte();
  if (version != 1 && version != 2) damaged();
  is_null = fields.number(version == 1 ? 5 : 1) == 2 && version == 2;
  if (rank > Shape::max_rank) unsupported("it has {} axes", rank);
  for (uint64_t axis = 0; axis < rank; ++axis) {
    largest.push_back(fields.length());
    if (largest.back() > INT32_MAX) invalid("it has an extent of {}", largest.back());
    shape.push_back(static_cast<int64_t>(largest.back()));
  }
  for (uint64_t axis = 0; axis < rank && (flags & 1) != 0; ++axis) {
    const bool grows =
        part(fields.rest(), 0, image.length_size).find_first_not_of('\xff') == Bytes::npos;
    const uint64_t limit = fields.length();
    if (limit < largest[axis]) damaged();
    largest[axis] = grows ? unlimited : limit;
  }
}

Datatype::Datatype(const Image& image, Bytes message) : image_(image) {
  Cursor fields(image, message);
  // NumPy's booleans are an enumeration, which is read as the integers that it is made of.
  if ((part(message, 0, 1)[0] & 15) == enumeration) fields.skip(8);
  class_ = static_cast<Class>(fields.byte() & 15);
  flags_ = fields.number(3);
  size_ = fields.number(4);
  if (size_ == 0) damaged();
  if (class_ == integer || class_ == floating) digits_ = {fields.number(2), fields.number(2)};
  if (class_ == floating) {
    exponent_ = {fields.byte(), fields.byte()};
    digits_ = {fields.byte(), fields.byte()};
    bias_ = fields.number(4);
  }
}

bool Datatype::is_string() const {
  return class_ == string || (class_ == variable && (flags_ & 15) == 1);
}

std::vector<std::string> Datatype::strings(Bytes elements, uint64_t count) const {
  std::vector<std::string> texts;
  for (Bytes rest = part(elements, 0, count, size_); !rest.empty(); rest.remove_prefix(size_)) {
    const Bytes element = rest.substr(0, size_);
    const Bytes text = class_ == variable ? global_heap_string(image_, element)
                                          : element.substr(0, element.find('\0'));
    image_.spend(text.size() + 1);
    texts.emplace_back(text);
  }
  return texts;
}

void Datatype::assume_bfloat16() {
  if (size_ != 2) return;
  class_ = floating;
  flags_ = 15 << 8 | implied_one;
  exponent_ = {7, 8};
  digits_ = {0, 7};
  bias_ = 127;
}

std::optional<DType> Datatype::tensor_type() const {
  for (const auto& [dtype, exponent_bits, mantissa_bits] : float_layouts) {
    if (class_ == floating && size_ == size_of(dtype) && digits_ == Field{0, mantissa_bits} &&
        exponent_ == Field{mantissa_bits, exponent_bits} &&
        bias_ == (uint64_t{1} << (exponent_bits - 1)) - 1) {
      return dtype;
    }
  }
  for (const DType dtype : integer_types) {
    if (class_ == integer && size_ == size_of(dtype) && digits_ == Field{0, 8 * size_} &&
        is_signed() != is_unsigned(dtype)) {
      return dtype;
    }
  }
  return std::nullopt;
}

// Any other layout, such as long double or the short numbers of the n-bit filter, bit by bit.
double Datatype::decode(Bytes little_endian) const {
  const auto read = [&](Field field) {
    double number = 0;
    for (uint64_t bit = field.first + field.count; bit-- > field.first;) {
      number = 2 * number + (part(little_endian, bit / 8, 1)[0] >> bit % 8 & 1);
    }
    return number;
  };
  const double digits = read(digits_), range = std::ldexp(1.0, static_cast<int>(digits_.count));
  if (class_ == integer) return is_signed() && 2 * digits >= range ? digits - range : digits;

  const double exponent = read(exponent_), sign = 1 - 2 * read({flags_ >> 8 & 0xff, 1});
  const bool implies_one = (flags_ & implied_one) != 0;
  const double mantissa =
      implies_one ? digits / range + (exponent > 0 ? 1 : 0) : 2 * digits / range;
  if (exponent + 1 == std::ldexp(1.0, static_cast<int>(exponent_.count))) {
    return mantissa == 1 ? sign * HUGE_VAL : std::nan("");
  }
  return sign * mantissa * std::exp2(std::max(exponent, 1.0) - static_cast<double>(bias_));
}

Tensor Datatype::numbers(Bytes elements, const Shape& shape,
                         const std::shared_ptr<const void>& owner) const {
  constexpr uint64_t widest = 16;
  if ((class_ != integer && class_ != floating) || size_ > widest) {
    invalid("it does not hold numbers");
  }
  elements = part(elements, 0, shape.count(), size_);
  const std::optional<DType> dtype = tensor_type();
  if (dtype && !is_big_endian()) {
    return tensor_over(*dtype, shape, std::as_bytes(std::span(elements)), owner);
  }
  Tensor tensor(dtype.value_or(DType::float64), shape);
  std::string element;
  for (size_t index = 0; index * size_ < elements.size(); ++index) {
    element = elements.substr(index * size_, size_);
    if (is_big_endian()) std::ranges::reverse(element);
    if (dtype) {
      element.copy(static_cast<char*>(tensor.data()) + index * size_, size_);
    } else {
      static_cast<double*>(tensor.data())[index] = decode(element);
    }
  }
  return tensor;
}

}  // namespace forerun::io::hdf5
