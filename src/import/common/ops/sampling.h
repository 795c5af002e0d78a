// Reads a channels-last image between its pixels, at places that come as data.
#pragma once

#include <cstdint>

#include "core/region_bins.h"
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

using RegionAlignment = RegionBins;

// `regions` is [count, 4] as left, top, right and bottom in pixels, and `images` says where in the
// batch each lies. Gives [count, rows, columns, channels].
Value align_regions(Value x, Value regions, Value images, const RegionAlignment& alignment);

}  // namespace forerun::import
