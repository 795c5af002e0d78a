// Reads protocol buffers by field number, without a schema and without copying. Bytes that are not
// a message, and a field of another wire type than is asked for, throw as an invalid model.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "core/sizes.h"
#include "io/bytes.h"

namespace forerun::import {

// One message. Those within it are parsed only when asked for, so nothing here recurses.
class Proto {
 public:
  using Bytes = std::span<const std::byte>;

  Proto() = default;
  explicit Proto(Bytes bytes);

  bool has(uint32_t field) const;

  // A singular field: its last occurrence, or zero or empty. `integer` reads any integer but a
  // zigzag one, an enum or a bool; `real` reads a float or a double.
  int64_t integer(uint32_t field) const;
  double real(uint32_t field) const;
  Bytes bytes(uint32_t field) const;
  std::string_view text(uint32_t field) const;
  Proto message(uint32_t field) const { return Proto(bytes(field)); }

  // A repeated field, packed or not. `integers` reads varints.
  Ints integers(uint32_t field) const;
  std::vector<float> floats(uint32_t field) const;
  std::vector<double> doubles(uint32_t field) const;
  std::vector<Bytes> chunks(uint32_t field) const;
  std::vector<std::string_view> texts(uint32_t field) const;
  std::vector<Proto> messages(uint32_t field) const;

 private:
  enum class Wire : uint8_t { varint, fixed32, fixed64, delimited };
  struct Field {
    uint32_t number;
    Wire wire;
    uint64_t bits;  // Of a number.
    Bytes bytes;    // Of a delimited field.

    [[noreturn]] void mismatch(std::string_view expected) const;
  };

  const Field* last(uint32_t field) const;
  template <class Real, class Bits>
  std::vector<Real> reals(uint32_t field, Wire wire) const;

  std::vector<Field> fields_;
};

// Takes a varint off the front of `bytes`.
uint64_t take_varint(Proto::Bytes& bytes);

}  // namespace forerun::import
