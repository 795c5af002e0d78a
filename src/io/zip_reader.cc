#include "io/zip_reader.h"

#include <zip.h>
#include <zlib.h>

#include <cstring>

#include "core/fail.h"
#include "platform/memory.h"

namespace forerun::io {

bool ZipReader::recognizes(std::span<const std::byte> bytes) {
  return bytes.size() >= 4 && (std::memcmp(bytes.data(), "PK\3\4", 4) == 0 ||
                               std::memcmp(bytes.data(), "PK\5\6", 4) == 0);
}

ZipReader::ZipReader(std::span<const std::byte> bytes, Error::Kind kind)
    : bytes_(bytes), kind_(kind) {
  zip_error_t error;
  zip_error_init(&error);
  source_ = zip_source_buffer_create(bytes.data(), bytes.size(), 0, &error);
  zip_t* archive = source_ ? zip_open_from_source(source_, ZIP_RDONLY, &error) : nullptr;
  const std::string cause = zip_error_strerror(&error);
  zip_error_fini(&error);
  if (!archive) {
    zip_source_free(source_);
    fail(kind, "the zip archive is truncated or damaged ({})", cause);
  }
  archive_ = {archive, zip_discard};
  // libzip's own search finds the first member of a name, and Python's zipfile the last.
  for (int64_t index = 0; index < zip_get_num_entries(archive, 0); ++index) {
    const char* name = zip_get_name(archive, index, 0);
    if (name != nullptr && indices_.insert_or_assign(name, index).second) names_.emplace_back(name);
  }
}

ZipMember ZipReader::read(const std::string& name) const {
  zip_stat_t entry;
  if (!contains(name) || zip_stat_index(archive_.get(), indices_.at(name), 0, &entry) != 0) {
    fail(kind_, "the zip archive has no member \"{}\"", name);
  }
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(
      zip_fopen_index(archive_.get(), entry.index, 0), zip_fclose);
  if (!file) fail(kind_, "cannot read \"{}\": {}", name, zip_strerror(archive_.get()));
  if (entry.size == 0) return {};

  ZipMember member;
  if (std::byte first{}; entry.comp_method == ZIP_CM_STORE) {
    // libzip does not say where a member lies, but after one byte its source stands just past that.
    const int64_t start = zip_fread(file.get(), &first, 1) == 1 ? zip_source_tell(source_) - 1 : -1;
    if (start >= 0 && entry.size <= bytes_.size() - start) {
      member.bytes = bytes_.subspan(start, entry.size);
    }
  } else {
    constexpr uint64_t most_expansion = 1100;  // Deflate cannot pass 1032.
    if (entry.size / most_expansion > bytes_.size()) {
      fail(Error::Kind::limit, "the member \"{}\" expands to more than {} times the archive's size",
           name, most_expansion);
    }
    const std::shared_ptr<std::byte> block = allocate(entry.size);
    const int64_t count = zip_fread(file.get(), block.get(), entry.size);
    member = {{block.get(), count < 0 ? 0 : static_cast<size_t>(count)}, block};
  }
  const auto* content = reinterpret_cast<const Bytef*>(member.bytes.data());
  if (member.bytes.size() != entry.size || crc32_z(0, content, entry.size) != entry.crc) {
    fail(kind_, "the member \"{}\" is damaged: its size or checksum is wrong", name);
  }
  return member;
}

}  // namespace forerun::io
