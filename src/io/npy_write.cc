#include <algorithm>
#include <set>

#include "core/fail.h"
#include "forerun/npy.h"
#include "io/growing_array.h"

namespace forerun {
namespace {

namespace fs = std::filesystem;

// Names for a zip's members that differ, and that no unzip program would take for a way out of
// its folder.
class MemberNames {
 public:
  std::string next(std::string name) {
    std::replace(name.begin(), name.end(), '\0', '_');
    for (const char* way_up : {"../", "..\\"}) {
      for (size_t at = 0; (at = name.find(way_up, at)) != std::string::npos;) {
        name.replace(at, 2, "__");
      }
    }
    std::string member = name + ".npy";
    for (int copy = 1; !taken_.insert(member).second; ++copy) {
      member = fmt::format("{}_{}.npy", name, copy);
    }
    return member;
  }

 private:
  std::set<std::string> taken_;
};

}  // namespace

void save_npy(const fs::path& path, const Tensor& tensor) {
  io::OutputFile file(path);
  io::write_npy(tensor, [&](std::span<const std::byte> piece) { file.write(piece); });
  file.commit();
}

void save_npz(const fs::path& path, const std::vector<NamedTensor>& tensors) {
  io::ZipWriter archive(path);
  MemberNames names;
  for (const NamedTensor& array : tensors) {
    archive.add(names.next(array.name),
                [&](io::ByteSink sink) { io::write_npy(array.tensor, sink); });
  }
  archive.commit();
}

struct NpzWriter::Spool {
  explicit Spool(const fs::path& path) : target(path), archive(path) {}

  fs::path target;
  io::ZipWriter archive;
  std::vector<io::GrowingArray> arrays;
};

NpzWriter::NpzWriter(const fs::path& path) : spool_(std::make_shared<Spool>(path)) {}

void NpzWriter::append(const std::vector<NamedTensor>& tensors) {
  std::vector<io::GrowingArray>& arrays = spool_->arrays;
  if (!arrays.empty() && arrays.size() != tensors.size()) {
    misuse("{} arrays cannot be appended to {}", tensors.size(), arrays.size());
  }
  for (size_t index = 0; index < tensors.size(); ++index) {
    const auto& [name, tensor] = tensors[index];
    if (index < arrays.size()) {
      arrays[index].append(tensor);
    } else {
      arrays.emplace_back(name, tensor, spool_->target);
    }
  }
}

void NpzWriter::finish() {
  MemberNames names;
  for (const io::GrowingArray& array : spool_->arrays) {
    spool_->archive.add(names.next(array.name()),
                        [&](io::ByteSink sink) { array.write_npy(sink); });
  }
  spool_->archive.commit();
  spool_ = std::make_shared<Spool>(spool_->target);
}

}  // namespace forerun
