// Ranking, distinct elements and the suppression of boxes.

#include <cmath>
#include "import/torch/ops/lowering.h"

namespace forerun::import::torch {
namespace {

Values ranked(Call& call, Value x, Value count, int64_t axis, bool largest) {
  const bool is_boolean = x.dtype() == DType::boolean;
  if (x.rank() == 0) return {x, call.scalar(DType::int64, 0)};
  const Values found =
      call.builder().add(op::TopK{axis, largest}, {is_boolean ? cast(x, DType::uint8) : x, count});
  return {cast(found[0], x.dtype()), found[1]};
}

Values lower_sort(Call& call) {
  const Value x = call[0];
  const int axis = call.axis("dim", -1);
  return ranked(call, x, x.rank() > 0 ? extent_of(x, axis) : x, axis, call.flag("descending"));
}

// The last of the `count` smallest.
Values order_statistic(Call& call, Value x, Value count, int axis) {
  Values found = ranked(call, x, count, axis, false);
  for (Value& part : found)
    part = call.flag("keepdim") ? slice(part, axis, -1, to_end) : pick(part, axis, -1);
  return found;
}

Result lower_median(Call& call) {
  const Value x = call.has("dim") ? call[0] : reshape(call[0], Ints{-1});
  const int axis = call.axis("dim", 0);
  const Values found = order_statistic(call, x, (extent_of(x, axis) + 1) / 2, axis);
  return call.has("dim") ? Result(found) : found[0];
}

// (distinct elements, which of them each element is, how often each occurs)
Values lower_unique(Call& call) {
  const Values found = unique(reshape(call[0], Ints{-1}), true);
  return {found[0], reshape(found[2], shape_of(call[0])), found[3]};
}

Values lower_unique_consecutive(Call& call) {
  if (call.has("dim") && call[0].rank() > 1) unsupported("runs along an axis are not supported");
  const Value x = reshape(call[0], Ints{-1}), steps = positions(x, 0);
  const Value starts = equal(steps, 0) | not_equal(x, gather(x, maximum(steps - 1, 0)));
  const Value firsts = pick(nonzero(starts), 1, 0);
  const Value runs = apply(op::Accumulate{}, {cast(starts, DType::int64)}) - 1;
  const Value bounds = concat({firsts, shape_of(x)}, 0);
  return {gather(x, firsts), reshape(runs, shape_of(call[0])),
          slice(bounds, 0, 1, to_end) - firsts};
}

Value lower_nms(Call& call) {
  const Value boxes = call.operand(0, DType::float32), scores = call.operand(1, DType::float32);
  const Values found = call.builder().add(
      op::NonMaxSuppression{},
      {unsqueeze(boxes, {0}), unsqueeze(scores, {0, 1}), call.operand(2, DType::float32),
       call.scalar(DType::float32, -INFINITY), shape_of(scores)});
  return slice(pick(found[0], 1, 2), 0, call.builder().integers({0}), found[1]);
}

}  // namespace

Operators sorting_operators() {
  // The form with `stable` has that first, and only by name.
  static constexpr Operator table[] = {
      {"_unique2", lower_unique, "self sorted return_inverse return_counts"},
      {"argsort", [](Call& call) { return lower_sort(call)[1]; }, "self dim descending stable"},
      {"kthvalue",
       [](Call& call) {
         return order_statistic(call, call[0], call.sizes("k"), call.axis("dim", -1));
       },
       "self k dim keepdim"},
      {"median", lower_median, "self dim keepdim"},
      {"sort", lower_sort, "self dim descending stable"},
      {"topk",
       [](Call& call) {
         return ranked(call, call[0], call.sizes("k"), call.axis("dim", -1),
                       call.flag("largest", true));
       },
       "self k dim largest sorted"},
      {"torchvision::nms", lower_nms, "dets scores iou_threshold"},
      {"unique_consecutive", lower_unique_consecutive, "self return_inverse return_counts dim"},
  };
  return table;
}

}  // namespace forerun::import::torch
