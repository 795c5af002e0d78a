// Writes a model of any format as ONNX.
#pragma once

#include <cstdint>
#include <filesystem>

#include "forerun/export.h"
#include "forerun/load_options.h"

namespace forerun {

struct ConvertOptions {
  // Cuts, shapes, a signature and a weights file count as in `Model::load`.
  LoadOptions load;
  // A model that would be larger gets its weights in a side file, named as itself with ".data"
  // added. This is the most that a protocol buffer holds.
  uint64_t largest_file = INT32_MAX;
};

struct Converted {
  int64_t opset = 0;
  uint64_t bytes = 0;  // With the side file.
  uint64_t source_bytes = 0;
};

// The inputs and outputs keep their names, order and shapes, and the state follows them. Throws, as
// unsupported, on what ONNX cannot say. A failure leaves a file at `target` as it was.
FORERUN_API Converted convert(const std::filesystem::path& source,
                              const std::filesystem::path& target,
                              const ConvertOptions& options = {});

}  // namespace forerun
