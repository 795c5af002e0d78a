#include "io/hdf5/file.h"

#include <algorithm>

#include "core/fail.h"
#include "io/bytes.h"

namespace forerun::io {
namespace {

// Calls `read`, whose errors get the path of the object that it reads.
auto reading(const std::string& path, const auto& read) {
  try {
    return read();
  } catch (const Error& error) {
    throw error.within(fmt::format(R"(cannot read "{}" in the HDF5 file)", path));
  }
}

}  // namespace

bool Hdf5File::recognizes(std::span<const std::byte> bytes) {
  return as_text(bytes).starts_with("\x89HDF\r\n\x1a\n");
}

Hdf5Object Hdf5File::root() const {
  return {*this, "/", ClassicObject::root(as_text(content_.bytes))};
}

Hdf5Object::Hdf5Object(const Hdf5File& file, std::string path, std::optional<ClassicObject> classic)
    : file_(file), path_(std::move(path)), classic_(std::move(classic)) {
  if (!classic_) library();
}

const LibraryObject& Hdf5Object::library() const {
  if (!file_.library_) file_.library_.emplace(file_.content_);
  if (!library_) library_.emplace(*file_.library_, path_);
  return *library_;
}

bool Hdf5Object::is_group() const { return classic_ ? classic_->is_group() : library().is_group(); }

bool Hdf5Object::contains(const std::string& name) const {
  return classic_ ? classic_->contains(name) : library().contains(name);
}

std::vector<std::string> Hdf5Object::members() const {
  return classic_ ? classic_->members() : library().members();
}

Hdf5Object Hdf5Object::open(const std::string& path) const {
  if (path.starts_with('/')) {
    return file_.root().open(path.substr(std::min(path.size(), path.find_first_not_of('/'))));
  }
  const std::string whole = path_ + (path_.ends_with('/') ? "" : "/") + path;
  const auto walk = [&] {
    std::optional<ClassicObject> object = classic_;
    for (std::string_view rest = path; object && !rest.empty();) {
      const std::string_view name = rest.substr(0, rest.find('/'));
      rest.remove_prefix(std::min(rest.size(), name.size() + 1));
      if (!name.empty() && name != ".") object = object->member(name);
    }
    return object;
  };
  return {file_, whole, reading(whole, walk)};
}

std::optional<std::vector<std::string>> Hdf5Object::strings(const std::string& name) const {
  if (classic_) {
    if (!classic_->has_attribute(name)) return std::nullopt;
    if (auto texts = reading(path_, [&] { return classic_->strings(name); })) return texts;
  }
  return library().strings(name);
}

std::string Hdf5Object::text(const std::string& name) const {
  auto texts = strings(name);
  return texts && !texts->empty() ? std::move(texts->front()) : std::string();
}

Tensor Hdf5Object::floats() const {
  const auto plain = classic_ ? reading(path_, [&] { return classic_->floats(); }) : std::nullopt;
  return plain ? floats_in_place(file_.content_, plain->shape, plain->offset, path_)
               : library().floats();
}

}  // namespace forerun::io
