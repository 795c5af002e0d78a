#include "platform/model_files.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "core/fail.h"

namespace forerun::io {
namespace {

namespace fs = std::filesystem;

fs::path folder_of(const std::string& model_path) {
  return is_folder(model_path) ? fs::path(model_path) : fs::path(model_path).parent_path();
}

// The path without links, or an empty one where nothing is there.
fs::path resolved(const fs::path& path) {
  std::error_code ignored;
  return fs::canonical(path.empty() ? "." : path, ignored);
}

bool lies_in(const fs::path& file, const fs::path& folder) {
  return !folder.empty() &&
         std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first ==
             folder.end();
}

bool stays_below(const std::string& name) {
  const fs::path path(name);
  return name.find('\0') == std::string::npos && !path.is_absolute() &&
         std::find(path.begin(), path.end(), "..") == path.end();
}

}  // namespace

ModelFiles::ModelFiles(std::string model_path, Budget& budget)
    : model_path_(std::move(model_path)), budget_(budget) {}

ModelFiles::File ModelFiles::open_given(const std::string& path) {
  const size_t index = std::ranges::find(paths_, path) - paths_.begin();
  File file = index < files_.size() ? files_[index].lock() : nullptr;
  if (!file) file = std::make_shared<const MappedFile>(path);
  if (index == paths_.size()) {
    paths_.push_back(path);
    files_.emplace_back();
    budget_.earn_for_file(file->bytes().size());
  }
  files_[index] = file;
  return file;
}

ModelFiles::File ModelFiles::open_fixed(const std::string& name) {
  return open_given(in_folder(name));
}

ModelFiles::File ModelFiles::open_named(const std::string& name) {
  const std::string path = in_folder(name);
  const fs::path file = resolved(path);
  // In a download cache the model and its weights are both links into one other folder.
  if (!file.empty() && !lies_in(file, resolved(folder_of(model_path_))) &&
      !lies_in(file, folder_of(resolved(model_path_)))) {
    invalid("the file \"{}\" is a link that leads outside the model's folder", name);
  }
  return open_given(path);
}

bool ModelFiles::has(const std::string& name) const {
  return !model_path_.empty() && stays_below(name) && !resolved(in_folder(name)).empty();
}

std::string ModelFiles::in_folder(const std::string& name) const {
  if (model_path_.empty()) {
    misuse("the model needs the file \"{}\", so it must be loaded from a path, not from bytes",
           name);
  }
  if (!stays_below(name)) invalid("the file \"{}\" lies outside the model's folder", name);
  return folder_of(model_path_) / name;
}

}  // namespace forerun::io
