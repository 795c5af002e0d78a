// The shape and the type of an array, and its elements as numbers or strings.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "forerun/tensor.h"
#include "io/hdf5/cursor.h"

namespace forerun::io::hdf5 {

struct Dataspace {
  static constexpr uint64_t unlimited = UINT64_MAX;

  Dataspace(const Image& image, Bytes message);

  bool is_null = false;  // It has no element, not even the one of a scalar.
  Shape shape;
  std::vector<uint64_t> largest;  // What each extent may grow to.
};

class Datatype {
 public:
  Datatype(const Image& image, Bytes message);

  uint64_t size() const { return size_; }
  bool is_string() const;

  // `elements` may have further bytes after them.
  std::vector<std::string> strings(Bytes elements, uint64_t count) const;
  // In place if a tensor can hold them as they are, and then `owner` keeps them valid.
  Tensor numbers(Bytes elements, const Shape& shape,
                 const std::shared_ptr<const void>& owner) const;

  // Reads elements of two bytes as bfloat16, for which older libraries have no type.
  void assume_bfloat16();

 private:
  enum Class : uint8_t { integer = 0, floating = 1, string = 3, enumeration = 8, variable = 9 };
  // A run of bits within an element.
  struct Field {
    uint64_t first = 0, count = 0;
    bool operator==(const Field&) const = default;
  };

  bool is_big_endian() const { return (flags_ & 1) != 0; }
  bool is_signed() const { return (flags_ & 8) != 0; }
  std::optional<DType> tensor_type() const;
  double decode(Bytes little_endian) const;

  const Image& image_;
  Class class_;
  uint64_t flags_, size_;
  Field digits_, exponent_;
  uint64_t bias_ = 0;
};

}  // namespace forerun::io::hdf5
