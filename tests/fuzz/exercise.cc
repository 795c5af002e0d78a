#include "fuzz/exercise.h"

#include <algorithm>
#include <cstdio>
#include <memory>

#include "forerun/npy.h"
#include "support/random_graph.h"
#include "support/run_graph.h"
#include "support/tensors.h"

namespace forerun::testing {
namespace {

namespace fs = std::filesystem;

std::vector<std::string_view> files_of(std::string_view sample) {
  constexpr std::string_view separator = "<next file>";
  std::vector<std::string_view> files;
  for (size_t end = 0; (end = sample.find(separator)) != std::string_view::npos;) {
    files.push_back(sample.substr(0, end));
    sample.remove_prefix(end + separator.size());
  }
  files.push_back(sample);
  return files;
}

fs::path written(const fs::path& path, std::string_view content) {
  fs::create_directories(path.parent_path());
  const std::unique_ptr<FILE, int (*)(FILE*)> file(fopen(path.c_str(), "wb"), fclose);
  if (!file || fwrite(content.data(), 1, content.size(), file.get()) != content.size()) {
    throw std::runtime_error("cannot write " + path.string());
  }
  return path;
}

// One file is a model, two are a model and its weights, and three are a SavedModel.
Model load(const std::vector<std::string_view>& files, const fs::path& folder,
           LoadOptions options) {
  if (files.size() > 2) {
    written(folder / "saved_model.pb", files[0]);
    written(folder / "variables/variables.index", files[1]);
    written(folder / "variables/variables.data-00000-of-00001", files[2]);
    return Model::load(folder, options);
  }
  if (files.size() == 2) options.weights = written(folder / "weights", files[1]);
  return Model::load(std::as_bytes(std::span(files[0])), options);
}

// Runs twice, for the sake of state. A model that asks for a large input is only loaded.
void run(const Model& model) {
  constexpr int64_t most_elements = 1 << 16, usual_extent = 4;
  Random random(1);
  std::vector<Tensor> inputs;
  for (const TensorInfo& info : model.inputs()) {
    Shape shape = info.shape.value_or(Shape{2, 3, 4});
    std::replace(shape.begin(), shape.end(), Shape::free, usual_extent);
    if (shape.count() > most_elements) return;
    inputs.push_back(random.tensor(shape, info.dtype));
  }
  for (int call = 0; call < 2; ++call) {
    std::vector<Tensor> outputs(model.outputs().size());
    model.run(inputs, outputs);
  }
}

}  // namespace

void exercise(std::string_view target, std::span<const uint8_t> sample, const fs::path& folder,
              size_t memory_limit) {
  const LoadOptions options{.threads = 1, .memory_limit = memory_limit};
  const std::string_view text(reinterpret_cast<const char*>(sample.data()), sample.size());
  if (target == "graph") {
    const RandomGraph drawn = draw_graph(sample, Variety::wild);
    LoadedGraph(drawn.graph, options).run(drawn.inputs);
  } else if (target != "npy") {
    run(load(files_of(text), folder, options));
  } else if (const fs::path path = written(folder / "arrays", text); text.starts_with("PK")) {
    load_npz(path);
  } else {
    load_npy(path);
  }
}

}  // namespace forerun::testing
