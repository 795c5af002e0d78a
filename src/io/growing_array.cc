#include "io/growing_array.h"

#include <utf8.h>

#include <algorithm>

#include "core/fail.h"
#include "core/sizes.h"
#include "io/npy_header.h"

namespace forerun::io {
namespace {

DType saved_type(DType dtype) { return dtype == DType::bfloat16 ? DType::float32 : dtype; }

Tensor as_saved(const Tensor& tensor) {
  return (tensor.dtype() == DType::bfloat16 ? tensor.cast(DType::float32) : tensor).contiguous();
}

std::span<const std::byte> bytes_of(const Tensor& contiguous) {
  return {static_cast<const std::byte*>(contiguous.data()), contiguous.byte_count()};
}

void write_header(const NpyHeader& header, ByteSink sink) {
  const std::string bytes = npy_header(header);
  sink(std::as_bytes(std::span(bytes)));
}

// As `str`, unless some are not UTF-8 and only `bytes` can hold them.
void write_strings(std::span<const std::string> strings, const Shape& shape, ByteSink sink) {
  const bool is_text = std::all_of(strings.begin(), strings.end(), [](const std::string& text) {
    return utf8::is_valid(text.begin(), text.end());
  });
  int64_t width = 1;
  for (const std::string& text : strings) {
    width = std::max(width, is_text ? utf8::distance(text.begin(), text.end()) : std::ssize(text));
  }
  write_header({DType::string, shape, width, is_text ? 4 : 1}, sink);
  std::u32string characters;
  for (std::string text : strings) {
    if (is_text) {
      characters.assign(width, 0);
      utf8::utf8to32(text.begin(), text.end(), characters.begin());
      sink(std::as_bytes(std::span(characters)));
    } else {
      text.resize(width);
      sink(std::as_bytes(std::span(text)));
    }
  }
}

}  // namespace

void write_npy(const Tensor& tensor, ByteSink sink) {
  const Tensor saved = as_saved(tensor);
  if (saved.dtype() == DType::string) {
    write_strings(saved.values<std::string>(), saved.shape(), sink);
    return;
  }
  write_header({saved.dtype(), saved.shape()}, sink);
  sink(bytes_of(saved));
}

GrowingArray::GrowingArray(std::string name, const Tensor& first,
                           const std::filesystem::path& target)
    : name_(std::move(name)), dtype_(first.dtype()), shape_(first.shape()), numbers_(target) {
  keep(first);
}

void GrowingArray::append(const Tensor& rows) {
  const int rank = shape_.rank();
  if (rank == 0 || rows.rank() != rank || rows.dtype() != dtype_ ||
      rows.shape().slice(1, rank) != shape_.slice(1, rank)) {
    misuse("\"{}\" is {} {} and then {} {}, which cannot be joined along a first axis", name_,
           dtype_, shape_, rows.dtype(), rows.shape());
  }
  shape_[0] = checked_add(shape_[0], rows.shape()[0]);
  keep(rows);
}

void GrowingArray::keep(const Tensor& rows) {
  const Tensor saved = as_saved(rows);
  if (dtype_ == DType::string) {
    const std::span texts = saved.values<std::string>();
    strings_.insert(strings_.end(), texts.begin(), texts.end());
  } else {
    numbers_.write(bytes_of(saved));
  }
}

void GrowingArray::write_npy(ByteSink sink) const {
  if (dtype_ == DType::string) {
    write_strings(strings_, shape_, sink);
    return;
  }
  write_header({saved_type(dtype_), shape_}, sink);
  numbers_.read_back(sink);
}

}  // namespace forerun::io
