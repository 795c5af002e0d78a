#include "io/hdf5/classic.h"

#include <algorithm>
#include <cstring>

#include "core/fail.h"
#include "core/sizes.h"
#include "io/hdf5/strings.h"

namespace forerun::io {
namespace {

using Bytes = std::string_view;
using namespace std::string_view_literals;

enum Message : uint8_t {
  nil = 0x00,
  dataspace = 0x01,
  datatype = 0x03,
  old_fill_value = 0x04,
  fill_value = 0x05,
  layout = 0x08,
  attribute_message = 0x0c,
  old_time = 0x0e,
  continuation = 0x10,
  symbol_table = 0x11,
  time = 0x12,
};

constexpr uint64_t undefined_address = UINT64_MAX;
// A member of a group: the place of its name, its address, its kind, and hints.
constexpr uint64_t entry_size = 40;

[[noreturn]] void damaged() { invalid("the HDF5 file is truncated or damaged"); }

Bytes from(Bytes bytes, uint64_t offset) {
  if (offset > bytes.size()) damaged();
  return bytes.substr(offset);
}

Bytes part(Bytes bytes, uint64_t offset, uint64_t size) {
  if (size > from(bytes, offset).size()) damaged();
  return bytes.substr(offset, size);
}

uint64_t number(Bytes bytes, uint64_t offset, size_t size = 8) {
  uint64_t value = 0;
  std::memcpy(&value, part(bytes, offset, size).data(), size);
  return value;
}

// The rest of the file, from a structure that starts with `signature`.
Bytes signed_at(Bytes file, uint64_t address, Bytes signature) {
  if (!from(file, address).starts_with(signature)) damaged();
  return file.substr(address);
}

// A node of a group's B-tree. Child i has the names after key i, up to and including key i + 1.
// The children of level 0 are lists of entries.
class TreeNode {
 public:
  TreeNode(Bytes file, uint64_t address)
      : file_(file), bytes_(signed_at(file, address, "TREE\0"sv)) {}

  uint64_t level() const { return number(bytes_, 5, 1); }
  uint64_t size() const { return number(bytes_, 6, 2); }
  Bytes key(uint64_t index) const { return part(bytes_, 24 + 16 * index, 8); }
  TreeNode child(uint64_t index) const {
    const TreeNode node(file_, address_of(index));
    if (node.level() + 1 != level()) damaged();
    return node;
  }
  Bytes entries(uint64_t index) const {
    const Bytes list = signed_at(file_, address_of(index), "SNOD\1");
    return part(list, 8, entry_size * number(list, 6, 2));
  }

 private:
  uint64_t address_of(uint64_t index) const { return number(bytes_, 32 + 16 * index); }

