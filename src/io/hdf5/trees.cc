#include "io/hdf5/trees.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <vector>

namespace forerun::io::hdf5 {
namespace {

void walk_old_node(const Image& image, uint64_t address, std::optional<uint64_t> expected_level,
                   size_t key_size, FunctionRef<void(Bytes, uint64_t)> visit) {
  Cursor node = Cursor::at(image, address, "TREE");
  node.skip(1);
  const uint64_t level = node.byte(), count = node.number(2);
  if (level != expected_level.value_or(level)) damaged();
  node.skip(2 * image.address_size);  // Its siblings.
  for (uint64_t index = 0; index < count; ++index) {
    const Bytes key = node.take(key_size);
    const uint64_t child = node.address();
    image.spend(key_size + image.address_size);
    level == 0 ? visit(key, child) : walk_old_node(image, child, level - 1, key_size, visit);
  }
}

// Every newer structure starts with its signature, a version, and the kind of what it holds.
Cursor structure_at(const Image& image, uint64_t address, Bytes signature) {
  Cursor cursor = Cursor::at(image, address, signature);
  cursor.skip(2);
  return cursor;
}

struct Tree {
  const Image& image;
  FunctionRef<void(Bytes)> visit;
  uint64_t record_size;
  size_t count_size = 0;
  // For each depth, the size of the field that counts all records below a child of that depth.
  std::vector<size_t> total_sizes = {0};

  void walk(uint64_t address, uint64_t count, size_t depth) const {
    Cursor node = structure_at(image, address, depth == 0 ? "BTLF" : "BTIN");
    Cursor records(image, node.take(count, record_size));
    const size_t total_size = depth == 0 ? 0 : total_sizes[depth - 1];
    const size_t pointer_size = depth == 0 ? 0 : image.address_size + count_size + total_size;
    Cursor children(image, node.take(count + 1, pointer_size));
    node.verify();
    while (!records.rest().empty()) visit(records.take(record_size));
    while (!children.rest().empty()) {
      const uint64_t child = children.address();
      walk(child, children.number(count_size), depth - 1);
      children.skip(total_size);
    }
  }
};

// The blocks of elements that both kinds of array have. A large one is cut into pages, each with
// its own checksum, and a bit says which pages have been written.
struct Blocks {
  const Image& image;
  ElementVisitor visit;
  uint64_t element_size;
  uint64_t page_size;  // In elements.

  uint64_t pages_in(uint64_t count) const {
    return count > page_size ? (count - 1) / page_size + 1 : 0;
  }

  void visit_all(Bytes elements, uint64_t first) const {
    for (; !elements.empty(); elements.remove_prefix(element_size)) {
      visit(first++, elements.substr(0, element_size));
    }
  }

