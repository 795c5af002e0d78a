// The importer of TFLite (LiteRT) flatbuffers.
#pragma once

#include "import/common/importer.h"

namespace forerun::import::tflite {

extern const Importer importer;

}  // namespace forerun::import::tflite
