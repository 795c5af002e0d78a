// Reads which layers of a functional model feed which.
#pragma once

#include <vector>

#include "import/keras/architecture.h"

namespace forerun::import::keras {

// Fills in the inputs and outputs of `model` from its config, and the calls of its children from
// their `inbound_nodes`. Every reference is to a call that exists.
void wire_functional(SavedLayer& model, std::vector<Config> inbound_nodes,
                     const Generation& generation);

// A call on a list of tensors.
Arguments call_on(const std::vector<Reference>& sources);

}  // namespace forerun::import::keras
