#include "import/common/ops/sampling.h"

#include "graph/arithmetic.h"
#include "graph/arrange.h"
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
Value mix(const op::Gather& fetch, Value pixels, const Taps& taps, Function::Kind combine) {
  Value result;
  for (const Tap& tap : taps) {
    const Value term = apply(fetch, {pixels, tap.place}) * unsqueeze(tap.weight, {-1});
    result = result ? map(combine, result, term) : term;
  }
  return result;
}

// The samples of every region along one axis, as [regions, bins, samples]. Regions that need fewer
// samples than the most are filled up with some of weight 0.
struct BinSamples {
  Taps taps;
  Value used;
  Value count;  // [regions, 1, 1]
};

BinSamples sample_bins(Value x, Value regions, int axis, const RegionAlignment& alignment) {
  Builder& builder = x.builder();
  const auto corner = [&](int column) { return unsqueeze(pick(regions, 1, column), {1, 2}); };
  const Value start = corner(2 - axis);
  const Value length = corner(4 - axis) - start;
  const auto bins = static_cast<double>(axis == 1 ? alignment.rows : alignment.columns);
  const Value bin = (alignment.widens ? maximum(length, 1) : length) / bins;
  const auto ratio = static_cast<double>(alignment.samples);
  const Value count = ratio > 0 ? full_like(bin, ratio) : map(Function::ceil, bin);
  const Value most =
      ratio > 0 ? builder.scalar(x.dtype(), ratio) : maximum(reduce_all(Reduction::max, count), 1);
  const Value samples = count_up(most);
  const Value position = start + unsqueeze(count_up(builder.scalar(x.dtype(), bins)), {1}) * bin +
                         (samples + 0.5) * bin / maximum(count, 1);
  const Value last = last_place(x, axis);
  const Value used = less(samples, count);
  const Value counts = used & greater_equal(position, -1) & less_equal(position, last + 1);
  Taps taps = confine(linear_taps(minimum(maximum(position, 0), last)), last, Border::edge);
  for (Tap& tap : taps) tap.weight = select(counts, tap.weight, 0);
  return {taps, used, maximum(count, 1)};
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
  return mix({.axis = 1, .batch_axes = 1}, merge_axes(x, 1, -1), taps, Function::add);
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
  BinSamples rows = sample_bins(x, regions, 1, alignment);
  BinSamples columns = sample_bins(x, regions, 2, alignment);
  // All become [regions, row bins, row samples, column bins, column samples].
  const Value first_row = unsqueeze(cast(images, DType::int64), {1, 2, 3, 4}) * extent_of(x, 1);
  for (Tap& tap : rows.taps) {
    tap = {unsqueeze(tap.place, {3, 4}) + first_row, unsqueeze(tap.weight, {3, 4})};
  }
  for (Tap& tap : columns.taps) tap = {unsqueeze(tap.place, {1, 2}), unsqueeze(tap.weight, {1, 2})};
  const Taps taps = cross(rows.taps, columns.taps, extent_of(x, 2));
  const bool by_corner = alignment.pooling == RegionAlignment::largest_corner;
  const Value samples =
      mix({}, merge_axes(x, 0, 3), taps, by_corner ? Function::maximum : Function::add);
  if (alignment.pooling == RegionAlignment::average) {
    return reduce(Reduction::sum, samples, {2, 4}) / unsqueeze(rows.count * columns.count, {3});
  }
  const Value used = unsqueeze(rows.used, {3, 4, 5}) & unsqueeze(columns.used, {1, 2, 5});
  const Value first = slice(slice(samples, 2, 0, 1), 4, 0, 1);
  return reduce(Reduction::max, select(used, samples, first), {2, 4});
}

}  // namespace forerun::import
