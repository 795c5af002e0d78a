// A dense array as the kernels that work along one axis see it.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/sizes.h"
#include "core/threads/workers.h"
#include "forerun/shape.h"

namespace forerun::kernels {

// The shape [outer, length, inner]. A line runs along the middle axis: with an `inner` of 1 it is a
// dense row, and otherwise a column among `inner` neighbours.
struct Lines {
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;

  static Lines along(const Shape& shape, int64_t axis) {
    const int at = normalize_axis(axis, shape.rank());
    return {shape.count(0, at), shape[at], shape.count(at + 1, shape.rank())};
  }
};

// The most neighbouring columns that a kernel with buffers for them is given at a time.
inline constexpr int64_t widest_strip = 512;

// Calls body(group, column, width) on strips of columns that together cover `groups` groups of
// `inner` columns. Strips start on multiples of 64, and differ with the number of threads.
template <class Body>
void for_strips(int64_t groups, int64_t inner, int64_t column_cost, Workers workers,
                const Body& body, int64_t widest = widest_strip) {
  constexpr int64_t unit = 64;
  const int64_t units = divide_up(inner, unit);
  workers.for_ranges(groups * units, std::min(inner, unit) * column_cost,
                     [&](int64_t begin, int64_t end, int /*part*/) {
                       int64_t column = begin % units * unit;
                       for (int64_t group = begin / units; group * units < end; ++group) {
                         const int64_t stop = std::min(inner, (end - group * units) * unit);
                         for (; column < stop; column += widest) {
                           body(group, column, std::min(widest, stop - column));
                         }
                         column = 0;
                       }
                     });
}

}  // namespace forerun::kernels
