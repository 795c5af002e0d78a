// The operators that detectors choose boxes and cut them out with.
#include <cmath>

#include "import/common/ops/lookup.h"
#include "import/common/ops/soft_suppression.h"
#include "import/tensorflow/call.h"

namespace forerun::import::tensorflow {
namespace {

Value padded_to(Value x, int64_t axis, Value length) {
  const Value shape = shape_of(x);
  const Value is_axis = equal(count_up(shape_of(shape)), static_cast<double>(axis));
  const Value after = select(is_axis, as_extent(length) - shape, 0);
  return apply(op::Pad{}, {x, {}, full_like(after, 0), after});
}

// The same as `suppress`, with a sigma after the other operands. The overlap limit has no say.
Values suppress_by_decay(const Call& in) {
  if (!(in[5].number() > 0)) unsupported("soft_nms_sigma must be a constant that is not negative");
  Values chosen = suppress_softly(in[0], in[1], in[2], in[4], in[5]);
  const Value count = cast(as_scalar(shape_of(chosen[0])), DType::int32);
  if (in.flag("pad_to_max_output_size")) {
    for (Value& list : chosen) list = padded_to(list, 0, in[2]);
  }
  return {cast(chosen[0], DType::int32), cast(chosen[1], in[1].dtype()), count};
}

// (boxes [n, 4], scores [n], most, overlap limit?, score floor?) -> (indices, scores, count)
Values suppress(const Call& in) {
  Builder& builder = in.builder();
  if (in.size() > 5 && in[5].number() != 0) return suppress_by_decay(in);
  const Value overlap = in.size() > 3
                            ? as_float(in[3])
                            : builder.scalar(DType::float32, in.real("iou_threshold", 0.5F));
  const Value floor = in.size() > 4 ? as_float(in[4]) : builder.scalar(DType::float32, -INFINITY);
  const Values kept = builder.add(
      op::NonMaxSuppression{},
      {unsqueeze(as_float(in[0]), {0}), unsqueeze(as_float(in[1]), {0, 1}), overlap, floor, in[2]});
  const Value indices = pick(kept[0], 1, 2);
  const Value scores =
      select(less(count_up(shape_of(indices)), kept[1]), gather(in[1], indices), 0);
  const auto fit = [&](Value x) {
    return in.flag("pad_to_max_output_size") ? padded_to(x, 0, in[2])
                                             : slice(x, 0, builder.integers({0}), kept[1]);
  };
  return {fit(cast(indices, DType::int32)), fit(scores), cast(as_scalar(kept[1]), DType::int32)};
}

Values suppress_without_scores(const Call& in) {
  const Values results = suppress(in);
  return {results[0], results[2]};
}

// (boxes [batch, n, 1 or classes, 4], scores [batch, n, classes], most per class, most in all,
//  overlap limit, score floor) -> (boxes, scores, classes, counts)
Values suppress_classes(const Call& in) {
  Builder& builder = in.builder();
  // Each class of each picture is an item of the batch, as it may have boxes of its own.
  const Value scores = transpose(in[1], {0, 2, 1});
  const Value boxes = broadcast(transpose(in[0], {0, 2, 1, 3}),
                                concat({shape_of(scores), builder.integers({4})}, 0));
  const Values kept = builder.add(
      op::NonMaxSuppression{},
      {merge_axes(boxes, 0, 2), unsqueeze(merge_axes(scores, 0, 2), {1}), in[4], in[5], in[2]});
  const Value is_real = less(count_up(extent_of(kept[0], 0)), kept[1]);
  const Value places = pick(kept[0], 1, 0) * extent_of(scores, 2) + pick(kept[0], 1, 2);
  const Value marks = reduce_segments(Function::add, cast(is_real, DType::int32), places,
                                      reduce(Reduction::product, shape_of(scores), {0}), 0);
  const Value candidates =
      merge_axes(select(equal(reshape(marks, shape_of(scores)), 0), -INFINITY, scores), 1);

  Value most = as_extent(in[3]);
  if (in.flag("pad_per_class")) most = minimum(most, as_extent(in[2]) * extent_of(scores, 1));
  const Values best =
      builder.add(op::TopK{}, {candidates, minimum(most, extent_of(candidates, 1))});
  const Value found = greater(best[0], -INFINITY);
  Value corners = apply(op::Gather{1, 1}, {merge_axes(boxes, 1, 3), best[1]});
  if (in.flag("clip_boxes", true)) corners = clamp(corners, 0, 1);
  return {padded_to(select(unsqueeze(found, {2}), corners, 0), 1, most),
          padded_to(select(found, best[0], 0), 1, most),
          padded_to(select(found, as_float(best[1] / extent_of(scores, 2)), 0), 1, most),
          reduce(Reduction::sum, cast(found, DType::int32), {1})};
}

// Where the crops sample one axis of the pictures. Each part is [boxes, samples].
struct Samples {
  Value before, after, fraction, inside;
};

Samples samples(const Call& in, int64_t axis, bool nearest) {
  const Value last = as_float(extent_of(in[0], axis + 1) - 1);
  const Value start = slice(in[1], 1, axis, axis + 1);
  const Value end = slice(in[1], 1, axis + 2, axis + 3);
  const Value count = pick(in[3], 0, axis);
  const Value step = (end - start) * last / as_float(count - 1);
  const Value place = select(greater(count, 1), start * last + as_float(count_up(count)) * step,
                             0.5 * (start + end) * last);
  const Value inside = greater_equal(place, 0) & less_equal(place, last);
  const Value safe = select(inside, place, 0);
  const Value before = map(Function::floor, nearest ? safe + 0.5 : safe);
  return {as_int64(before), as_int64(map(Function::ceil, safe)), safe - before, inside};
}

// (pictures, boxes [n, 4], the picture of each box, crop size)
Value crop_and_resize(const Call& in) {
  const bool nearest = in.one_of("method", {"bilinear", "nearest"}) == "nearest";
  const Samples rows = samples(in, 0, nearest);
  const Samples columns = samples(in, 1, nearest);
  const Value pixels = merge_axes(refine(as_float(in[0]), Ints(4, -1)), 0, 3);
  const Value top = unsqueeze(as_int64(in[2]), {1}) * extent_of(in[0], 1);
  const auto at = [&](Value row, Value column) {
    const Value places = unsqueeze((top + row) * extent_of(in[0], 2), {2}) + unsqueeze(column, {1});
    return apply(op::Gather{.allow_negative = false}, {pixels, places});
  };
  const auto blend = [](Value a, Value b, Value fraction) { return a + (b - a) * fraction; };
  const auto line = [&](Value row) {
    return blend(at(row, columns.before), at(row, columns.after),
                 unsqueeze(columns.fraction, {1, 3}));
  };
  const Value crops =
      nearest ? at(rows.before, columns.before)
              : blend(line(rows.before), line(rows.after), unsqueeze(rows.fraction, {2, 3}));
  const Value inside = unsqueeze(rows.inside, {2, 3}) & unsqueeze(columns.inside, {1, 3});
  return select(inside, crops, in.real("extrapolation_value", 0));
}

}  // namespace

Operators detection_operators() {
  static constexpr Operator operators[] = {
      {"CombinedNonMaxSuppression", suppress_classes},
      {"CropAndResize", crop_and_resize},
      {"NonMaxSuppression", suppress},
      {"NonMaxSuppressionV2", suppress},
      {"NonMaxSuppressionV3", suppress},
      {"NonMaxSuppressionV4", suppress_without_scores},
      {"NonMaxSuppressionV5", suppress},
  };
  return operators;
}

}  // namespace forerun::import::tensorflow
