#include "import/common/pictures/regions.h"

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/regions.h"
#include "import/common/ops/lookup.h"

namespace forerun::import {

Regions::Regions(Value rows) {
  const Values columns = split(unsqueeze(rows, {2}), 1, 5);
  listed = equal(apply(op::Accumulate{}, {cast(equal(columns[0], -1), DType::int32)}), 0);
  image = columns[0];
  start = {columns[2], columns[1]};
  end = {columns[4], columns[3]};
}

Value bin_numbers(Builder& builder, const Bins& bins, int axis) {
  if (bins[axis] < 1) invalid("a region is divided into {} bins", bins[axis]);
  const Value numbers = count_up(builder.scalar(DType::float32, static_cast<double>(bins[axis])));
  return axis == 0 ? unsqueeze(numbers, {1}) : numbers;
}

Value round_away(Value x) {
  return map(Function::sign, x) * map(Function::floor, map(Function::abs, x) + 0.5);
}

Value pool_boxes(Value x, bool average, Values parts) {
  const Value shape = shape_of(parts[0] + parts[1] + parts[2]);
  for (Value& part : parts) part = broadcast(cast(part, DType::int32), shape);
  return apply(op::PoolBoxes{average}, {x, stack(parts, -1)});
}

Value pool_regions(Value x, const Regions& regions, const Bins& bins, float scale,
                   bool size_first) {
  Values parts(5, select(regions.listed, regions.image, -1));
  for (int axis = 0; axis < 2; ++axis) {
    const Value start = round_away(regions.start[axis] * scale);
    const Value length = maximum(round_away(regions.end[axis] * scale) - start + 1, 1);
    const auto count = static_cast<double>(bins[axis]);
    const auto edge = [&](Value number) {
      return size_first ? number * (length / count) : number * length / count;
    };
    const Value number = bin_numbers(x.builder(), bins, axis);
    parts[1 + axis] = map(Function::floor, edge(number)) + start;
    parts[3 + axis] = map(Function::ceil, edge(number + 1)) + start;
  }
  return pool_boxes(x, false, parts);
}

}  // namespace forerun::import
