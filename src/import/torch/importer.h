// PyTorch: TorchScript archives and exported programs.
#pragma once

#include "import/common/importer.h"

namespace forerun::import::torch {

// It also recognises what `torch.save` writes, which holds no graph, so as to say that.
extern const Importer importer;

}  // namespace forerun::import::torch
