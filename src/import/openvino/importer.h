// The importer of OpenVINO IR: the legacy versions 2 to 7, and versions 10 and 11.
#pragma once

#include "import/common/importer.h"

namespace forerun::import::openvino {

extern const Importer importer;

}  // namespace forerun::import::openvino
