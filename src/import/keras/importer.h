// Keras models of every generation: HDF5 files, .keras archives, and JSON with a weights file.
#pragma once

#include "import/common/importer.h"
#include "import/keras/architecture.h"

namespace forerun::import::keras {

extern const Importer importer;

// Imports a model whose weights are matched by name, as TensorFlow.js keeps them. `topology` is
// what `to_json` writes, or a dictionary that has it as "model_config".
ImportedModel import_with_named_weights(const Source& source, Config topology,
                                        const std::vector<StoredWeight>& weights,
                                        const std::string& format);

}  // namespace forerun::import::keras
