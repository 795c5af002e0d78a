// The source text that slides a window over channels-last images.
#pragma once

#include "backends/gpu/kernel.h"
#include "core/window.h"

namespace forerun::gpu {

// $depth, $height, $width  the input's extents
// $taps                    their number in all
// $find_corner    takes the output's coordinates off `pixel`, which leaves the image's number, and
//                 declares z, y and x: where in the input the window's first tap lies
// $find_tap       declares dz, dy and dx: how far from the first one tap number `tap` lies
// $tap_is_inside  whether that tap lies in the input
// Taps that `are_fixed` are constants, so that a loop over them can be unrolled.
Names window_names(Kernel& kernel, const WindowGeometry& window, bool are_fixed);

}  // namespace forerun::gpu
