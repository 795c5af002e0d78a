// Reads the weights that a manifest lists out of its shards.
#pragma once

#include <vector>

#include "import/keras/architecture.h"
#include "platform/model_files.h"

namespace forerun::import::tfjs {

// Quantised weights come as the numbers that they stand for.
std::vector<keras::StoredWeight> read_weights(const keras::Config& manifest, io::ModelFiles& files);

}  // namespace forerun::import::tfjs
