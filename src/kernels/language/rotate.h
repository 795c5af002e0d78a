// Rotary position embeddings.
#pragma once

#include <cstdint>

namespace forerun::kernels {

struct Rotation {
  const float* cosines;
  const float* sines;
  int64_t pairs;
  bool interleaved;  // A pair is two neighbours, and not elements i and pairs + i.
};

// Copies `count` vectors of `depth` floats, and turns the first pairs of each.
void rotate(const Rotation& rotation, const float* x, int64_t count, int64_t depth, float* y);

}  // namespace forerun::kernels
