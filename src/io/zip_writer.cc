#include "io/zip_writer.h"

#include <utf8.h>
#include <zlib.h>

#include <algorithm>

#include "core/fail.h"
#include "io/zip_format.h"

namespace forerun::io {
namespace {

template <class... Records>
std::string packed(const Records&... records) {
  return (std::string(reinterpret_cast<const char*>(&records), sizeof records) + ...);
}

}  // namespace

// Sizes and offsets always go into Zip64 records, so that large archives are no special case.
void ZipWriter::add(const std::string& name, FunctionRef<void(ByteSink)> content) {
  if (name.size() > UINT16_MAX) misuse("a name of {} bytes is too long for a zip", name.size());
  uint64_t size = 0;
  uint32_t checksum = 0;
  content([&](std::span<const std::byte> piece) {
    if (piece.empty()) return;  // zlib takes a null pointer as a request to start over.
    checksum = crc32_z(checksum, reinterpret_cast<const Bytef*>(piece.data()), piece.size());
    size += piece.size();
  });

  zip::Description member{
      .flags = utf8::is_valid(name.begin(), name.end()) ? zip::utf8_flag : uint16_t{0},
      .checksum = checksum,
      .packed_size = zip::elsewhere,
      .size = zip::elsewhere,
      .name_size = static_cast<uint16_t>(name.size())};
  std::string extra = packed(zip::ExtraField{zip::zip64_field, 24}, size, size, file_.size());
  member.extra_size = extra.size();
  directory_ += packed(zip::DirectoryEntry{.member = member, .offset = zip::elsewhere});
  directory_ += name + extra;
  ++count_;

  extra = packed(zip::ExtraField{zip::zip64_field, 16}, size, size);
  member.extra_size = extra.size();
  file_.write(packed(zip::LocalHeader{.member = member}) + name + extra);
  content([&](std::span<const std::byte> piece) { file_.write(piece); });
}

void ZipWriter::commit() {
  const zip::End64 end{.entries_on_disk = count_,
                       .entries = count_,
                       .directory_size = directory_.size(),
                       .directory_offset = file_.size()};
  file_.write(directory_);
  const auto entries = static_cast<uint16_t>(std::min<uint64_t>(count_, UINT16_MAX));
  file_.write(packed(end, zip::End64Locator{.offset = file_.size()},
                     zip::End{.entries_on_disk = entries,
                              .entries = entries,
                              .directory_size = zip::elsewhere,
                              .directory_offset = zip::elsewhere}));
  file_.commit();
}

}  // namespace forerun::io
