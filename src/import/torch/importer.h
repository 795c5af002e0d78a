// PyTorch: TorchScript archives and exported programs.
#pragma once

#include "import/common/importer.h"

namespace forerun::import::torch {

// It also recognises the files of weights alone that users take for models, so as to refuse them.
extern const Importer importer;

}  // namespace forerun::import::torch
