// Keras models of every generation: HDF5 files, .keras archives, and JSON with a weights file.
#pragma once

#include "import/common/importer.h"

namespace forerun::import::keras {

extern const Importer importer;

}  // namespace forerun::import::keras
