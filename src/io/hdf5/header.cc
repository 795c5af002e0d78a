#include "io/hdf5/header.h"

#include <algorithm>

#include "io/hdf5/heaps.h"
#include "io/hdf5/trees.h"

namespace forerun::io::hdf5 {
namespace {

constexpr uint64_t shared_flag = 2;

Bytes up_to_zero(Bytes heap, uint64_t offset) {
  if (offset > heap.size()) damaged();
  return part(heap, offset, heap.substr(offset).find('\0'));
}

Link read_link(Cursor message) {
  enum Flag : uint8_t { has_order = 4, has_kind = 8, has_character_set = 16 };
  if (message.byte() != 1) damaged();
  const uint64_t flags = message.byte(), kind = (flags & has_kind) != 0 ? message.byte() : 0;
  message.skip(((flags & has_order) != 0 ? 8 : 0) + ((flags & has_character_set) != 0 ? 1 : 0));
  Link link{message.take(message.number(1 << (flags & 3))),
            static_cast<Link::Kind>(std::min<uint64_t>(kind, Link::external))};
  if (link.kind == Link::hard) link.address = message.address();
  if (link.kind == Link::soft) link.path = message.take(message.number(2));
  return link;
}

}  // namespace

Header::Header(const Image& image, uint64_t address) : image_(image) {
  if (part(image.bytes, address, 1) == "\1") {
    read_old(Cursor::at(image, address, "\1"));
  } else {
    read_new(Cursor::at(image, address, "OHDR\2"));
  }
}

void Header::read_old(Cursor prefix) {
  prefix.skip(7);  // The number of messages, and of links to the object.
  const uint64_t size = prefix.number(4);
  prefix.skip(4);
  for (std::vector<Bytes> blocks = {prefix.take(size)}; !blocks.empty();) {
    Cursor block(image_, blocks.front());
    blocks.erase(blocks.begin());
    image_.spend(sizeof(Bytes) * blocks.size());
    while (!block.rest().empty()) {
      const auto type = static_cast<Message>(block.number(2));
      const uint64_t body_size = block.number(2), flags = block.number(4);
      Cursor body(image_, block.take(body_size));
      image_.spend(sizeof(Entry));
      entries_.push_back({type, (flags & shared_flag) != 0, body.rest()});
      if (type != Message::continuation) continue;
      const uint64_t address = body.address();
      blocks.push_back(part(image_.bytes, address, body.length()));
    }
  }
}

void Header::read_new(Cursor prefix) {
  enum Flag : uint8_t { has_order = 4, has_limits = 16, has_times = 32 };
  const uint64_t flags = prefix.byte(), order_size = (flags & has_order) != 0 ? 2 : 0;
  prefix.skip(((flags & has_times) != 0 ? 16 : 0) + ((flags & has_limits) != 0 ? 4 : 0));
  const auto read_block = [&](Cursor whole, uint64_t size) {
    Cursor block(image_, whole.take(size));
    whole.verify();
    while (block.rest().size() >= 4 + order_size) {  // A gap that holds no message may follow.
      const auto type = static_cast<Message>(block.byte());
      const uint64_t body_size = block.number(2), message_flags = block.byte();
      block.skip(order_size);
      image_.spend(sizeof(Entry));
      entries_.push_back({type, (message_flags & shared_flag) != 0, block.take(body_size)});
    }
  };
  const uint64_t size = prefix.number(1 << (flags & 3));
  read_block(prefix, size);
  for (size_t next = 0; next < entries_.size();) {
    const Entry entry = entries_[next++];
    if (entry.type != Message::continuation) continue;
    Cursor body(image_, entry.body);
    const Cursor block = Cursor::at(image_, body.address(), "OCHK");
    read_block(block, body.length() - 8);
  }
}

std::optional<Bytes> Header::find(Message type) const {
  const auto found = std::ranges::find(entries_, type, &Entry::type);
  image_.spend(found - entries_.begin());
  if (found == entries_.end()) return std::nullopt;
  return resolve(type, found->is_shared, found->body);
}

Bytes Header::at(Message type) const {
  const std::optional<Bytes> body = find(type);
  if (!body) damaged();
  return *body;
}

// A shared message lies in a heap, or in the header of another object.
Bytes Header::resolve(Message type, bool is_shared, Bytes body) const {
  if (!is_shared) return body;
  Cursor place(image_, body);
  const uint64_t version = place.byte(), kind = place.byte();
  if (version == 3 && kind == 1) return shared_message(type, place.rest());
  if (version == 1) place.skip(6 + image_.length_size);
  for (const Entry& entry : Header(image_, place.address()).entries_) {
    if (entry.type == type && !entry.is_shared) return entry.body;
  }
  damaged();
}

Bytes Header::shared_message(Message type, Bytes id) const {
  Cursor table = Cursor::at(image_, image_.shared_messages, "SMTB");
  for (uint64_t index = 0; index < image_.shared_heap_count; ++index) {
    table.skip(2);
    const uint64_t types = table.number(2);
    table.skip(10 + image_.address_size);  // The index that writers find equal messages in.
    const uint64_t heap = table.address();
    if ((types >> static_cast<int>(type) & 1) != 0) return FractalHeap(image_, heap).object(id);
  }
  damaged();
}

std::vector<Bytes> Header::all(Message type, Message info) const {
  std::vector<Bytes> bodies;
  for (const Entry& entry : entries_) {
    if (entry.type == type) bodies.push_back(resolve(type, entry.is_shared, entry.body));
  }
  const std::optional<Bytes> storage = find(info);
  if (!storage) return bodies;
  Cursor fields(image_, *storage);
  fields.skip(1);
  if ((fields.byte() & 1) != 0) fields.skip(type == Message::link ? 8 : 2);  // Their making order.
  const uint64_t heap_address = fields.address();
  if (heap_address == no_address) return bodies;

  // A link's record is a hash and its place in the heap. An attribute's is its place and its flags.
  FractalHeap heap(image_, heap_address);
  walk_tree(image_, fields.address(), [&](Bytes record) {
    if (type == Message::link) return bodies.push_back(heap.object(part(record, 4, 7)));
    const bool is_shared = (part(record, 8, 1)[0] & shared_flag) != 0;
    bodies.push_back(is_shared ? shared_message(type, record) : heap.object(record));
  });
  return bodies;
}

// An old group's tree points to lists of entries, whose names lie in a heap.
void Header::add_symbols(Cursor table, std::vector<Link>& links) const {
  constexpr uint64_t holds_path = 2;
  const uint64_t tree = table.address();
  const Bytes names = local_heap(image_, table.address());
  walk_old_tree(image_, tree, image_.length_size, [&](Bytes /*key*/, uint64_t address) {
    Cursor list = Cursor::at(image_, address, "SNOD\1");
    list.skip(1);
    for (uint64_t count = list.number(2); count > 0; --count) {
      Link link{up_to_zero(names, list.length()), Link::hard, list.address()};
      if (list.number(4) == holds_path) link.kind = Link::soft;
      list.skip(4);
      Cursor cache(image_, list.take(16));
      if (link.kind == Link::soft) link.path = up_to_zero(names, cache.number(4));
      image_.spend(sizeof link + link.name.size() + link.path.size());
      links.push_back(link);
    }
  });
}

const std::vector<Link>& Header::links() const {
  if (links_) return *links_;
  std::vector<Link> links;
  if (const auto table = find(Message::symbol_table)) add_symbols({image_, *table}, links);
  for (const Bytes body : all(Message::link, Message::link_info)) {
    image_.spend(sizeof(Link) + body.size());
    links.push_back(read_link({image_, body}));
  }
  std::ranges::sort(links, {}, &Link::name);
  return links_.emplace(std::move(links));
}

const std::vector<Attribute>& Header::attributes() const {
  if (attributes_) return *attributes_;
  std::vector<Attribute> attributes;
  for (const Bytes body : all(Message::attribute, Message::attribute_info)) {
    Cursor message(image_, body);
    const uint64_t version = message.byte(), flags = message.byte();
    if (version < 1 || version > 3) damaged();
    const uint64_t shared = version == 1 ? 0 : flags;
    Cursor sizes(image_, message.take(version == 3 ? 7 : 6));
    const auto field = [&] {
      const Bytes bytes = message.take(sizes.number(2));
      if (version == 1) message.skip(-bytes.size() % 8);
      return bytes;
    };
    attributes.push_back({up_to_zero(field(), 0),
                          resolve(Message::datatype, (shared & 1) != 0, field()),
                          resolve(Message::dataspace, (shared & 2) != 0, field()), message.rest()});
    image_.spend(sizeof(Attribute) + attributes.back().name.size());
  }
  return attributes_.emplace(std::move(attributes));
}

}  // namespace forerun::io::hdf5
