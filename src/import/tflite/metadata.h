// What a TFLite file says of itself, in a flatbuffer of its own and in the zip at its end.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "forerun/tensor_info.h"
#include "import/tflite/subgraph.h"

namespace forerun::import::tflite {

struct Description {
  Metadata metadata;
  // The classes along the last axis of outputs of the first subgraph, by tensor.
  std::map<int64_t, std::vector<std::string>> labels;
};

// No answer depends on it, so what is damaged is left out.
Description describe(const File& file, const Subgraph& first);

}  // namespace forerun::import::tflite
