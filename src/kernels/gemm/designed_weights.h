// Tells weights that were written down from those that were trained. Their sums may be meant to be
// exact, which those of Winograd's methods are not.
#pragma once

#include <cstddef>
#include <span>

namespace forerun::kernels {

// Whether float32 weights, at any alignment, are all of one sign, as in a blur or a count, or of a
// few magnitudes, as in an edge detector.
bool looks_designed(std::span<const std::byte> weights);

}  // namespace forerun::kernels
