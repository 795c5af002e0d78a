// A model on its way from its own format to an ONNX file.
#pragma once

#include <filesystem>

#include "export/translation.h"
#include "forerun/convert.h"
#include "runtime/loading.h"

namespace forerun::exporter {

class Conversion {
 public:
  // Imports the model. Throws if `target` is one of its files.
  Conversion(const std::filesystem::path& source, std::filesystem::path target,
             const ConvertOptions& options);

  std::string name() const { return loading_.name(); }
  const import::ImportedModel& model() const { return model_; }
  // With what exporters took apart put together again, and its weights folded. Its inputs and
  // outputs are those of the model, and then the state.
  const Graph& graph() const { return model_.graph; }

  // Throws if ONNX cannot say the graph.
  void check() const;
  // Writes a graph with the same inputs and outputs.
  Converted write(const Graph& graph) const;

 private:
  Signature signature() const;

  std::filesystem::path target_;
  uint64_t largest_file_;
  Loading loading_;
  import::ImportedModel model_;
};

}  // namespace forerun::exporter
