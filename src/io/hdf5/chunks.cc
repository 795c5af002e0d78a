#include "io/hdf5/chunks.h"

#include <algorithm>
#include <set>

#include "core/fail.h"
#include "core/sizes.h"
#include "io/hdf5/filters.h"
#include "io/hdf5/trees.h"

namespace forerun::io::hdf5 {
namespace {

using Place = std::vector<uint64_t>;  // Of a chunk, counted in chunks.

struct Chunk {
  uint64_t address;
  uint64_t size;
  uint64_t skipped_filters = 0;
};

// What elements that were never written are. Empty for zeros.
Bytes fill_value(const Header& dataset) {
  const std::optional<Bytes> message = dataset.find(Message::fill_value);
  const std::optional<Bytes> any = message ? message : dataset.find(Message::old_fill_value);
  if (!any) return {};
  Cursor fields(dataset.image(), *any);
  if (message && (fields.byte() < 3 ? fields.number(3) >> 16 : fields.byte() & 0x20) == 0)
    return {};
  return fields.take(fields.number(4));
}

class Assembly {
 public:
  Assembly(const Header& dataset, const ChunkLayout& layout, const Dataspace& space)
      : image_(dataset.image()),
        layout_(layout),
        space_(space),
        rank_(space.shape.rank()),
        element_size_(layout.extents.back()),
        bytes_(Tensor::zeros(
            DType::uint8,
            {checked_multiply(space.shape.count(), static_cast<int64_t>(element_size_))})) {
    for (const uint64_t extent : layout.extents) {
      if (extent == 0 || extent > UINT32_MAX) damaged();
      chunk_size_ =
          checked_multiply(static_cast<int64_t>(chunk_size_), static_cast<int64_t>(extent));
    }
    for (size_t axis = 0; axis < rank_; ++axis) {
      chunk_count_ *= chunks_in(space.shape[static_cast<int>(axis)], axis);
    }
    // A chunk may reach past the dataset, but none that is sound is nearly all waste.
    constexpr uint64_t most_waste = 64, any_size = 1 << 26;
    if (chunk_size_ > (any_size + most_waste * bytes_.count()) / chunk_count_) damaged();
    if (const auto filters = dataset.find(Message::filters)) {
      filters_ = read_filters({image_, *filters});
    }
    fill_ = fill_value(dataset);
    if (!fill_.empty() && fill_.size() != element_size_) damaged();
  }

  Tensor finish() {
    char* const output = static_cast<char*>(bytes_.data());
    if (fill_.find_first_not_of('\0') != Bytes::npos) {
      for (int64_t at = 0; at < bytes_.count(); at += std::ssize(fill_)) {
        fill_.copy(output + at, fill_.size());
      }
    }
    read_index();
    if (placed_.empty()) invalid("it was never written");
    return bytes_;
  }

 private:
  uint64_t chunks_in(uint64_t extent, size_t axis) const {
    return (extent - 1) / layout_.extents[axis] + 1;
  }

  void read_index() {
    const uint64_t address = layout_.address;
    const auto add_element = [&](uint64_t index, Bytes element) {
      add(place_of(index), read_chunk({image_, element}));
    };
    switch (layout_.index) {
      case ChunkLayout::old_tree: return read_old_tree();
      case ChunkLayout::single:
        return add(Place(rank_),
                   {address, layout_.stored_size.value_or(chunk_size_), layout_.skipped_filters});
      case ChunkLayout::implicit:
        for (uint64_t index = 0; placed_.size() < chunk_count_; ++index) {
          part(image_.bytes, address, index + 1, chunk_size_);
          add(place_of(index), {address + index * chunk_size_, chunk_size_});
        }
        return;
      case ChunkLayout::fixed_array: return walk_fixed_array(image_, address, add_element);
      case ChunkLayout::extensible_array:
        return walk_extensible_array(image_, address, add_element);
      case ChunkLayout::tree:
        return walk_tree(image_, address, [&](Bytes record) {
          Cursor fields(image_, record);
          const Chunk chunk = read_chunk({image_, fields.take(record.size() - 8 * rank_)});
          Place place(rank_);
          for (uint64_t& coordinate : place) coordinate = fields.number(8);
          add(place, chunk);
        });
    }
  }

  // Its keys count in elements.
  void read_old_tree() {
    walk_old_tree(image_, layout_.address, 16 + 8 * rank_, [&](Bytes key, uint64_t address) {
      Cursor fields(image_, key);
      const Chunk chunk{address, fields.number(4), fields.number(4)};
      Place place;
      for (size_t axis = 0; axis < rank_; ++axis) {
        const uint64_t start = fields.number(8);
        if (start % layout_.extents[axis] != 0) damaged();
        place.push_back(start / layout_.extents[axis]);
      }
      add(place, chunk);
    });
  }