  // `block` is at the elements, or at the checksum before the pages.
  void walk(Cursor block, uint64_t first, uint64_t count, Bytes written, uint64_t first_bit) const {
    const Bytes elements = block.take(pages_in(count) == 0 ? count : 0, element_size);
    block.verify();
    visit_all(elements, first);
    for (uint64_t index = 0; index < pages_in(count); ++index) {
      const uint64_t size = std::min(page_size, count - index * page_size), bit = first_bit + index;
      Cursor page(image, block.take(size * element_size + 4));
      image.spend(4);
      if ((part(written, bit / 8, 1)[0] & 0x80 >> bit % 8) == 0) continue;
      const Bytes paged = page.take(size, element_size);
      page.verify();
      visit_all(paged, first + index * page_size);
    }
  }
};

uint64_t power_of_two(uint64_t exponent) {
  if (exponent > 32) damaged();
  return uint64_t{1} << exponent;
}

}  // namespace

void walk_old_tree(const Image& image, uint64_t address, size_t key_size,
                   FunctionRef<void(Bytes, uint64_t)> visit) {
  walk_old_node(image, address, std::nullopt, key_size, visit);
}

void walk_tree(const Image& image, uint64_t address, FunctionRef<void(Bytes)> visit) {
  constexpr uint64_t overhead = 10, deepest = 64;
  Cursor header = structure_at(image, address, "BTHD");
  const uint64_t node_size = header.number(4);
  Tree tree{image, visit, header.number(2)};
  const uint64_t depth = header.number(2);
  header.skip(2);  // When nodes are split and merged.
  const uint64_t root = header.address(), count = header.number(2);
  header.length();
  header.verify();
  if (tree.record_size == 0 || depth > deepest) damaged();

  // The widths of the counts follow from how many records the nodes of each depth could hold.
  uint64_t most = (node_size - overhead) / tree.record_size;
  tree.count_size = field_size(most);
  while (tree.total_sizes.size() < depth) {
    const uint64_t pointer = image.address_size + tree.count_size + tree.total_sizes.back();
    const uint64_t own = (node_size - overhead - pointer) / (tree.record_size + pointer);
    most = (own + 1) * most + own;
    tree.total_sizes.push_back(field_size(most));
  }
  if (root != no_address) tree.walk(root, count, depth);
}

void walk_fixed_array(const Image& image, uint64_t address, ElementVisitor visit) {
  Cursor header = structure_at(image, address, "FAHD");
  const Blocks blocks{image, visit, header.byte(), power_of_two(header.byte())};
  const uint64_t count = header.length(), block_address = header.address();
  header.verify();
  if (block_address == no_address) return;
  if (count > image.bytes.size()) damaged();
  Cursor block = structure_at(image, block_address, "FADB");
  block.address();
  const Bytes written = block.take((blocks.pages_in(count) + 7) / 8);
  blocks.walk(block, 0, count, written, 0);
}

// After the few elements in the index come tiers of blocks. From tier to tier the size of the
// blocks and their number double in turn. The index points to the blocks of the first tiers itself.
void walk_extensible_array(const Image& image, uint64_t address, ElementVisitor visit) {
  Cursor header = structure_at(image, address, "EAHD");
  const uint64_t element_size = header.byte(), index_bits = header.byte();
  const uint64_t own_count = header.byte(), least_size = header.byte();
  const uint64_t least_count = header.byte();
  const Blocks blocks{image, visit, element_size, power_of_two(header.byte())};
  header.skip(6 * image.length_size);  // Statistics.
  const uint64_t index_address = header.address();
  header.verify();
  if (index_address == no_address) return;
  if (index_bits > 56 || !std::has_single_bit(least_size) || !std::has_single_bit(least_count)) {
    damaged();
  }
  const uint64_t tiers = 1 + index_bits - std::countr_zero(least_size);
  const uint64_t own_tiers = 2 * static_cast<uint64_t>(std::countr_zero(least_count));
  const auto open = [&](uint64_t place, Bytes signature) {
    Cursor block = structure_at(image, place, signature);
    block.skip(image.address_size + (index_bits + 7) / 8);
    return block;
  };

  Cursor index = structure_at(image, index_address, "EAIB");
  index.address();
  const Bytes own = index.take(own_count, element_size);
  Cursor own_blocks(image, index.take(2 * (least_count - 1), image.address_size));
  Cursor further_tiers(image, index.take(tiers - own_tiers, image.address_size));
  index.verify();
  if (tiers > 64) damaged();
  blocks.visit_all(own, 0);

  for (uint64_t tier = 0, first = own_count; tier < tiers; ++tier) {
    const uint64_t count = uint64_t{1} << tier / 2, size = least_size << (tier + 1) / 2;
    Bytes addresses, written;
    if (tier < own_tiers) {
      addresses = own_blocks.take(count, image.address_size);
    } else if (const uint64_t place = further_tiers.address(); place != no_address) {
      Cursor list = open(place, "EASB");
      written = list.take(count, (blocks.pages_in(size) + 7) / 8);
      addresses = list.take(count, image.address_size);
      list.verify();
    }
    Cursor places(image, addresses);
    for (uint64_t number = 0; !places.rest().empty(); ++number) {
      if (const uint64_t place = places.address(); place != no_address) {
        blocks.walk(open(place, "EADB"), first + number * size, size, written,
                    number * blocks.pages_in(size));
      }
    }
    first += count * size;
  }
}

}  // namespace forerun::io::hdf5
