// The files that one load opens.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/budget.h"
#include "platform/mapped_file.h"

namespace forerun::io {

// A file that is opened again while it is still open is not mapped again.
class ModelFiles {
 public:
  using File = std::shared_ptr<const MappedFile>;

  // `model_path` is a file or a folder, or empty for a model in memory. Each file earns the budget
  // its size.
  ModelFiles(std::string model_path, Budget& budget);

  // A path that the user gave, or that the format derives from one: a checkpoint's shard.
  File open_given(const std::string& path);
  // A name in the model's folder that the format fixes, such as "saved_model.pb". It may be a link
  // to anywhere, as download caches and build systems make them.
  File open_fixed(const std::string& name);
  // A name that comes from inside the model, and is untrusted. An absolute path, a `..` and a link
  // that leaves the model's folder are refused.
  File open_named(const std::string& name);

  // Whether the model's folder has something called `name`.
  bool has(const std::string& name) const;

  // All that has been opened.
  const std::vector<std::string>& paths() const { return paths_; }

 private:
  std::string in_folder(const std::string& name) const;

  std::string model_path_;
  Budget& budget_;
  std::vector<std::string> paths_;
  std::vector<std::weak_ptr<const MappedFile>> files_;  // One for each path.
};

}  // namespace forerun::io
