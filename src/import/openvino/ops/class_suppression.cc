// The last layers of PaddlePaddle's detectors. Both take boxes [batch, n, 4] and scores [batch,
// classes, n], and give rows of (class, score, corners), their boxes' numbers, and each image's
// count.
#include <cmath>

#include "import/common/ops/lookup.h"
#include "import/openvino/operators.h"

namespace forerun::import::openvino {
namespace {

// Rows of (image, class, box), and the score of each.
struct Detections {
  Value rows;
  Value scores;

  Value column(int64_t index) const { return pick(rows, 1, index); }
  void take(Value places) { *this = {gather(rows, places), gather(scores, places)}; }
  // Rows with equal keys keep their order.
  void sort_by(Value keys) {
    take(rows.builder().add(op::TopK{.largest = false}, {keys, shape_of(keys)})[1]);
  }
};

Value foreground_scores(const Call& call) {
  const Value classes = unsqueeze(count_up(extent_of(call[1], 1)), {1});
  const int64_t background = call.integer("background_class", -1);
  if (background < 0) return call[1];
  return select(equal(classes, static_cast<double>(background)), -INFINITY, call[1]);
}

// Boxes in pixels include their last row and column.
double last_pixel(const Call& call) { return call.flag("normalized", true) ? 0 : 1; }

int64_t most_candidates(const Call& call) {
  const int64_t most = call.integer("nms_top_k", -1);
  return most < 0 ? INT32_MAX : most;
}

// OpenVINO's MatrixNms sorts by class only across images.
Values list_best(const Call& call, Detections found, bool sorts_each_by_class) {
  const Value images = extent_of(call[0], 0);
  const auto counts = [&] {
    return reduce_segments(Function::add, full_like(found.column(0), 1), found.column(0), images,
                           0);
  };
  found.sort_by(-found.scores);
  found.sort_by(found.column(0));
  if (const int64_t most = call.integer("keep_top_k", -1); most >= 0) {
    const Value firsts = apply(op::Accumulate{.exclusive = true}, {counts()});
    const Value rank = count_up(shape_of(found.scores)) - gather(firsts, found.column(0));
    found.take(squeeze(nonzero(less(rank, static_cast<double>(most))), {1}));
  }
  enum Order : uint8_t { none, by_score, by_class };
  const int order = call.choice("sort_result_type", {"none", "score", "classid"});
  const bool across_images = call.flag("sort_result_across_batch");
  if (order == by_score && across_images) found.sort_by(-found.scores);
  if (order == by_class && (across_images || sorts_each_by_class)) {
    found.sort_by(across_images ? found.column(1)
                                : found.column(0) * extent_of(call[1], 1) + found.column(1));
  }
  const Value numbers = found.column(0) * extent_of(call[0], 1) + found.column(2);
  const Value head = stack({cast(found.column(1), found.scores.dtype()), found.scores}, 1);
  const DType dtype = call.type("output_type", DType::int64);
  return {concat({head, gather(merge_axes(call[0], 0, 2), numbers)}, 1),
          cast(unsqueeze(numbers, {1}), dtype), cast(counts(), dtype)};
}

// A score at its threshold is in, and an overlap at its threshold is out.
Values multiclass_nms(const Call& call) {
  Builder& builder = call.builder();
  if (call.optional(2)) unsupported("boxes of each class's own (roisnum) are not supported");
  if (const float eta = call.real("nms_eta", 1); eta < 1 && call.real("iou_threshold", 0) > 0.5F) {
    unsupported("a threshold that adapts (nms_eta {}) is not supported", eta);
  }
  const auto just_below = [&](const char* name) {
    const float threshold = call.real(name, 0);
    const float below =
        threshold == 0 ? -std::numeric_limits<float>::min() : std::nextafter(threshold, -INFINITY);
    return builder.scalar(DType::float32, below);
  };
  // A box that is turned inside out overlaps nothing.
  const Values ends = split(call[0], -1, 2);
  const Value solid = concat({ends[0], maximum(ends[0], ends[1] + last_pixel(call))}, -1);
  const int64_t most = most_candidates(call);
  const Values kept = builder.add(op::NonMaxSuppression{most},
                                  {solid, foreground_scores(call), just_below("iou_threshold"),
                                   just_below("score_threshold"), builder.integers({most})});
  const Value rows = slice(kept[0], 0, builder.integers({0}), kept[1]);
  return list_best(call, {rows, apply(op::GatherNd{}, {call[1], rows})}, true);
}

// Intersection over union of each pair of boxes [..., k, 4], as [..., k, k].
Value overlaps(Value boxes, double last_pixel) {
  const auto area = [&](Value low, Value high) {
    const Value sides = select(less(high, low), 0, high - low + last_pixel);
    return reduce(Reduction::product, sides, {-1});
  };
  const Values down = split(unsqueeze(boxes, {-2}), -1, 2);
  const Values across = split(unsqueeze(boxes, {-3}), -1, 2);
  const Value shared = area(maximum(down[0], across[0]), minimum(down[1], across[1]));
  const Value both = area(down[0], down[1]) + area(across[0], across[1]) - shared;
  return select(equal(shared, 0), 0, shared / both);
}

// Each box's score decays by its overlap with a better one, offset by that one's own overlaps.
Values matrix_nms(const Call& call) {
  Builder& builder = call.builder();
  const Value all = foreground_scores(call);
  const float floor = call.real("score_threshold", 0);
  // The matrices are only as large as the class with the most candidates needs.
  const Value passing = reduce(Reduction::sum, cast(greater(all, floor), DType::int64), {-1});
  const Value count = minimum(maximum(reduce(Reduction::max, merge_axes(passing, 0), {0}, true), 1),
                              static_cast<double>(most_candidates(call)));
  const Values best = builder.add(op::TopK{}, {all, count});
  const Value boxes = apply(op::Gather{.axis = 1, .batch_axes = 1}, {call[0], best[1]});

  const Value places = count_up(extent_of(boxes, 2));
  const Value is_better = less(places, unsqueeze(places, {1}));
  const Value overlap = select(is_better, overlaps(boxes, last_pixel(call)), 0);
  const Value own = unsqueeze(reduce(Reduction::max, overlap, {-1}), {-2});
  const float sigma = call.real("gaussian_sigma", 2);
  const Value decay = call.choice("decay_function", {"linear", "gaussian"}) == 0
                          ? (1 - overlap) / (1 - own + 1e-10)
                          : map(Function::exp, (own * own - overlap * overlap) * sigma);
  const Value scores = best[0] * reduce(Reduction::min, select(is_better, decay, 1), {-1});

  const Value kept =
      nonzero(greater(best[0], floor) & greater(scores, call.real("post_threshold", 0)));
  const Value numbers = unsqueeze(apply(op::GatherNd{}, {best[1], kept}), {1});
  return list_best(
      call, {concat({slice(kept, 1, 0, 2), numbers}, 1), apply(op::GatherNd{}, {scores, kept})},
      false);
}

}  // namespace

Operators class_suppression_operators() {
  static constexpr Operator table[] = {{"MatrixNms", matrix_nms},
                                       {"MulticlassNms", multiclass_nms}};
  return table;
}

}  // namespace forerun::import::openvino
