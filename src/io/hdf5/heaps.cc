#include "io/hdf5/heaps.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <string>

#include "core/fail.h"
#include "io/hdf5/trees.h"

namespace forerun::io::hdf5 {

Bytes local_heap(const Image& image, uint64_t address) {
  Cursor heap = Cursor::at(image, address, "HEAP");
  heap.skip(4);
  const uint64_t size = heap.length();
  heap.length();  // Its free space.
  return part(image.bytes, heap.address(), size);
}

// The collection and each object in it have a header of 8 bytes and a size. All is padded to 8.
Bytes global_heap_string(const Image& image, Bytes reference) {
  Cursor place(image, reference);
  const uint64_t length = place.number(4), address = place.address(), index = place.number(4);
  if (length == 0) return {};

  const uint64_t padding = -image.length_size % 8;
  Cursor header = Cursor::at(image, address, "GCOL");
  header.skip(4);
  Cursor objects(image, part(image.bytes, address, header.length()));
  objects.skip(8 + image.length_size + padding);
  while (true) {
    const uint64_t found = objects.number(2);
    objects.skip(6);
    const uint64_t size = objects.length();
    objects.skip(padding);
    const Bytes text = objects.take(size);
    if (found == index && size == length) return text;
    objects.skip(-size % 8);
    image.spend(1);
  }
}

FractalHeap::FractalHeap(const Image& image, uint64_t address) : image_(image) {
  Cursor header = Cursor::at(image, address, "FRHP");
  header.skip(1);
  id_size_ = header.number(2);
  if (header.number(2) != 0) unsupported("a group's list of members is compressed");
  has_checksums_ = (header.byte() & 2) != 0;
  const uint64_t largest_managed = header.number(4);
  header.length();
  huge_objects_ = header.address();
  header.skip(9 * image.length_size + image.address_size);  // Its free space, and statistics.
  width_ = header.number(2);
  first_size_ = header.length();
  largest_direct_ = header.length();
  offset_size_ = (header.number(2) + 7) / 8;
  header.skip(2);
  root_ = header.address();
  root_rows_ = header.number(2);
  header.verify();
  if (!std::has_single_bit(width_) || !std::has_single_bit(first_size_) ||
      first_size_ > largest_direct_ || largest_direct_ > UINT32_MAX) {
    damaged();
  }
  length_size_ = std::min(field_size(largest_direct_ - 1), field_size(largest_managed));
}

Bytes FractalHeap::object(Bytes id) {
  enum Kind : uint8_t { managed, huge, tiny };
  Cursor fields(image_, part(id, 0, id_size_));
  const uint64_t first = fields.byte();
  if (first >> 4 == tiny) return fields.take((first & 15) + 1);
  if (first >> 4 == huge) return huge_object(fields);
  const uint64_t offset = fields.number(offset_size_);
  return managed_object(offset, fields.number(length_size_));
}

// A block that is too large to hold objects itself is a smaller table.
Bytes FractalHeap::managed_object(uint64_t offset, uint64_t size) {
  const uint64_t first_row = width_ * first_size_;
  uint64_t address = root_, block_size = first_size_;
  for (uint64_t rows = root_rows_; rows > 0;) {
    const uint64_t row = std::bit_width(offset / first_row);
    if (row >= rows) damaged();
    Cursor table = Cursor::at(image_, address, "FHIB");
    table.skip(1 + image_.address_size + offset_size_);
    const Bytes blocks = table.take(rows * width_, image_.address_size);
    if (verified_.insert(address).second) table.verify();

    block_size = row == 0 ? first_size_ : first_size_ << (row - 1);
    if (row > 0) offset -= width_ * block_size;
    Cursor entry(image_, blocks);
    entry.take(row * width_ + offset / block_size, image_.address_size);
    address = entry.address();
    offset %= block_size;
    rows = block_size > largest_direct_ ? std::bit_width(block_size / first_row) : 0;
  }
  return part(direct_block(address, block_size), offset, size);
}

// Its checksum is that of the whole block, with zeros in the checksum's place.
Bytes FractalHeap::direct_block(uint64_t address, uint64_t size) {
  Cursor header = Cursor::at(image_, address, "FHDB");
  const Bytes block = part(image_.bytes, address, size);
  if (has_checksums_ && verified_.insert(address).second) {
    image_.spend(size);
    const size_t place = 5 + image_.address_size + offset_size_;
    header.skip(place - 4);
    std::string blanked(part(block, 0, std::max<uint64_t>(size, place + 4)));
    verify_checksum(blanked.replace(place, 4, 4, '\0'), header.number(4));
  }
  return block;
}

// An identifier that is too short for an address and a size is a number, which a tree looks up.
Bytes FractalHeap::huge_object(Cursor id) const {
  const auto located = [&](Cursor& place) {
    const uint64_t address = place.address();
    return part(image_.bytes, address, place.length());
  };
  if (id.rest().size() >= image_.address_size + image_.length_size) return located(id);
  const uint64_t number = id.number(id.rest().size());
  std::optional<Bytes> found;
  walk_tree(image_, huge_objects_, [&](Bytes record) {
    Cursor fields(image_, record);
    const Bytes object = located(fields);
    if (fields.length() == number) found = object;
  });
  if (!found) damaged();
  return *found;
}

}  // namespace forerun::io::hdf5
