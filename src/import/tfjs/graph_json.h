// Turns a GraphDef from protobuf's JSON form back into its binary one.
#pragma once

#include <string>

#include "import/keras/config.h"

namespace forerun::import::tfjs {

// It has the fields that the TensorFlow importer reads.
std::string encode_graph(const keras::Config& graph);

}  // namespace forerun::import::tfjs
