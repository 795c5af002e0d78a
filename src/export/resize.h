// Resizing, with the channels first.
#pragma once

#include "export/lowering.h"
#include "graph/ops/spatial.h"

namespace forerun::exporter {

Values lower_resize(const Use& use, const op::Resize& op);

}  // namespace forerun::exporter
