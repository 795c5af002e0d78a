// Loads the shared libraries that supply operators.
#pragma once

#include "forerun/load_options.h"

namespace forerun {

// `options`, with the operators of its `extensions` put before its own, which thus override them.
LoadOptions with_extensions(LoadOptions options);

}  // namespace forerun