  Bytes file_, bytes_;
};

std::optional<Shape> shape_of(Bytes space) {
  if (!space.starts_with('\1') || number(space, 1, 1) > Shape::max_rank) return std::nullopt;
  Shape shape;
  for (uint64_t axis = 0; axis < number(space, 1, 1); ++axis) {
    const uint64_t extent = number(space, 8 + 8 * axis);
    if (extent > INT32_MAX) return std::nullopt;
    shape.push_back(static_cast<int64_t>(extent));
  }
  return shape;
}

// libhdf5 copies an attribute's elements without asking whether its message holds them.
void check_elements(Bytes type, Bytes space, Bytes elements) {
  constexpr uint64_t null_space = 2;
  const bool is_old = space.starts_with('\1');
  if (!is_old && number(space, 3, 1) == null_space) return;
  auto size = static_cast<double>(number(type, 4, 4));
  for (uint64_t axis = 0; axis < number(space, 1, 1); ++axis) {
    size *= static_cast<double>(number(space, (is_old ? 8 : 4) + 8 * axis));
  }
  if (size > static_cast<double>(elements.size())) damaged();
}

}  // namespace

std::optional<ClassicObject> ClassicObject::root(Bytes file) {
  const bool is_classic = number(file, 8, 1) == 0 && part(file, 13, 2) == "\x08\x08" &&
                          number(file, 24) == 0 && number(file, 48) == undefined_address;
  if (!is_classic) return std::nullopt;
  if (number(file, 40) > file.size()) damaged();
  return at(file, number(file, 64));
}

std::optional<ClassicObject> ClassicObject::at(Bytes file, uint64_t address) {
  const Bytes header = part(file, address, 16);
  if (header[0] != 1) return std::nullopt;
  ClassicObject object;
  object.file_ = file;
  bool is_understood = true;  // If not, the rest is still checked on libhdf5's behalf.
  // A continuation adds a block of messages, and could close a cycle.
  std::vector<Bytes> blocks = {part(file, address + 16, number(header, 8, 4))};
  for (size_t index = 0, count = 0; index < blocks.size(); ++index) {
    for (Bytes rest = blocks[index]; !rest.empty();) {
      const uint64_t type = number(rest, 0, 2);
      const Bytes body = part(rest, 8, number(rest, 2, 2));
      const bool is_shared = (number(rest, 4, 1) & 2) != 0;
      if (++count > UINT16_MAX) damaged();
      if (type == continuation) {
        blocks.push_back(part(file, number(body, 0), number(body, 8)));
      } else if (is_shared || !object.add_message(type, body)) {
        is_understood = false;
      }
      rest.remove_prefix(8 + body.size());
    }
  }
  return is_understood ? std::optional(std::move(object)) : std::nullopt;
}

bool ClassicObject::add_message(uint64_t type, Bytes body) {
  switch (type) {
    case dataspace: space_ = body; return true;
    case datatype: type_ = body; return true;
    case layout: layout_ = body; return true;
    case symbol_table: {
      const Bytes heap = signed_at(file_, number(body, 8), "HEAP\0"sv);
      names_ = part(file_, number(heap, 24), number(heap, 8));
      symbol_table_ = body;
      return true;
    }
    case attribute_message: {
      if (!body.starts_with('\1')) return false;
      // Three fields, each padded to 8 bytes, follow the list of their sizes.
      Bytes fields[3], rest = from(body, 8);
      for (size_t field = 0; field < 3; ++field) {
        fields[field] = part(rest, 0, number(body, 2 + 2 * field, 2));
        rest = from(rest, round_up(std::ssize(fields[field]), 8));
      }
      check_elements(fields[1], fields[2], rest);
      attributes_.push_back(
          {fields[0].substr(0, fields[0].find('\0')), fields[1], fields[2], rest});
      return true;
    }
    default:
      return type == nil || type == old_fill_value || type == fill_value || type == old_time ||
             type == time;
  }
}

// `place` starts with an offset into the group's heap of names.
Bytes ClassicObject::name_at(Bytes place) const {
  const Bytes rest = from(names_, number(place, 0));
  return part(rest, 0, rest.find('\0'));
}

// Empty if there is none.
Bytes ClassicObject::entry_of(Bytes name) const {
  if (!is_group()) return {};
  for (TreeNode node(file_, number(symbol_table_, 0));;) {
    uint64_t index = 0;
    while (index < node.size() && name > name_at(node.key(index + 1))) ++index;
    if (index == node.size()) return {};
    if (node.level() == 0) {
      Bytes rest = node.entries(index);
      while (!rest.empty() && name_at(rest) != name) rest.remove_prefix(entry_size);
      return rest;
    }
    node = node.child(index);
  }
}

std::vector<std::string> ClassicObject::members() const {
  std::vector<std::string> names;
  // In a sound tree no node or name comes twice, so together they fit into the file.
  uint64_t bytes = 0;
  const auto count = [&](uint64_t more) {
    bytes += more;
    if (bytes > file_.size()) damaged();
  };
  const auto visit = [&](const auto& self, const TreeNode& node) -> void {
    for (uint64_t index = 0; index < node.size(); ++index) {
      count(16);
      if (node.level() > 0) {
        self(self, node.child(index));
        continue;
      }
      for (Bytes rest = node.entries(index); !rest.empty(); rest.remove_prefix(entry_size)) {
        count(entry_size + names.emplace_back(name_at(rest)).size());
      }
    }
  };
  if (is_group()) visit(visit, TreeNode(file_, number(symbol_table_, 0)));
  return names;
}

std::optional<ClassicObject> ClassicObject::member(Bytes name) const {
  constexpr uint64_t soft_link = 2;
  const Bytes entry = entry_of(name);
  if (entry.empty()) invalid(R"(there is no member "{}")", name);
  return number(entry, 16, 4) == soft_link ? std::nullopt : at(file_, number(entry, 8));
}

const ClassicObject::Attribute* ClassicObject::attribute(Bytes name) const {
  const auto found = std::find_if(attributes_.begin(), attributes_.end(),
                                  [&](const Attribute& one) { return one.name == name; });
  return found != attributes_.end() ? &*found : nullptr;
}

std::optional<std::vector<std::string>> ClassicObject::strings(Bytes name) const {
  const Attribute& found = *attribute(name);
  const std::optional<Shape> shape = shape_of(found.space);
  if (!shape) return std::nullopt;
  if (shape->count() == 0) return std::vector<std::string>();  // Whatever its type.

  constexpr uint64_t fixed_string = 0x13, variable_string = 0x119;
  const auto width = static_cast<int64_t>(number(found.type, 4, 4));
  const bool in_heap =
      (number(found.type, 0, 2) & 0xfff) == variable_string && width == sizeof(HeapReference);
  if (!in_heap && (number(found.type, 0, 1) != fixed_string || width == 0)) return std::nullopt;
  const Bytes elements = part(found.elements, 0, checked_multiply(shape->count(), width));
  auto texts = decode_strings(file_, elements, width, in_heap);
  if (!texts) damaged();
  return texts;
}

std::optional<ClassicObject::Floats> ClassicObject::floats() const {
  // The class, the byte order and the size, then the places of exponent and mantissa, and the bias.
  constexpr Bytes float32 = "\x11\x20\x1f\0\4\0\0\0\0\0\x20\0\x17\x08\0\x17\x7f\0\0\0"sv;
  constexpr Bytes contiguous = "\3\1";
  const std::optional<Shape> shape = shape_of(space_);
  if (!shape || !type_.starts_with(float32) || !layout_.starts_with(contiguous) ||
      number(layout_, 2) == undefined_address) {
    return std::nullopt;
  }
  return Floats{*shape, number(layout_, 2)};
}

}  // namespace forerun::io
