// Pools within regions of channels-last images, which come as data.
#pragma once

#include <array>

#include "graph/builder.h"

namespace forerun::import {

// Rows of (image, left, top, right, bottom), as columns of shape [regions, 1, 1]. The list ends at
// the first row whose image is -1, and the regions from there on pool to zeros.
struct Regions {
  explicit Regions(Value rows);

  Value listed;
  Value image;
  std::array<Value, 2> start, end;  // Down, and then across.
};

// How many rows and columns a region is divided into.
using Bins = std::array<int64_t, 2>;

// 0, 1, ... along axis 1 or 2 of [regions, rows, columns].
Value bin_numbers(Builder& builder, const Bins& bins, int axis);

// To the nearest whole number, with ties away from zero.
Value round_away(Value x);

// `parts` are the five numbers of `op::PoolBoxes`, each of which broadcasts to [regions, rows,
// columns].
Value pool_boxes(Value x, bool average, Values parts);

// Caffe's ROIPooling: the largest pixel of each bin. Where an edge falls on a whole pixel, rounding
// decides which side it is on, so it matters whether the size of a bin is computed first.
Value pool_regions(Value x, const Regions& regions, const Bins& bins, float scale, bool size_first);

}  // namespace forerun::import
