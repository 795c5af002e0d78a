#include "io/hdf5/file.h"

#include <algorithm>
#include <bit>

#include "core/fail.h"
#include "io/bytes.h"
#include "io/hdf5/chunks.h"
#include "io/hdf5/elements.h"

namespace forerun::io {
namespace {

using hdf5::Bytes;
using hdf5::Cursor;
using hdf5::damaged;
using hdf5::Header;
using hdf5::Link;
using hdf5::Message;

constexpr Bytes signature = "\x89HDF\r\n\x1a\n";

// The file from its superblock on, or nothing. A block of the user's own may come before that.
Bytes from_superblock(Bytes file) {
  for (size_t start = 0; start < file.size(); start = std::max<size_t>(512, 2 * start)) {
    if (file.substr(start).starts_with(signature)) return file.substr(start);
  }
  return {};
}

// Calls `read`, whose errors get the path of the object that it reads.
decltype(auto) reading(const std::string& path, const auto& read) {
  try {
    return read();
  } catch (const Error& error) {
    throw error.within(fmt::format(R"(cannot read "{}" in the HDF5 file)", path));
  }
}

const Link* find_link(const Header& group, Bytes name) {
  const std::vector<Link>& links = group.links();
  const auto found = std::ranges::lower_bound(links, name, {}, &Link::name);
  return found != links.end() && found->name == name ? &*found : nullptr;
}

// Where a dataset's elements are: in the header itself, in one run, or in chunks.
struct Storage {
  enum Class : uint8_t { compact, contiguous, chunked, in_other_files };

  explicit Storage(const Header& dataset) {
    Cursor fields(dataset.image(), dataset.at(Message::layout));
    const uint64_t version = fields.byte();
    if (version < 1 || version > 5) damaged();
    uint64_t axes = version < 3 ? fields.byte() : 0;
    kind = static_cast<Class>(fields.number(version < 3 ? 6 : 1));
    if (kind >= in_other_files || dataset.find(Message::external_files)) {
      invalid("it uses HDF5 external storage, and data in other files is refused");
    }
    if (kind == chunked && version > 3) {
      layout = hdf5::ChunkLayout::read(fields);
      return;
    }
    if (kind == chunked && version == 3) axes = fields.byte();
    if (kind != compact) layout.address = fields.address();
    while (layout.extents.size() < axes) layout.extents.push_back(fields.number(4));
    if (kind == compact) bytes = fields.take(fields.number(version < 3 ? 4 : 2));
    if (kind != contiguous || layout.address == hdf5::no_address) return;
    const Bytes file = dataset.image().bytes;
    bytes = hdf5::part(file, layout.address,
                       version < 3 ? file.size() - layout.address : fields.length());
  }

