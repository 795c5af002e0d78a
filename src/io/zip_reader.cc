#include "io/zip_reader.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <climits>
#include <cstring>

#include "core/fail.h"
#include "io/bytes.h"
#include "io/zip_format.h"
#include "platform/memory.h"

namespace forerun::io {
namespace {

using Bytes = std::span<const std::byte>;

// Reads forwards, and never past the end.
class Cursor {
 public:
  Cursor(Bytes bytes, uint64_t offset, Error::Kind kind) : rest_(bytes), kind_(kind) {
    take(offset);
  }

  size_t left() const { return rest_.size(); }

  Bytes take(uint64_t count) {
    if (count > left()) damaged("a record runs past its end");
    const Bytes taken = rest_.first(count);
    rest_ = rest_.subspan(count);
    return taken;
  }

  template <class Record>
  Record read() {
    Record record{};
    std::memcpy(&record, take(sizeof record).data(), sizeof record);
    return record;
  }

  template <class Record>
  Record read_signed() {
    const auto record = read<Record>();
    if (record.signature != Record().signature) damaged("a record is not where it is said to be");
    return record;
  }

  [[noreturn]] void damaged(std::string_view cause) const {
    fail(kind_, "the zip archive is truncated or damaged: {}", cause);
  }

 private:
  Bytes rest_;
  Error::Kind kind_;
};

// Where the last `zip::End` lies that leaves room for its comment.
size_t find_end(Bytes bytes, Error::Kind kind) {
  const size_t reach = std::min(bytes.size(), sizeof(zip::End) + UINT16_MAX);
  for (size_t back = sizeof(zip::End); back <= reach; ++back) {
    Cursor cursor(bytes, bytes.size() - back, kind);
    const auto end = cursor.read<zip::End>();
    if (end.signature == zip::End().signature && end.comment_size <= cursor.left()) {
      return bytes.size() - back;
    }
  }
  Cursor(bytes, 0, kind).damaged("it has no directory");
}

// Gives how many bytes came out. zlib counts in 32 bits, so large members go in pieces.
size_t inflate_into(Bytes packed, std::span<std::byte> target) {
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  stream.next_in = reinterpret_cast<const Bytef*>(packed.data());
  stream.next_out = reinterpret_cast<Bytef*>(target.data());
  do {
    stream.avail_in = std::min<size_t>(packed.size() - stream.total_in, UINT_MAX);
    stream.avail_out = std::min<size_t>(target.size() - stream.total_out, UINT_MAX);
  } while (inflate(&stream, Z_NO_FLUSH) == Z_OK);
  const size_t count = stream.total_out;
  inflateEnd(&stream);
  return count;
}

}  // namespace

bool ZipReader::recognizes(Bytes bytes) {
  return as_text(bytes).starts_with("PK\3\4") || as_text(bytes).starts_with("PK\5\6");
}

ZipReader::ZipReader(Bytes bytes, Error::Kind kind) : bytes_(bytes), kind_(kind) {
  const size_t end_offset = find_end(bytes, kind);
  if (end_offset >= sizeof(zip::End64Locator)) {
    const auto locator =
        Cursor(bytes, end_offset - sizeof(zip::End64Locator), kind).read<zip::End64Locator>();
    if (locator.signature == zip::End64Locator().signature) {
      const auto end = Cursor(bytes, locator.offset, kind).read_signed<zip::End64>();
      read_directory(end.directory_offset, end.directory_size);
      return;
    }
  }
  const auto end = Cursor(bytes, end_offset, kind).read<zip::End>();
  read_directory(end.directory_offset, end.directory_size);
}

void ZipReader::read_directory(uint64_t offset, uint64_t size) {
  for (Cursor directory(Cursor(bytes_, offset, kind_).take(size), 0, kind_);
       directory.left() > 0;) {
    const auto header = directory.read_signed<zip::DirectoryEntry>();
    const zip::Description member = header.member;
    const std::string name(as_text(directory.take(member.name_size)));
    Entry entry{member.flags, member.method,      member.checksum,
                member.size,  member.packed_size, header.offset};
    for (Cursor extra(directory.take(member.extra_size), 0, kind_);
         extra.left() >= sizeof(zip::ExtraField);) {
      const auto field = extra.read<zip::ExtraField>();
      Cursor content(extra.take(field.size), 0, kind_);
      if (field.id != zip::zip64_field) continue;
      for (uint64_t* value : {&entry.size, &entry.packed_size, &entry.offset}) {
        if (*value == zip::elsewhere) *value = content.read<uint64_t>();
      }
    }
    directory.take(header.comment_size);
    if (entries_.insert_or_assign(name, entry).second) names_.push_back(name);
  }
}

ZipMember ZipReader::read(const std::string& name) const {
  if (!contains(name)) fail(kind_, "the zip archive has no member \"{}\"", name);
  const Entry& entry = entries_.at(name);
  if ((entry.flags & zip::encrypted_flag) != 0) fail(kind_, "the member \"{}\" is encrypted", name);
  if (entry.size == 0) return {};

  Cursor cursor(bytes_, entry.offset, kind_);
  const zip::Description local = cursor.read_signed<zip::LocalHeader>().member;
  cursor.take(local.name_size + local.extra_size);
  ZipMember member{cursor.take(entry.packed_size)};
  if (entry.method == zip::deflated) {
    constexpr uint64_t most_expansion = 1100;  // Deflate cannot pass 1032.
    if (entry.size / most_expansion > bytes_.size()) {
      fail(Error::Kind::limit, "the member \"{}\" expands to more than {} times the archive's size",
           name, most_expansion);
    }
    const std::shared_ptr<std::byte> block = allocate(entry.size);
    member = {{block.get(), inflate_into(member.bytes, {block.get(), entry.size})}, block};
  } else if (entry.method != zip::stored) {
    fail(kind_, "the member \"{}\" is compressed by method {}; zip it again with Deflate", name,
         entry.method);
  }
  const auto* content = reinterpret_cast<const Bytef*>(member.bytes.data());
  if (member.bytes.size() != entry.size || crc32_z(0, content, entry.size) != entry.checksum) {
    fail(kind_, "the member \"{}\" is damaged: its size or checksum is wrong", name);
  }
  return member;
}

}  // namespace forerun::io
