#include <algorithm>
#include <cstdint>

#include "core/fail.h"
#include "core/sizes.h"
#include "forerun/npy.h"
#include "io/npy_header.h"
#include "io/zip_reader.h"
#include "platform/mapped_file.h"

namespace forerun {
namespace {

Shape reversed(Shape shape) {
  std::reverse(shape.begin(), shape.end());
  return shape;
}

// An array as it lies in its file.
class StoredArray {
 public:
  StoredArray(std::span<const std::byte> file, const std::string& place) try
      : header_(io::parse_npy_header(file)) {
    const DType dtype = header_.dtype;
    const size_t needed = static_cast<size_t>(shape().count()) * size_of(dtype);
    std::span<const std::byte> data = file.subspan(header_.size);
    if (data.size() < needed) {
      misuse("it is truncated: {} {} takes {} bytes, and {} follow the header", dtype, shape(),
             needed, data.size());
    }
    data = data.first(needed);
    const bool aligned = reinterpret_cast<uintptr_t>(data.data()) % size_of(dtype) == 0;
    elements_ =
        aligned ? Tensor::wrap(dtype, shape(), data) : Tensor::copy_of(dtype, shape(), data);
    if (header_.fortran_order) {
      elements_ = elements_.view(shape(), reversed(row_major_strides(reversed(shape()))));
    }
  } catch (const Error& error) {
    throw error.within(place);
  }

  const Shape& shape() const { return header_.shape; }

  Tensor all() const { return native_copy(elements_); }

  Tensor rows(int64_t first, int64_t count) const {
    Shape part = shape();
    if (part.rank() == 0 || first < 0 || count < 0 || count > part[0] - first) {
      misuse("an array of shape {} has no {} rows from row {} on", part, count, first);
    }
    part[0] = count;
    const Strides& strides = elements_.strides();
    return native_copy(elements_.view(part, strides, first * strides[0]));
  }

 private:
  Tensor native_copy(const Tensor& view) const {
    Tensor copy = view.is_contiguous()
                      ? Tensor::copy_of(view.dtype(), view.shape(),
                                        {static_cast<std::byte*>(view.data()), view.byte_count()})
                      : view.contiguous();
    const std::span bytes(static_cast<uint8_t*>(copy.data()), copy.byte_count());
    if (const auto size = static_cast<ptrdiff_t>(size_of(copy.dtype())); header_.big_endian) {
      for (auto at = bytes.begin(); at != bytes.end(); at += size) std::reverse(at, at + size);
    }
    if (copy.dtype() == DType::boolean) {
      for (uint8_t& byte : bytes) byte = byte == 0 ? 0 : 1;
    }
    return copy;
  }

  io::NpyHeader header_;
  Tensor elements_;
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

Tensor load_npy(const std::filesystem::path& path) {
  const io::MappedFile file(path, Error::Kind::usage);
  return StoredArray(file.bytes(), path).all();
}

std::vector<NamedTensor> load_npz(const std::filesystem::path& path) {
  const io::MappedFile file(path, Error::Kind::usage);
  try {
    if (!io::ZipReader::recognizes(file.bytes())) {
      misuse("it is not a .npz file, as numpy.savez writes them");
    }
    const io::ZipReader archive(file.bytes(), Error::Kind::usage);
    std::vector<NamedTensor> tensors;
    for (const std::string& name : archive.names()) {
      const io::ZipMember member = archive.read(name);
      tensors.push_back({name.ends_with(".npy") ? name.substr(0, name.size() - 4) : name,
                         StoredArray(member.bytes, name).all()});
    }
    return tensors;
  } catch (const Error& error) {
    throw error.within(path);
  }
}

}  // namespace forerun
