// What one load carries: the model's files, and the bounds on its work and its memory.
#pragma once

#include <span>
#include <string>

#include "core/budget.h"
#include "forerun/tensor/threads.h"
#include "import/common/importer.h"
#include "platform/memory.h"
#include "platform/model_files.h"

namespace forerun {

// Imported graphs may point into its files, and must not outlive it.
class Loading {
 public:
  // A file, a model that is a folder, or a folder that holds one model file.
  Loading(const std::string& path, const LoadOptions& options);
  Loading(std::span<const std::byte> bytes, const LoadOptions& options);

  // What to call the model in messages.
  std::string name() const { return path_.empty() ? "model" : path_; }
  // With the operators of the extensions added.
  const LoadOptions& options() const { return options_; }
  Evaluator evaluator(NearMisses* near_misses = nullptr);
  const std::vector<std::string>& files() const { return files_.paths(); }

  import::ImportedModel import(const LoadOptions& options, import::LayerTable* table = nullptr);

 private:
  Loading(std::string path, std::span<const std::byte> bytes, const LoadOptions& options);

  // Importers work with Tensor's own methods, which these two govern.
  MemoryLimit memory_limit_;
  ThreadLimit thread_limit_;
  std::string path_;
  LoadOptions options_;
  Budget budget_;
  io::ModelFiles files_;
  io::ModelFiles::File file_;
  std::span<const std::byte> bytes_;
};

}  // namespace forerun
