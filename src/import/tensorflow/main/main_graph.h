// Imports the main graph: which tensors go in and come out, and what happens before the first run.
#pragma once

#include "import/common/importer.h"
#include "import/tensorflow/saved_model.h"

namespace forerun::import::tensorflow {

// With an empty signature, the tensors are those that the user names or that the graph suggests.
ImportedModel import_graph(const Source& source, const SavedModel& model,
                           const Signature& signature, const std::string& format);

}  // namespace forerun::import::tensorflow
