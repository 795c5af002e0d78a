// Imports a .pt2 archive, as `torch.export.save` writes it.
#pragma once

#include "import/common/importer.h"

namespace forerun::import::torch {

ImportedModel import_exported(const Source& source);

}  // namespace forerun::import::torch
