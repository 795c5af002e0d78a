#include "import/common/ops/sampling.h"

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/regions.h"
#include "import/common/ops/lookup.h"

namespace forerun::import {
namespace {

// One of the pixels that a sample mixes: its coordinate on one axis, or its index over several.
struct Tap {
  Value place;
  Value weight;
};
using Taps = std::vector<Tap>;

Taps nearest_taps(Value position) {
  return {{map(Function::round, position), full_like(position, 1)}};
}

Taps linear_taps(Value position) {
  const Value first = map(Function::floor, position);
  const Value fraction = position - first;
  return {{first, 1 - fraction}, {first + 1, fraction}};
}

// Keys' kernel, with a = -0.75.
Taps cubic_taps(Value position) {
  constexpr double a = -0.75;
  const auto near = [](Value d) { return ((a + 2) * d - (a + 3)) * d * d + 1; };
  const auto far = [](Value d) { return (((d - 5) * d + 8) * d - 4) * a; };
  const Value first = map(Function::floor, position);
  const Value t = position - first;
  return {
      {first - 1, far(t + 1)}, {first, near(t)}, {first + 1, near(1 - t)}, {first + 2, far(2 - t)}};
}

// The taps with their places inside [0, last], as int64.
Taps confine(Taps taps, Value last, Border border) {
  for (auto& [place, weight] : taps) {
    if (border == Border::zeros) {
      weight = select(greater_equal(place, 0) & less_equal(place, last), weight, 0);
    } else if (border != Border::edge) {
      const Value turn = border == Border::mirror_at_edges ? last * 2 + 1 : last * 2;
      const Value period = border == Border::mirror_at_edges ? turn + 1 : maximum(turn, 1);
      const Value wrapped = map(Function::modulo, place, period);
      place = minimum(wrapped, turn - wrapped);
    }
    place = cast(select(greater(place, 0), minimum(place, last), 0), DType::int64);
  }
  return taps;
}

// Every pair of a tap over the axes so far and a tap on the next axis.
Taps cross(const Taps& outer, const Taps& inner, Value inner_extent) {
  Taps pairs;
  for (const Tap& a : outer) {
    for (const Tap& b : inner)
      pairs.push_back({a.place * inner_extent + b.place, a.weight * b.weight});
  }
  return pairs;
}

Value last_place(Value x, int64_t axis) { return cast(extent_of(x, axis), x.dtype()) - 1; }

// Combines the weighted rows of `pixels` that the taps name.
Value mix(const op::Gather& fetch, Value pixels, const Taps& taps) {
  Value result;
  for (const Tap& tap : taps) {
    const Value term = apply(fetch, {pixels, tap.place}) * unsqueeze(tap.weight, {-1});
    result = result ? result + term : term;
  }
  return result;
}

}  // namespace

Value sample(Value x, const Values& positions, Filter filter, Border border) {
  constexpr Taps (*filters[])(Value) = {linear_taps, nearest_taps, cubic_taps};
  Taps taps;
  for (int axis = 1; axis <= std::ssize(positions); ++axis) {
    const Taps all = filters[static_cast<int>(filter)](positions[axis - 1]);
    const Taps along = confine(all, last_place(x, axis), border);
    taps = axis == 1 ? along : cross(taps, along, extent_of(x, axis));
  }
  return mix({.axis = 1, .batch_axes = 1}, merge_axes(x, 1, -1), taps);
}

Value sample_grid(Value x, Value grid, Filter filter, Border border, bool corners) {
  const int spatial = x.rank() - 2;
  if (spatial < 1 || spatial > 3) unsupported("sampling over {} axes is not supported", spatial);
  const Values coordinates = split(cast(grid, x.dtype()), -1, spatial);
  Values places;
  for (int axis = 0; axis < spatial; ++axis) {
    const Value shifted = squeeze(coordinates[spatial - 1 - axis], {-1}) + 1;
    const Value last = last_place(x, 1 + axis);
    places.push_back(corners ? shifted / 2 * last : (shifted * (last + 1) - 1) / 2);
  }
  if (border == Border::mirror_at_edges && corners) border = Border::mirror_at_centers;
  return sample(x, places, filter, border);
}

Value align_regions(Value x, Value regions, Value images, const RegionAlignment& alignment) {
  return apply(op::AlignRegions{alignment}, {x, regions, cast(images, DType::int64)});
}

}  // namespace forerun::import
