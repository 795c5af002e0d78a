#include "cli/outputs/saving.h"

#include "core/fail.h"

namespace forerun::cli {

std::unique_ptr<Sink> save(const Saving& saving) {
  saving.sources.check_may_write(saving.path);
  const std::string extension = extension_of(saving.path);
  if (extension == ".npz") return save_as_npz(saving);
  if (extension == ".csv") return save_as_csv(saving);
  if (extension == ".json") return save_as_json(saving);
  if (extension != ".npy" && extension != ".png") {
    misuse("{}: cannot write it: expected a name that ends in .npz, .npy, .csv, .json or .png",
           saving.path);
  }
  if (const size_t count = saving.model.outputs().size(); count != 1) {
    misuse(
        "{}: it holds one output, and the model has {}: choose one with --output, or save a .npz",
        saving.path, count);
  }
  return extension == ".npy" ? save_as_npy(saving) : save_as_png(saving);
}

}  // namespace forerun::cli
