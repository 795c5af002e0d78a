// What a graph leaves unsaid, as far as its nodes suggest it.
#pragma once

#include <string_view>

#include "import/tensorflow/network.h"

namespace forerun::import::tensorflow {

// Whether a node that nothing reads can be meant as a result.
bool may_be_output(const NodeDef& node);

// What a node's attributes say of the type of a result. Most of the nodes that they are silent on,
// such as decoders of sound, give floats.
DType declared_dtype(const NodeDef& node, int result);

// The best way round the operators that the graph is likely to be refused for. `library` is the
// bytes of its functions.
std::string_view advice_for(const Network& graph, std::string_view library, bool guesses_outputs);

}  // namespace forerun::import::tensorflow
