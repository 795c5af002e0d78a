// Runs a model whose graph is made anew for each kind of inputs.
#pragma once

#include <memory>

#include "import/common/specializer.h"
#include "runtime/stage.h"

namespace forerun {

// The first graph is made for exact shapes. In later ones, each axis that has been seen to vary is
// free, so that a few graphs, each with its own packed weights, serve all shapes.
std::unique_ptr<Stage> make_specializing(std::shared_ptr<const import::Specializer> specializer,
                                         Devices& devices);

}  // namespace forerun
