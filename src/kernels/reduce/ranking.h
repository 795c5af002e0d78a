// Finds the best few of many values: top-k and non-maximum suppression.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/threads/workers.h"
#include "forerun/dtype.h"

namespace forerun::kernels {

// The k best along the middle axis of [outer, extent, inner], in order. Of equal values the first
// comes first, and a NaN is larger than any number.
struct TopK {
  DType dtype = DType::float32;
  int64_t outer = 1;
  int64_t extent = 0;
  int64_t inner = 1;
  int64_t k = 0;
  bool largest = true;

  size_t scratch_bytes(Workers workers) const;
  void operator()(const void* x, void* values, int64_t* indices, void* scratch,
                  Workers workers) const;
};

// Greedy suppression among `boxes` boxes, for each class of each image.
struct Suppression {
  int64_t images = 1;
  int64_t classes = 1;
  int64_t boxes = 0;
  int64_t most_candidates = 0;  // Neither of these is above `boxes`.
  int64_t most_kept = 0;

  struct Limits {
    float overlap;  // A box goes if its intersection over union with a better one is above this.
    float score;    // A candidate's score is above this.
  };

  size_t scratch_bytes(Workers workers) const;
  // `corners` is [images, boxes, 4] and `scores` is [images, classes, boxes]. Writes rows of
  // (image, class, box), for which there must be room, and gives their number.
  int64_t operator()(const float* corners, const float* scores, Limits limits, int64_t* rows,
                     void* scratch, Workers workers) const;
};

}  // namespace forerun::kernels