  // An address, and if there are filters a size of any width and those that were skipped.
  Chunk read_chunk(Cursor fields) const {
    const uint64_t address = fields.address();
    if (fields.rest().empty()) return {address, chunk_size_};
    return {address, fields.number(fields.rest().size() - 4), fields.number(4)};
  }

  // Chunks are numbered row by row in the dataset at its largest. An unlimited axis comes first.
  Place place_of(uint64_t index) const {
    const auto unlimited = std::ranges::find(space_.largest, Dataspace::unlimited);
    const size_t outermost =
        unlimited == space_.largest.end() ? 0 : unlimited - space_.largest.begin();
    Place place(rank_);
    for (size_t axis = rank_; axis-- > 0;) {
      if (axis == outermost) continue;
      const uint64_t count = chunks_in(space_.largest[axis], axis);
      place[axis] = index % count;
      index /= count;
    }
    place[outermost] = index;
    return place;
  }

  void add(const Place& place, const Chunk& chunk) {
    if (chunk.address == no_address) return;
    bool is_whole = true;
    for (size_t axis = 0; axis < rank_; ++axis) {
      const uint64_t extent = space_.shape[static_cast<int>(axis)];
      if (place[axis] >= chunks_in(space_.largest[axis], axis)) damaged();
      if (place[axis] >= chunks_in(extent, axis)) return;
      is_whole = is_whole && (place[axis] + 1) * layout_.extents[axis] <= extent;
    }
    if (!placed_.insert(place).second) damaged();
    const Bytes stored = part(image_.bytes, chunk.address, chunk.size);
    image_.spend(stored.size());
    const uint64_t skipped = is_whole || layout_.filters_edges ? chunk.skipped_filters : UINT64_MAX;
    copy(unfilter(filters_, skipped, stored, chunk_size_), place, 0, 0, 0);
  }

  // `from` and `to` count the slices before `axis`, in the chunk and in the dataset.
  void copy(Bytes chunk, const Place& place, size_t axis, uint64_t from, uint64_t to) const {
    const uint64_t extent = space_.shape[static_cast<int>(axis)], side = layout_.extents[axis];
    const uint64_t start = place[axis] * side, count = std::min(side, extent - start);
    from *= side;
    to = to * extent + start;
    if (axis + 1 == rank_) {
      chunk.copy(static_cast<char*>(bytes_.data()) + to * element_size_, count * element_size_,
                 from * element_size_);
      return;
    }
    for (uint64_t step = 0; step < count; ++step)
      copy(chunk, place, axis + 1, from + step, to + step);
  }

  const Image& image_;
  const ChunkLayout& layout_;
  const Dataspace& space_;
  size_t rank_;
  uint64_t element_size_, chunk_size_ = 1, chunk_count_ = 1;
  std::vector<Filter> filters_;
  Bytes fill_;
  Tensor bytes_;
  std::set<Place> placed_;
};

}  // namespace

ChunkLayout ChunkLayout::read(Cursor fields) {
  enum Flag : uint8_t { plain_edges = 1, single_is_filtered = 2 };
  const uint64_t flags = fields.byte();
  ChunkLayout layout{std::vector<uint64_t>(fields.byte())};
  const uint64_t extent_size = fields.byte();
  for (uint64_t& extent : layout.extents) extent = fields.number(extent_size);
  const uint64_t index = fields.byte();
  if (index < single || index > tree) damaged();
  layout.index = static_cast<Index>(index);
  layout.filters_edges = (flags & plain_edges) == 0;
  if (index == single && (flags & single_is_filtered) != 0) {
    layout.stored_size = fields.length();
    layout.skipped_filters = fields.number(4);
  }
  // The index's parameters, which its own header repeats.
  fields.skip(index == fixed_array ? 1 : index == extensible_array ? 5 : index == tree ? 6 : 0);
  layout.address = fields.address();
  return layout;
}

Tensor read_chunks(const Header& dataset, const ChunkLayout& layout, const Dataspace& space,
                   uint64_t element_size) {
  const size_t rank = space.shape.rank();
  if (rank == 0 || layout.extents.size() != rank + 1 || layout.extents.back() != element_size) {
    damaged();
  }
  if (layout.address == no_address) invalid("it was never written");
  return Assembly(dataset, layout, space).finish();
}

}  // namespace forerun::io::hdf5
