// Reads the members of a zip archive that lies in memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "forerun/error.h"

namespace forerun::io {

// The content of a member. A stored member points into the archive's own bytes and has no owner.
struct ZipMember {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
};

class ZipReader {
 public:
  // Whether `bytes` start as a zip archive does.
  static bool recognizes(std::span<const std::byte> bytes);

  // `bytes` must outlive the reader and its members. All errors are of `kind`.
  explicit ZipReader(std::span<const std::byte> bytes,
                     Error::Kind kind = Error::Kind::invalid_model);

  // In the archive's order. Of members that share a name, the last counts.
  const std::vector<std::string>& names() const { return names_; }
  bool contains(const std::string& name) const { return entries_.contains(name); }
  // Throws if the member is missing or fails its checksum.
  ZipMember read(const std::string& name) const;

 private:
  struct Entry {
    uint16_t flags;
    uint16_t method;
    uint32_t checksum;
    uint64_t size;
    uint64_t packed_size;
    uint64_t offset;  // Of its local header.
  };

  void read_directory(uint64_t offset, uint64_t size);

  std::span<const std::byte> bytes_;
  Error::Kind kind_;
  std::vector<std::string> names_;
  std::map<std::string, Entry> entries_;
};

}  // namespace forerun::io
