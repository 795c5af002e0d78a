#include "fuzz/exercise.h"

#include <algorithm>
#include <cstdio>
#include <memory>

#include "core/fail.h"
#include "forerun/model.h"
#include "forerun/npy.h"
#include "fuzz/input_files.h"
#include "io/zip_writer.h"
#include "support/random_graph.h"
#include "support/run_graph.h"
#include "support/tensors.h"

namespace forerun::testing {
namespace {

namespace fs = std::filesystem;

struct File {
  std::string name;
  std::string_view content;
};

// A sample of several files has "<file NAME>" before each.
std::vector<File> files_of(std::string_view sample) {
  constexpr std::string_view mark = "<file ";
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("._-/").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  std::vector<File> files;
  while (sample.starts_with(mark)) {
    const size_t close = sample.find('>');
    const std::string_view name = sample.substr(mark.size(), close - mark.size());
    if (close == std::string_view::npos || !std::ranges::all_of(name, is_plain) ||
        name.starts_with('/') || name.find("..") != std::string_view::npos) {
      misuse("the name of a file is damaged");
    }
    sample.remove_prefix(close + 1);
    files.push_back({std::string(name), sample.substr(0, sample.find(mark))});
    sample.remove_prefix(files.back().content.size());
  }
  return files;
}

fs::path written(const fs::path& path, std::string_view content) {
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);
  const std::unique_ptr<FILE, int (*)(FILE*)> file(fopen(path.c_str(), "wb"), fclose);
  if (!file || fwrite(content.data(), 1, content.size(), file.get()) != content.size()) {
    misuse("cannot write {}", path.string());
  }
  return path;
}

// Several files are the model's folder. After an empty one called "zip" they are the members of an
// archive, whose checksums would else refuse all damage.
Model load(std::string_view sample, const fs::path& folder, const LoadOptions& options) {
  const std::vector<File> files = files_of(sample);
  if (files.empty()) return Model::load(std::as_bytes(std::span(sample)), options);
  fs::remove_all(folder);
  fs::create_directories(folder);
  if (files[0].name == "zip") {
    io::ZipWriter archive(folder / "zip");
    for (const File& file : std::span(files).subspan(1)) {
      archive.add(file.name,
                  [&](io::ByteSink sink) { sink(std::as_bytes(std::span(file.content))); });
    }
    archive.commit();
    return Model::load(folder / "zip", options);
  }
  for (const File& file : files) written(folder / file.name, file.content);
  return Model::load(folder, options);
}

Tensor draw_input(Random& random, DType dtype, const Shape& shape) {
  if (dtype != DType::string) return random.tensor(shape, dtype);
  Tensor texts(dtype, shape);
  for (std::string& text : texts.values<std::string>()) {
    text = random.pick({"", "a", "The cat, the hat.", " 12.5 ", "gr\u00fc\u00df \u65e5\u672c"});
  }
  return texts;
}

// Runs twice, for the sake of state. A model that asks for a large input is only loaded.
void run(const Model& model, std::chrono::milliseconds time) {
  constexpr int64_t most_elements = 1 << 16, usual_extent = 4;
  Random random(1);
  std::vector<Tensor> inputs;
  for (const TensorInfo& info : model.inputs()) {
    Shape shape = info.shape.value_or(Shape{2, 3, 4});
    std::replace(shape.begin(), shape.end(), Shape::free, usual_extent);
    if (shape.count() > most_elements) return;
    inputs.push_back(draw_input(random, info.dtype, shape));
  }
  const RunOptions options{.deadline = std::chrono::steady_clock::now() + time, .arranged = true};
  for (int call = 0; call < 2; ++call) {
    std::vector<Tensor> outputs(model.outputs().size());
    model.run(inputs, outputs, options);
  }
}

}  // namespace

void exercise(std::string_view target, std::span<const uint8_t> sample, const fs::path& folder,
              const Bounds& bounds) {
  const LoadOptions options{.threads = 1, .memory_limit = bounds.memory_limit, .seed = 0};
  const std::string_view text(reinterpret_cast<const char*>(sample.data()), sample.size());
  if (target == "graph") {
    const RandomGraph drawn = draw_graph(sample, Variety::wild);
    LoadedGraph(drawn.graph, options).run(drawn.inputs);
  } else if (target == "picture") {
    read_as_picture(text);
  } else if (target == "sound") {
    read_as_sound(text);
  } else if (target == "table") {
    read_as_table(text);
  } else if (target == "request") {
    read_as_request(text);
  } else if (target == "npy" && text.starts_with("PK")) {
    load_npz(written(folder / "arrays", text));
  } else if (target == "npy") {
    load_npy(written(folder / "arrays", text));
  } else {
    run(load(text, folder, options), bounds.run_time);
  }
}

}  // namespace forerun::testing
