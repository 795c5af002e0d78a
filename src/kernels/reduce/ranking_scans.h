// The SIMD loops of kernels/reduce/ranking.h.
#pragma once

#include <cstdint>

namespace forerun::kernels {

// The index of the first of x[first, end) that is a NaN or is outside [low, high], or else `end`.
int64_t find_outside(const float* x, int64_t first, int64_t end, float low, float high);

// Boxes are held in groups, with a vector for each side and one for the area.
struct BoxGroup {
  static constexpr int64_t size = 16;
  float top[size], left[size], bottom[size], right[size], area[size];
};

// Adds a box, given by two opposite corners, to the `count` in `kept`. If its intersection over
// union with any of them is above `limit`, gives false instead.
bool keep_unless_overlapping(const float* corners, float limit, BoxGroup* kept, int64_t count);

}  // namespace forerun::kernels
