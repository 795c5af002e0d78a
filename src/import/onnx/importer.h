// Imports ONNX models.
#pragma once

#include "import/common/importer.h"

namespace forerun::import::onnx {

extern const Importer importer;

}  // namespace forerun::import::onnx
