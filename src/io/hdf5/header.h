// The header of a group or a dataset: a list of messages, each of which says one thing about it.
#pragma once

#include <optional>
#include <vector>

#include "io/hdf5/cursor.h"

namespace forerun::io::hdf5 {

enum class Message : uint16_t {
  dataspace = 0x01,
  link_info = 0x02,
  datatype = 0x03,
  old_fill_value = 0x04,
  fill_value = 0x05,
  link = 0x06,
  external_files = 0x07,
  layout = 0x08,
  filters = 0x0b,
  attribute = 0x0c,
  shared_table = 0x0f,
  continuation = 0x10,
  symbol_table = 0x11,
  attribute_info = 0x15,
};

// A member of a group.
struct Link {
  enum Kind : uint8_t { hard, soft, external };

  Bytes name;
  Kind kind = hard;
  uint64_t address = no_address;  // Of a hard one.
  Bytes path;                     // Of a soft one.
};

struct Attribute {
  Bytes name, datatype, dataspace, elements;
};

class Header {
 public:
  Header(const Image& image, uint64_t address);

  const Image& image() const { return image_; }
  // The body of the first message of a type.
  std::optional<Bytes> find(Message type) const;
  // The same for one that must be there.
  Bytes at(Message type) const;

  bool is_group() const { return find(Message::symbol_table) || find(Message::link_info); }
  // Sorted by name.
  const std::vector<Link>& links() const;
  const std::vector<Attribute>& attributes() const;

 private:
  struct Entry {
    Message type;
    bool is_shared;  // If so, the body only says where the message is.
    Bytes body;
  };

  void read_old(Cursor prefix);
  void read_new(Cursor prefix);
  void add_symbols(Cursor table, std::vector<Link>& links) const;
  // All messages of a type, with those that an `info` message says are in a heap.
  std::vector<Bytes> all(Message type, Message info) const;
  Bytes resolve(Message type, bool is_shared, Bytes body) const;
  Bytes shared_message(Message type, Bytes id) const;

  const Image& image_;
  std::vector<Entry> entries_;
  mutable std::optional<std::vector<Link>> links_;
  mutable std::optional<std::vector<Attribute>> attributes_;
};

}  // namespace forerun::io::hdf5
