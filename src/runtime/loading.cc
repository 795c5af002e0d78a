#include "runtime/loading.h"

#include <algorithm>
#include <filesystem>

#include "backends/cpu/backend.h"
#include "core/fail.h"
#include "platform/system.h"
#include "runtime/extensions.h"
#include "runtime/importers.h"

namespace forerun {
namespace {

namespace fs = std::filesystem;

bool is_model_folder(const std::string& path, const LoadOptions& options) {
  Budget budget;
  io::ModelFiles files(path, budget);
  return importer_for({{}, path, options, cpu::evaluate, nullptr, &files}) != nullptr;
}

// By its name alone, as reading every file of a folder could take long.
bool is_named_as_model(const fs::path& file) {
  constexpr std::string_view suffixes[] = {".h5", ".hdf5", ".keras", ".onnx",
                                           ".pb", ".pt2",  ".tflite"};
  const std::string name = file.filename();
  if (name.starts_with('.') || name.ends_with(".weights.h5")) return false;
  std::error_code ignored;
  return name == "model.json" || std::ranges::count(suffixes, file.extension().native()) > 0 ||
         (name.ends_with(".xml") && fs::exists(fs::path(file).replace_extension(".bin"), ignored));
}

// The path of the model itself.
std::string find_model(const std::string& path, const LoadOptions& options) {
  if (!io::is_folder(path) || is_model_folder(path, options)) return path;
  std::vector<std::string> names;
  std::error_code fault;
  for (fs::directory_iterator entry(path, fault); !fault && entry != fs::end(entry);
       entry.increment(fault)) {
    if (is_named_as_model(entry->path())) names.push_back(entry->path().filename());
  }
  if (fault) invalid("{}: cannot open it: {}", path, fault.message());
  // Exporters of language models put a tokenizer, as a model of its own, beside the network.
  if (names.size() > 1)
    std::erase_if(names, [](const std::string& name) { return name.ends_with("tokenizer.xml"); });
  if (names.empty()) return path;
  if (names.size() == 1) return fs::path(path) / names[0];
  std::ranges::sort(names);
  constexpr size_t most_listed = 8;
  std::string listed = names[0];
  for (size_t index = 1; index < std::min(names.size(), most_listed); ++index)
    listed += ", " + names[index];
  misuse("{}: the folder holds {} models; give the path of one: {}{}", path, names.size(), listed,
         names.size() > most_listed ? ", ..." : "");
}

}  // namespace

Loading::Loading(std::string path, std::span<const std::byte> bytes, const LoadOptions& options)
    : memory_limit_(options.memory_limit),
      thread_limit_(options.threads > 0 ? options.threads : INT32_MAX),
      path_(std::move(path)),
      files_(path_, budget_),
      bytes_(bytes) {
  require_minimum_cpu();
  budget_.earn_for_file(bytes.size());
  try {
    options_ = with_extensions(options);
  } catch (const Error& error) {
    throw error.within(name());
  }
}

Loading::Loading(const std::string& path, const LoadOptions& options)
    : Loading(find_model(path, options), {}, options) {
  if (io::is_folder(path_)) return;
  file_ = files_.open_given(path_);
  bytes_ = file_->bytes();
}

Loading::Loading(std::span<const std::byte> bytes, const LoadOptions& options)
    : Loading("", bytes, options) {}

Evaluator Loading::evaluator(NearMisses* near_misses) {
  return {cpu::evaluate, &budget_, near_misses};
}

import::ImportedModel Loading::import(const LoadOptions& options, import::LayerTable* table){
    return import_model({bytes_, path_, options, evaluator(), table, &files_});
}  // namespace forerun

}  // namespace forerun
