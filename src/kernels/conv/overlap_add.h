// Adds overlapping windows up to planes: the way back from cutting a plane into its windows.
#pragma once

#include <cstdint>

#include "core/threads/workers.h"
#include "core/window.h"
#include "forerun/dtype.h"

namespace forerun::kernels {

// x is [planes, taps, windows], and y is [planes, the window's input].
void overlap_add(const WindowGeometry& window, int64_t planes, DType dtype, const void* x, void* y,
                 Workers workers);

}  // namespace forerun::kernels
