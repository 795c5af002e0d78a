#include "import/torch/archive.h"

#include <algorithm>
#include <cstring>

#include "core/fail.h"
#include "io/bytes.h"
#include "platform/memory.h"

namespace forerun::import::torch {

Archive::Archive(const io::ZipMember& file) : file_(file), zip_(file.bytes) {
  const std::vector<std::string>& names = zip_.names();
  const auto is_top = [](const std::string& name) { return name.find('/') == std::string::npos; };
  if (!names.empty() && std::ranges::none_of(names, is_top)) {
    folder_ = names[0].substr(0, names[0].find('/') + 1);
  }
}

std::shared_ptr<Archive> Archive::copy_of(std::span<const std::byte> bytes) {
  const std::shared_ptr<std::byte> block = allocate(bytes.size());
  std::memcpy(block.get(), bytes.data(), bytes.size());
  return std::make_shared<Archive>(io::ZipMember{{block.get(), bytes.size()}, block});
}

std::vector<std::string> Archive::names() const {
  std::vector<std::string> names;
  for (const std::string& name : zip_.names()) {
    if (name.starts_with(folder_)) names.push_back(name.substr(folder_.size()));
  }
  return names;
}

const io::ZipMember& Archive::read(const std::string& name) {
  if (const auto found = members_.find(name); found != members_.end()) return found->second;
  if (name != "byteorder" && contains("byteorder") && text("byteorder") != "little") {
    unsupported("the file was saved on a big-endian machine; save it again on another");
  }
  io::ZipMember member = zip_.read(folder_ + name);
  if (!member.owner) member.owner = file_.owner;
  return members_[name] = member;
}

std::string_view Archive::text(const std::string& name) { return as_text(read(name).bytes); }

}  // namespace forerun::import::torch
