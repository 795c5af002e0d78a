#include <utf8.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "core/fail.h"
#include "core/sizes.h"
#include "forerun/npy.h"
#include "io/bytes.h"
#include "io/npy_header.h"
#include "io/zip_reader.h"
#include "platform/mapped_file.h"

namespace forerun {
namespace {

Shape reversed(Shape shape) {
  std::reverse(shape.begin(), shape.end());
  return shape;
}

// The UTF-8 of one element of a text array, without its padding.
std::string decode_text(std::span<const std::byte> element, const io::NpyHeader& header) {
  std::string text;
  if (header.character_size == 1) text = as_text(element);
  for (size_t at = 0; header.character_size == 4 && at < element.size(); at += 4) {
    uint32_t code = 0;
    std::memcpy(&code, &element[at], 4);
    if (header.big_endian) code = __builtin_bswap32(code);
    try {
      utf8::append(code, std::back_inserter(text));
    } catch (const utf8::invalid_code_point&) {
      misuse("its text holds U+{:04X}, which is no character", code);
    }
  }
  text.erase(text.find_last_not_of('\0') + 1);
  return text;
}

// An array as it lies in its file.
class StoredArray {
 public:
  StoredArray(std::span<const std::byte> file, const std::string& place) try
      : header_(io::parse_npy_header(file)),
        place_(place),
        data_(file.subspan(header_.size)),
        element_size_(header_.dtype == DType::string
                          ? checked_multiply(header_.width, header_.character_size)
                          : static_cast<int64_t>(size_of(header_.dtype))) {
    const int64_t needed = checked_multiply(shape().count(), element_size_);
    if (std::ssize(data_) < needed) {
      misuse("it is truncated: {} {} takes {} bytes, and {} follow the header", header_.dtype,
             shape(), needed, data_.size());
    }
  } catch (const Error& error) {
    throw error.within(place);
  }

  const Shape& shape() const { return header_.shape; }

  Tensor all() const {
    if (!header_.fortran_order) return decode(shape(), 0);
    const Shape stored = reversed(shape());
    return decode(stored, 0).view(shape(), reversed(row_major_strides(stored))).contiguous();
  }

  Tensor rows(int64_t first, int64_t count) const {
    Shape part = shape();
    if (part.rank() == 0 || first < 0 || count < 0 || count > part[0] - first) {
      misuse("an array of shape {} has no {} rows from row {} on", part, count, first);
    }
    part[0] = count;
    const int64_t row_size = part.count(1, part.rank());
    if (!header_.fortran_order) return decode(part, first * row_size);
    // The first axis varies fastest, so the rows are a run out of each of `row_size` columns.
    Tensor runs(header_.dtype, {row_size, count});
    for (int64_t column = 0; column < row_size && count > 0; ++column) {
      decode_into(runs.view({count}, column * count), column * shape()[0] + first);
    }
    return runs.view(part, reversed(row_major_strides(reversed(part)))).contiguous();
  }

 private:
  Tensor decode(const Shape& part, int64_t first) const {
    Tensor tensor(header_.dtype, part);
    if (tensor.count() > 0) decode_into(tensor, first);
    return tensor;
  }

  // Fills a contiguous tensor with the stored elements from `first` on.
  void decode_into(Tensor tensor, int64_t first) const try {
    std::span source = data_.subspan(first * element_size_, tensor.count() * element_size_);
    if (header_.dtype == DType::string) {
      for (std::string& text : tensor.values<std::string>()) {
        text = decode_text(source.first(element_size_), header_);
        source = source.subspan(element_size_);
      }
      return;
    }
    const std::span bytes(static_cast<uint8_t*>(tensor.data()), source.size());
    std::memcpy(bytes.data(), source.data(), source.size());
    for (auto at = bytes.begin(); header_.big_endian && at != bytes.end(); at += element_size_) {
      std::reverse(at, at + element_size_);
    }
    if (header_.dtype == DType::boolean) {
      for (uint8_t& byte : bytes) byte = byte == 0 ? 0 : 1;
    }
  } catch (const Error& error) {
    throw error.within(place_);
  }

  io::NpyHeader header_;
  std::string place_;
  std::span<const std::byte> data_;
  int64_t element_size_;
};

}  // namespace

struct NpyReader::File {
  explicit File(const std::string& path)
      : mapped(path, Error::Kind::usage), array(mapped.bytes(), path) {}

  io::MappedFile mapped;
  StoredArray array;
};

NpyReader::NpyReader(const std::filesystem::path& path) : file_(std::make_shared<File>(path)) {}

const Shape& NpyReader::shape() const { return file_->array.shape(); }

Tensor NpyReader::rows(int64_t first, int64_t count) const {
  Tensor rows = file_->array.rows(first, count);
  file_->mapped.release_pages();
  return rows;
}

Tensor load_npy(std::span<const std::byte> bytes) { return StoredArray(bytes, "array").all(); }

Tensor load_npy(const std::filesystem::path& path) {
  const io::MappedFile file(path, Error::Kind::usage);
  return StoredArray(file.bytes(), path).all();
}

std::vector<NamedTensor> load_npz(std::span<const std::byte> bytes) {
  if (!io::ZipReader::recognizes(bytes)) {
    misuse("it is not a .npz file, as numpy.savez writes them");
  }
  const io::ZipReader archive(bytes, Error::Kind::usage);
  std::vector<NamedTensor> tensors;
  for (const std::string& name : archive.names()) {
    const io::ZipMember member = archive.read(name);
    tensors.push_back({name.ends_with(".npy") ? name.substr(0, name.size() - 4) : name,
                       StoredArray(member.bytes, name).all()});
  }
  return tensors;
}

std::vector<NamedTensor> load_npz(const std::filesystem::path& path) {
  const io::MappedFile file(path, Error::Kind::usage);
  try {
    return load_npz(file.bytes());
  } catch (const Error& error) {
    throw error.within(path);
  }
}

}  // namespace forerun
