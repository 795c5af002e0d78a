// Reads a channels-last image between its pixels, at places that come as data.
#pragma once

#include <cstdint>

#include "graph/builder.h"

namespace forerun::import {

enum class Filter : uint8_t { linear, nearest, cubic };
// What lies beyond the image.
enum class Border : uint8_t { zeros, edge, mirror_at_edges, mirror_at_centers };

// Samples x [batch, spatial..., channels] at one position [batch, places...] for each spatial axis,
// and gives [batch, places..., channels].
Value sample(Value x, const Values& positions, Filter filter, Border border);

// The same at the places of a grid [batch, places..., spatial axes], which lists the last axis
// first. -1 and 1 are the image's edges, or with `corners` the centres of its outermost pixels.
Value sample_grid(Value x, Value grid, Filter filter, Border border, bool corners);

// ROIAlign: each region is divided into bins, and each bin pools a grid of linear samples.
struct RegionAlignment {
  // ONNX takes the largest of the weighted pixels around the samples.
  enum Pooling : uint8_t { average, largest_corner, largest_sample };

  int64_t rows = 1;
  int64_t columns = 1;
  int64_t samples = 0;  // Along each side of a bin. With 0, one for each pixel.
  bool widens = false;  // Whether a region is made at least one pixel wide.
  Pooling pooling = average;
};

// `regions` is [count, 4] as left, top, right and bottom in pixels, and `images` says where in the
// batch each lies. Gives [count, rows, columns, channels].
Value align_regions(Value x, Value regions, Value images, const RegionAlignment& alignment);

}  // namespace forerun::import
