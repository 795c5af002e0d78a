// Imports a TorchScript archive.
#pragma once

#include "import/common/importer.h"

namespace forerun::import::torch {

// The file does not say which types its inputs have, and its code may ask. So a load only surveys
// it, and the graph is made when a run brings inputs.
ImportedModel import_script(const Source& source);

}  // namespace forerun::import::torch
