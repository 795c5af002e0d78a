// The importer of TensorFlow.js models: a Keras config or a GraphDef in JSON, and shards of
// weights.
#pragma once

#include "import/common/importer.h"

namespace forerun::import::tfjs {

extern const Importer importer;

}  // namespace forerun::import::tfjs
