// The importer of TensorFlow's frozen graphs and SavedModels.
#pragma once

#include "import/common/importer.h"

namespace forerun::import::tensorflow {

extern const Importer importer;

// Whether the bytes start as a GraphDef does. May throw on others.
bool is_graph(std::span<const std::byte> bytes);

}  // namespace forerun::import::tensorflow