  Class kind;
  Bytes bytes;
  hdf5::ChunkLayout layout;
};

}  // namespace

bool Hdf5File::recognizes(std::span<const std::byte> bytes) {
  return !from_superblock(as_text(bytes)).empty();
}

Hdf5File::Hdf5File(FileBytes content)
    : owner_(std::move(content.owner)), image_{from_superblock(as_text(content.bytes))} {
  Cursor fields = Cursor::at(image_, 0, signature);
  const uint64_t version = fields.byte();
  if (version > 3) unsupported("the HDF5 file has a superblock of version {}", version);
  if (version < 2) fields.skip(4);  // The versions of other structures.
  for (size_t* size : {&image_.address_size, &image_.length_size}) {
    *size = fields.byte();
    if (!std::has_single_bit(*size) || *size < 2 || *size > 32) damaged();
  }
  fields.skip(version < 2 ? 9 + 4 * version : 1);  // The sizes of trees' nodes, and flags.
  const uint64_t base = fields.address(), extension = fields.address(), end = fields.address();
  if (end - base > image_.bytes.size()) damaged();
  if (version < 2) fields.skip(image_.address_size + image_.length_size);
  root_ = fields.address();
  if (version < 2) return;

  fields.verify();
  if (extension == hdf5::no_address) return;
  if (const auto message = header_at(extension).find(Message::shared_table)) {
    Cursor table(image_, *message);
    table.skip(1);
    image_.shared_messages = table.address();
    image_.shared_heap_count = table.byte();
  }
}

const Header& Hdf5File::header_at(uint64_t address) const {
  return headers_.try_emplace(address, image_, address).first->second;
}

const Header& Hdf5File::follow(const Header& start, std::string_view path, int& soft_links) const {
  const Header* object = path.starts_with('/') ? &header_at(root_) : &start;
  image_.spend(path.size());
  while (!path.empty()) {
    const Bytes name = path.substr(0, path.find('/'));
    path.remove_prefix(std::min(path.size(), name.size() + 1));
    if (name.empty() || name == ".") continue;
    const Link* link = find_link(*object, name);
    if (link == nullptr) invalid(R"(there is no member "{}")", name);
    if (link->kind == Link::external) {
      invalid(R"("{}" is an HDF5 external link, and links to other files are refused)", name);
    }
    if (link->kind == Link::soft && --soft_links < 0) invalid("its soft links form a cycle");
    object = link->kind == Link::soft ? &follow(*object, link->path, soft_links)
                                      : &header_at(link->address);
  }
  return *object;
}

bool Hdf5Object::contains(const std::string& name) const {
  return find_link(*header_, name) != nullptr;
}

std::vector<std::string> Hdf5Object::members() const {
  std::vector<std::string> names;
  for (const Link& link : header_->links()) {
    file_->image_.spend(link.name.size() + 1);
    names.emplace_back(link.name);
  }
  return names;
}

Hdf5Object Hdf5Object::open(const std::string& path) const {
  const std::string whole =
      path.starts_with('/') ? path : path_ + (path_.ends_with('/') ? "" : "/") + path;
  int soft_links = 16;
  return {*file_, whole,
          *reading(whole, [&] { return &file_->follow(*header_, path, soft_links); })};
}

std::optional<std::vector<std::string>> Hdf5Object::strings(const std::string& name) const {
  return reading(path_, [&]() -> std::optional<std::vector<std::string>> {
    const std::vector<hdf5::Attribute>& attributes = header_->attributes();
    const auto found = std::ranges::find(attributes, name, &hdf5::Attribute::name);
    file_->image_.spend(found - attributes.begin());
    if (found == attributes.end()) return std::nullopt;
    const hdf5::Dataspace space(file_->image_, found->dataspace);
    // NumPy gives an empty list a float type.
    if (space.is_null || space.shape.count() == 0) return std::vector<std::string>();
    const hdf5::Datatype type(file_->image_, found->datatype);
    if (!type.is_string()) invalid(R"(the attribute "{}" does not hold strings)", name);
    return type.strings(found->elements, space.shape.count());
  });
}

std::string Hdf5Object::text(const std::string& name) const {
  auto texts = strings(name);
  return texts && !texts->empty() ? std::move(texts->front()) : std::string();
}

std::vector<std::string> Hdf5Object::text_attributes() const {
  std::vector<std::string> names;
  for (const hdf5::Attribute& attribute : header_->attributes()) {
    if (hdf5::Datatype(file_->image_, attribute.datatype).is_string()) {
      names.emplace_back(attribute.name);
    }
  }
  return names;
}

Tensor Hdf5Object::array() const {
  const bool is_bfloat16 = text("dtype") == "bfloat16";  // As Keras marks it.
  return reading(path_, [&] {
    if (is_group()) invalid("it is a group, expected an array");
    const hdf5::Dataspace space(file_->image_, header_->at(Message::dataspace));
    hdf5::Datatype type(file_->image_, header_->at(Message::datatype));
    if (is_bfloat16) type.assume_bfloat16();
    if (space.is_null) invalid("it holds nothing");
    const Storage storage(*header_);
    if (space.shape.count() == 0) return type.numbers({}, space.shape, nullptr);
    if (storage.kind != Storage::chunked) {
      if (storage.bytes.empty()) invalid("it was never written");
      return type.numbers(storage.bytes, space.shape, file_->owner_);
    }
    const auto bytes =
        std::make_shared<const Tensor>(read_chunks(*header_, storage.layout, space, type.size()));
    return type.numbers(
        {static_cast<const char*>(bytes->data()), static_cast<size_t>(bytes->count())}, space.shape,
        bytes);
  });
}

}  // namespace forerun::io
