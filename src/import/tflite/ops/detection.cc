// The custom operator TFLite_Detection_PostProcess, which decodes and thins out an SSD's boxes.
#include <cmath>
#include <limits>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/common/ops/lookup.h"
#include "import/tflite/operators.h"
#include "import/tflite/settings.h"

namespace forerun::import::tflite {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

// From offsets against anchors, both (y, x, height, width), to (top, left, bottom, right).
Value decode_boxes(Value offsets, Value anchors, const Settings& settings) {
  const auto scaled = [&](int64_t first, const char* y_key, const char* x_key) {
    const Tensor scales = Tensor::of<float>({2}, {settings.real(y_key), settings.real(x_key)});
    return slice(offsets, 1, first, first + 2) / offsets.builder().constant(scales);
  };
  const Value sizes = slice(anchors, 1, 2, 4);
  const Value centres = scaled(0, "y_scale", "x_scale") * sizes + slice(anchors, 1, 0, 2);
  const Value halves = 0.5 * map(Function::exp, scaled(2, "h_scale", "w_scale")) * sizes;
  return concat({centres - halves, centres + halves}, 1);
}

// Rows of detections, of which only the first `count` mean anything.
struct Detections {
  Value boxes;    // Their numbers, [rows]
  Value classes;  // [rows], or [rows, classes per box]
  Value scores;   // As the classes.
  Value count;
};

// `scores` is [classes, boxes].
Detections suppress(Value boxes, Value scores, int64_t most_per_class, const Settings& settings) {
  Builder& builder = boxes.builder();
  // A score equal to the threshold counts.
  const float floor =
      std::min(std::nextafter(settings.real("nms_score_threshold"), -infinity),
               settings.real("nms_score_threshold") - std::numeric_limits<float>::min());
  const Values found =
      builder.add(op::NonMaxSuppression{},
                  {unsqueeze(boxes, {0}), unsqueeze(scores, {0}),
                   builder.scalar(DType::float32, settings.real("nms_iou_threshold")),
                   builder.scalar(DType::float32, floor), builder.integers({most_per_class})});
  return {pick(found[0], 1, 2), pick(found[0], 1, 1),
          apply(op::GatherNd{}, {scores, slice(found[0], 1, 1, 3)}), found[1]};
}

Value is_filled(Value rows, Value count) { return less(count_up(extent_of(rows, 0)), count); }

// Each class is thinned out alone, and the best of all are kept.
Detections suppress_by_class(Value boxes, Value scores, int64_t most, const Settings& settings) {
  const int64_t each =
      settings.has("detections_per_class") ? settings.count("detections_per_class") : 100;
  const Detections all = suppress(boxes, transpose(scores, {1, 0}), std::min(each, most), settings);
  const Value kept = minimum(extent_of(all.scores, 0), static_cast<double>(most));
  const Values best = boxes.builder().add(
      op::TopK{}, {select(is_filled(all.scores, all.count), all.scores, -infinity), kept});
  return {gather(all.boxes, best[1]), gather(all.classes, best[1]), best[0],
          minimum(all.count, kept)};
}

// Boxes compete with the score of their best class.
Detections suppress_together(Value boxes, Value scores, int64_t most, int64_t classes_per_box,
                             const Settings& settings) {
  Builder& builder = boxes.builder();
  const Value best_scores = unsqueeze(reduce(Reduction::max, scores, {1}), {0});
  const Detections kept = suppress(boxes, best_scores, most, settings);
  const Values best =
      builder.add(op::TopK{}, {gather(scores, kept.boxes), builder.integers({classes_per_box})});
  return {kept.boxes, best[1], best[0], kept.count};
}

// (offsets [1, boxes, 4 or more], scores [1, boxes, classes], anchors [boxes, 4])
// -> (corners [1, rows, 4], classes [1, rows], scores [1, rows], count [1]), with zeros to spare.
Values detection_post_process(Operator& op) {
  Builder& builder = op.builder();
  const Settings settings(op.custom_options());
  const int64_t most = settings.count("max_detections"), classes = settings.count("num_classes");
  const int64_t asked_per_box = settings.count("max_classes_per_detection");
  const bool by_class = settings.number("use_regular_nms", 0) != 0;
  const int64_t per_box = by_class ? 1 : asked_per_box;

  const Value boxes = decode_boxes(squeeze(op.real(0), {0}), op.real(2), settings);
  Value scores = squeeze(op.real(1), {0});
  const int64_t columns = scores.extent(1);
  if (columns != Shape::free && columns != classes && columns != classes + 1) {
    invalid("there are {} scores a box for {} classes", columns, classes);
  }
  scores = slice(scores, 1, -classes, to_end);  // Drops the background's.
  const Detections found =
      by_class ? suppress_by_class(boxes, scores, most, settings)
               : suppress_together(boxes, scores, most, std::min(per_box, classes), settings);

  // From [found rows, classes per box, numbers] to the declared rows.
  const Value filled = unsqueeze(is_filled(found.boxes, found.count), {1, 2});
  const auto lay_out = [&](Value x, int64_t numbers) {
    const Value spare = builder.integers({most, per_box, numbers}) - shape_of(x);
    x = select(filled, cast(x, DType::float32), 0);
    x = reshape(apply(op::Pad{}, {x, {}, builder.integers({0, 0, 0}), spare}), {1, -1, numbers});
    return pad(x, {0, 0, 0}, {0, checked_multiply(most, asked_per_box - per_box), 0});
  };
  const auto column = [&](Value x) { return squeeze(lay_out(reshape(x, {0, -1, 1}), 1), {2}); };
  const Value corners = broadcast(unsqueeze(gather(boxes, found.boxes), {1}),
                                  builder.integers({1, std::min(per_box, classes), 4}));
  return {lay_out(corners, 4), column(found.classes), column(found.scores), found.count};
}

}  // namespace

std::span<const Row> detection_operators() {
  static constexpr Row table[] = {{"TFLite_Detection_PostProcess", detection_post_process}};
  return table;
}

}  // namespace forerun::import::tflite
