#include "import/common/protobuf.h"

#include <bit>
#include <cstring>
#include <protozero/pbf_reader.hpp>

#include "core/fail.h"

namespace forerun::import {
namespace {

[[noreturn]] void malformed() { invalid("the protocol buffer is cut short or damaged"); }

}  // namespace

Proto::Proto(Bytes bytes) {
  // protozero reads a length as 32 bits.
  if (bytes.size() > UINT32_MAX) fail(Error::Kind::limit, "a protocol buffer is over 4 GiB");
  try {
    protozero::pbf_reader reader(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    while (reader.next()) {
      const uint32_t number = reader.tag();
      switch (reader.wire_type()) {
        case protozero::pbf_wire_type::varint:
          fields_.push_back({number, Wire::varint, reader.get_uint64()});
          break;
        case protozero::pbf_wire_type::fixed32:
          fields_.push_back({number, Wire::fixed32, reader.get_fixed32()});
          break;
        case protozero::pbf_wire_type::fixed64:
          fields_.push_back({number, Wire::fixed64, reader.get_fixed64()});
          break;
        default:
          const protozero::data_view view = reader.get_view();
          fields_.push_back(
              {number, Wire::delimited, 0, std::as_bytes(std::span(view.data(), view.size()))});
      }
    }
  } catch (const protozero::exception&) {
    malformed();
  }
}

void Proto::Field::mismatch(std::string_view expected) const {
  invalid("field {} of a protocol buffer should hold {}", number, expected);
}

const Proto::Field* Proto::last(uint32_t field) const {
  for (size_t index = fields_.size(); index-- > 0;) {
    if (fields_[index].number == field) return &fields_[index];
  }
  return nullptr;
}

bool Proto::has(uint32_t field) const { return last(field) != nullptr; }

int64_t Proto::integer(uint32_t field) const {
  const Field* found = last(field);
  if (found == nullptr) return 0;
  if (found->wire == Wire::delimited) found->mismatch("an integer");
  return static_cast<int64_t>(found->bits);
}

double Proto::real(uint32_t field) const {
  const Field* found = last(field);
  if (found == nullptr) return 0;
  if (found->wire == Wire::fixed64) return std::bit_cast<double>(found->bits);
  if (found->wire != Wire::fixed32) found->mismatch("a float");
  return std::bit_cast<float>(static_cast<uint32_t>(found->bits));
}

Proto::Bytes Proto::bytes(uint32_t field) const {
  const Field* found = last(field);
  if (found == nullptr) return {};
  if (found->wire != Wire::delimited) found->mismatch("bytes or a message");
  return found->bytes;
}

std::string_view Proto::text(uint32_t field) const { return as_text(bytes(field)); }

Ints Proto::integers(uint32_t field) const {
  Ints values;
  for (const Field& each : fields_) {
    if (each.number != field) continue;
    if (each.wire == Wire::varint) {
      values.push_back(static_cast<int64_t>(each.bits));
      continue;
    }
    if (each.wire != Wire::delimited) each.mismatch("integers");
    for (Bytes rest = each.bytes; !rest.empty();) {
      values.push_back(static_cast<int64_t>(take_varint(rest)));
    }
  }
  return values;
}

template <class Real, class Bits>
std::vector<Real> Proto::reals(uint32_t field, Wire wire) const {
  std::vector<Real> values;
  for (const Field& each : fields_) {
    if (each.number != field) continue;
    if (each.wire == wire) {
      values.push_back(std::bit_cast<Real>(static_cast<Bits>(each.bits)));
      continue;
    }
    if (each.wire != Wire::delimited || each.bytes.size() % sizeof(Real) != 0) {
      each.mismatch("floats");
    }
    if (each.bytes.empty()) continue;
    const size_t before = values.size();
    values.resize(before + each.bytes.size() / sizeof(Real));
    std::memcpy(values.data() + before, each.bytes.data(), each.bytes.size());
  }
  return values;
}

std::vector<float> Proto::floats(uint32_t field) const {
  return reals<float, uint32_t>(field, Wire::fixed32);
}

std::vector<double> Proto::doubles(uint32_t field) const {
  return reals<double, uint64_t>(field, Wire::fixed64);
}

std::vector<Proto::Bytes> Proto::chunks(uint32_t field) const {
  std::vector<Bytes> values;
  for (const Field& each : fields_) {
    if (each.number != field) continue;
    if (each.wire != Wire::delimited) each.mismatch("bytes or a message");
    values.push_back(each.bytes);
  }
  return values;
}

std::vector<std::string_view> Proto::texts(uint32_t field) const {
  std::vector<std::string_view> values;
  for (const Bytes chunk : chunks(field)) values.push_back(as_text(chunk));
  return values;
}

std::vector<Proto> Proto::messages(uint32_t field) const {
  std::vector<Proto> values;
  for (const Bytes chunk : chunks(field)) values.emplace_back(chunk);
  return values;
}

uint64_t take_varint(Proto::Bytes& bytes) {
  const std::string_view text = as_text(bytes);
  const char* cursor = text.data();
  try {
    const uint64_t value = protozero::decode_varint(&cursor, text.data() + text.size());
    bytes = bytes.subspan(static_cast<size_t>(cursor - text.data()));
    return value;
  } catch (const protozero::exception&) {
    malformed();
  }
}

}  // namespace forerun::import
