// The importer of TensorFlow's frozen graphs and SavedModels.
#pragma once

#include "import/common/importer.h"

namespace forerun::import::tensorflow {

extern const Importer importer;

}  // namespace forerun::import::tensorflow
