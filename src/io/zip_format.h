// The records of a zip archive, as PKWARE's APPNOTE.TXT lays them out. All are little-endian.
#pragma once

#include <cstdint>

namespace forerun::io::zip {

// In a field of 32 bits, this says that the value is in a Zip64 record.
inline constexpr uint32_t elsewhere = 0xffffffff;
inline constexpr uint16_t zip64_field = 1;

inline constexpr uint16_t stored = 0, deflated = 8;
inline constexpr uint16_t encrypted_flag = 1, utf8_flag = 1 << 11;

// What both headers of a member say. Its name and its extra fields follow each header.
struct [[gnu::packed]] Description {
  uint16_t version_needed = 45;
  uint16_t flags = 0;
  uint16_t method = stored;
  uint16_t time = 0;
  uint16_t date = 0x21;  // The first day of 1980.
  uint32_t checksum = 0;
  uint32_t packed_size = 0;
  uint32_t size = 0;
  uint16_t name_size = 0;
  uint16_t extra_size = 0;
};

struct [[gnu::packed]] LocalHeader {
  uint32_t signature = 0x04034b50;
  Description member;
};

struct [[gnu::packed]] DirectoryEntry {
  uint32_t signature = 0x02014b50;
  uint16_t made_by = 0x0300 + 45;  // Unix.
  Description member;
  uint16_t comment_size = 0;
  uint16_t disk = 0;
  uint16_t inner_attributes = 0;
  uint32_t outer_attributes = 0100644U << 16;
  uint32_t offset = 0;
};

struct [[gnu::packed]] ExtraField {
  uint16_t id = 0;
  uint16_t size = 0;
};

struct [[gnu::packed]] End64 {
  uint32_t signature = 0x06064b50;
  uint64_t size_of_rest = 44;
  uint16_t made_by = 45;
  uint16_t version_needed = 45;
  uint32_t disk = 0;
  uint32_t directory_disk = 0;
  uint64_t entries_on_disk = 0;
  uint64_t entries = 0;
  uint64_t directory_size = 0;
  uint64_t directory_offset = 0;
};

// It lies just before `End`.
struct [[gnu::packed]] End64Locator {
  uint32_t signature = 0x07064b50;
  uint32_t disk = 0;
  uint64_t offset = 0;
  uint32_t disks = 1;
};

// Only a comment may follow it.
struct [[gnu::packed]] End {
  uint32_t signature = 0x06054b50;
  uint16_t disk = 0;
  uint16_t directory_disk = 0;
  uint16_t entries_on_disk = 0;
  uint16_t entries = 0;
  uint32_t directory_size = 0;
  uint32_t directory_offset = 0;
  uint16_t comment_size = 0;
};

}  // namespace forerun::io::zip
