// The last layers of detectors. All but NonMaxSuppression give results of a fixed size, and are
// composed so that no shape depends on the data.
#include <algorithm>
#include <limits>

#include "graph/control_flow.h"
#include "import/common/ops/lookup.h"
#include "import/openvino/operators.h"
#include "import/openvino/ops/suppression.h"

namespace forerun::import::openvino {
namespace {

constexpr float lowest = std::numeric_limits<float>::lowest();

// DetectionOutput: moves the priors by the offsets, suppresses overlaps within each class, and
// lists the best as rows of (image, class, score, corners), by class and then by score.
struct Detector {
  explicit Detector(const Call& call)
      : background(call.integer("background_label_id", 0)),
        top_k(call.integer("top_k", -1)),
        keep_top_k(call.integer("keep_top_k", -1)),
        overlap(call.real("nms_threshold")),
        least_score(call.real("confidence_threshold", call.legacy() ? lowest : 0)),
        least_objectness(call.real("objectness_score", 0)),
        image_width(call.real("input_width", 1)),
        image_height(call.real("input_height", 1)),
        by_centers(call.choice("code_type", {"caffe.priorboxparameter.corner",
                                             "caffe.priorboxparameter.center_size"}) == 1),
        shares_boxes(call.flag("share_location", true)),
        has_variances(!call.flag("variance_encoded_in_target")),
        normalized(call.flag("normalized", call.legacy())),
        clips_before(call.flag(call.either("clip_before_nms", "clip"))),
        clips_after(call.flag("clip_after_nms")),
        one_class_each(call.flag("decrease_label_id")) {
    if (one_class_each && background != 0) {
      invalid("decrease_label_id needs a background_label_id of 0, not {}", background);
    }
    // With these OpenVINO keeps no box.
    if (top_k == 0 || top_k < -1 || keep_top_k == 0) {
      unsupported("top_k is {} and keep_top_k is {}, expected -1 or more than 0", top_k,
                  keep_top_k);
    }
  }

  // All are [priors, 1 or classes, 4].
  Value decode(Value priors, Value variances, Value offsets) const {
    if (variances) offsets = offsets * variances;
    if (!by_centers) return priors + offsets;
    const Values ends = split(priors, -1, 2), moves = split(offsets, -1, 2);
    const Value size = ends[1] - ends[0];
    const Value center = moves[0] * size + (ends[0] + ends[1]) / 2;
    const Value half = map(Function::exp, moves[1]) * (size / 2);
    return concat({center - half, center + half}, -1);
  }

  // MXNet lets a prior stand for its best class alone, and applies `top_k` to all classes at once.
  Value keep_best_class(Value scores) const {
    const Value objects = slice(scores, 0, 1, to_end);
    const Value best = apply(op::ArgReduce{true, 0, true}, {objects}) + 1;
    Value kept = equal(unsqueeze(count_up(extent_of(scores, 0)), {1}), best);
    if (top_k > 0 && top_k < scores.extent(1)) {
      const Value largest = reduce(Reduction::max, objects, {0});
      const Value bar =
          pick(apply(op::TopK{}, {largest, scores.builder().integers({top_k})}), 0, -1);
      kept = kept & greater_equal(largest, bar);
    }
    return select(kept, scores, lowest);
  }

  // The rows of one image, and whether each is a detection. `scores` is [classes, priors].
  Values detect(int64_t image, Value boxes, Value scores) const {
    Builder& builder = boxes.builder();
    Ints labels = axes_from(0, scores.extent(0));
    std::erase(labels, background);
    const Value classes = builder.integers(labels);
    scores = gather(one_class_each ? keep_best_class(scores) : scores, classes);
    boxes = transpose(shares_boxes ? boxes : gather(boxes, classes, 1), {1, 0, 2});
    scores = unsqueeze(scores, {shares_boxes ? 0 : 1});

    // A box that is turned inside out overlaps nothing.
    const Values ends = split(boxes, -1, 2);
    const Value solid = by_centers ? boxes : concat({ends[0], maximum(ends[0], ends[1])}, -1);
    const int64_t candidates = top_k > 0 ? top_k : scores.extent(2);
    Survivors found = suppress(solid, scores, overlap, least_score, candidates,
                               keep_top_k > 0 ? std::min(keep_top_k, candidates) : candidates);
    if (keep_top_k > 0 && keep_top_k < found.rows.extent(0)) {
      const Value count = builder.integers({keep_top_k});
      const Value best =
          builder.add(op::TopK{}, {select(found.valid, found.scores, lowest), count})[1];
      const Value in_order = apply(op::TopK{.largest = false}, {best, count});
      found = {gather(found.rows, in_order), gather(found.scores, in_order),
               gather(found.valid, in_order)};
    }
    Value corners = apply(op::GatherNd{}, {boxes, gather(found.rows, builder.integers({0, 2}), 1)});
    if (clips_after) corners = clamp(corners, 0, 1);
    const Value label =
        gather(classes, pick(found.rows, 1, shares_boxes ? 1 : 0)) - (one_class_each ? 1 : 0);
    const Value head = stack({full_like(found.scores, static_cast<double>(image)),
                              cast(label, DType::float32), found.scores},
                             1);
    return {concat({head, corners}, 1), found.valid};
  }

  // The operands are offsets, scores and priors, and in RefineDet a first stage's scores and
  // offsets.
  Values detect_in(int64_t image, const Values& in) const {
    Builder& builder = in[0].builder();
    const Value both = pick(in[2], 0, in[2].extent(0) == 1 ? 0 : image);
    const Value listed = reshape(pick(both, 0, 0), {-1, 1, normalized ? 4 : 5});
    const int64_t count = listed.extent(0);
    const auto by_prior = [&](Value all, Ints shape) {
      shape.insert(shape.begin(), count);
      return reshape(pick(all, 0, image), shape);
    };
    Value priors = slice(listed, 2, -4, to_end), scores = by_prior(in[1], {-1});
    if (!normalized) {
      // These come from a Proposal, whose list ends at a row that starts with -1.
      priors = priors / builder.constant(Tensor::of<float>(
                            {4}, {image_width, image_height, image_width, image_height}));
      const Value ends = cast(equal(pick(listed, 2, 0), -1), DType::int32);
      scores = select(equal(apply(op::Accumulate{}, {ends}), 0), scores, lowest);
    }
    const Value variances =
        has_variances ? reshape(slice(pick(both, 0, 1), 0, 0, 4 * count), {-1, 1, 4}) : Value();
    if (in.size() == 5) {
      priors = decode(priors, variances, by_prior(in[4], {-1, 4}));
      if (clips_before) priors = clamp(priors, 0, 1);
      scores = select(less(slice(by_prior(in[3], {2}), 1, 1, 2), least_objectness), 0, scores);
    }
    const Value boxes = decode(priors, variances, by_prior(in[0], {-1, 4}));
    return detect(image, clips_before ? clamp(boxes, 0, 1) : boxes, transpose(scores, {1, 0}));
  }

  Values operator()(const Values& in) const {
    Builder& builder = in[0].builder();
    const int64_t images = in[0].extent(0);
    check_images(images);
    Values tables, flags;
    for (int64_t image = 0; image < images; ++image) {
      const Values found = detect_in(image, in);
      tables.push_back(found[0]);
      flags.push_back(cast(found[1], DType::int64));
    }
    Value table = concat(tables, 0);
    const Value valid = concat(flags, 0);
    if (images > 1) table = gather(table, builder.add(op::TopK{}, {valid, extent_of(valid, 0)})[1]);

    const int64_t scores = in[1].shape().count() / images;
    const int64_t classes = scores / (in[2].extent(2) / (normalized ? 4 : 5));
    const int64_t rows = checked_multiply(images, keep_top_k > 0 ? keep_top_k
                                                  : top_k > 0    ? checked_multiply(top_k, classes)
                                                                 : scores);
    table = pad(table, {0, 0}, {rows - table.extent(0), 0});
    return {unsqueeze(end_list(table, reduce(Reduction::sum, valid, {0})), {0, 1})};
  }

  int64_t background, top_k, keep_top_k;
  float overlap, least_score, least_objectness, image_width, image_height;
  bool by_centers, shares_boxes, has_variances, normalized, clips_before, clips_after,
      one_class_each;
};

Values detection_output(const Call& call) {
  const size_t count = call.operands().size();
  if (count != 3 && count != 5) invalid("it has {} inputs, expected 3 or 5", count);
  return defer(call.operands(), {}, {{DType::float32, Shape{1, 1, Shape::free, 7}}}, Detector(call),
               op::Deferred::shapes);
}

// Gives rows of (image, class, box), the same with the score for the box, and their number. A
// legacy layer has only the first, filled up with -1.
Values non_max_suppression(const Call& call) {
  Builder& builder = call.builder();
  if (call.optional(5) && call[5].number() != 0.0) unsupported("soft suppression is not supported");
  Value boxes = call[0];
  if (call.choice("box_encoding", {"corner", "center"}) == 1 || call.flag("center_point_box")) {
    const Values parts = split(boxes, -1, 2);
    boxes = concat({parts[0] - parts[1] / 2, parts[0] + parts[1] / 2}, -1);
  }
  const auto given = [&](size_t index, DType dtype) {
    return call.optional(index) ? cast(call[index], dtype) : builder.scalar(dtype, 0);
  };
  const Values found = builder.add(
      op::NonMaxSuppression{},
      {boxes, call[1], given(3, DType::float32), given(4, DType::float32), given(2, DType::int64)});
  Value rows = found[0];
  const Value valid = less(count_up(extent_of(rows, 0)), found[1]);
  if (call.flag("sort_result_descending", true)) {
    const Value merits = select(valid, apply(op::GatherNd{}, {call[1], rows}), lowest);
    rows = gather(rows, builder.add(op::TopK{}, {merits, extent_of(rows, 0)})[1]);
  }
  const DType dtype = call.type("output_type", call.legacy() ? DType::int32 : DType::int64);
  if (call.legacy()) {
    rows = select(unsqueeze(valid, {1}), rows, -1);
    return {cast(slice(rows, 0, 0, call.declared().count() / 3), dtype)};
  }
  rows = slice(rows, 0, builder.integers({0}), found[1]);
  const Value scores = unsqueeze(apply(op::GatherNd{}, {call[1], rows}), {1});
  return {cast(rows, dtype), concat({cast(slice(rows, 1, 0, 2), scores.dtype()), scores}, 1),
          cast(found[1], dtype)};
}

// Each anchor's channels are x, y, the other coordinates, the objectness and the classes.
Value region_yolo(const Call& call) {
  const Value x = call[0];
  const bool with_softmax = call.flag("do_softmax", true);
  const int64_t coordinates = call.integer("coords"), classes = call.integer("classes");
  if (coordinates < 2 || classes < 0)
    invalid("it has {} coords and {} classes", coordinates, classes);
  const int64_t channels = checked_add(checked_add(coordinates, classes), 1);
  if (const int64_t masked = std::ssize(call.integers("mask"));
      !with_softmax && !call.legacy() && x.extent(1) != Shape::free &&
      x.extent(1) != checked_multiply(masked, channels)) {
    invalid("its mask lists {} regions of {} channels, and the input has {}", masked, channels,
            x.extent(1));
  }
  const Value anchors = split_axis(to_channels_last(x), -1, {-1, channels});
  const Value place = count_up(call.builder().integers({channels}));
  const Value is_linear = greater_equal(place, 2) & less(place, static_cast<double>(coordinates));
  Value active = select(is_linear, anchors, sigmoid(anchors));
  if (with_softmax) {
    active = concat({slice(active, -1, 0, coordinates + 1),
                     softmax(slice(anchors, -1, coordinates + 1, to_end))},
                    -1);
  }
  const Value result = to_channels_first(merge_axes(active, -2));
  if (!with_softmax) return result;
  return merge_axes(result, call.integer("axis", 1),
                    normalize_axis(call.integer("end_axis", -1), x.rank()) + 1);
}

// Darknet reads its input as if it had fewer channels and more pixels, so this is no SpaceToDepth.
Value reorg_yolo(const Call& call) {
  const Value x = call[0];
  const Ints strides = call.integers("stride");
  const int64_t stride = strides.empty() ? 0 : strides[0];
  if (stride < 1 || stride > 1 << 16 || x.rank() != 4)
    invalid("a stride of {} does not suit {}", stride, x.type());
  Builder& builder = call.builder();
  const Value step = builder.integers({stride}), open = builder.integers({-1});
  const Value cells =
      reshape(x, concat({extent_of(x, 0), open, extent_of(x, 2), step, extent_of(x, 3), step}, 0));
  return reshape(transpose(cells, {0, 3, 5, 1, 2, 4}),
                 concat({extent_of(x, 0), open, extents_of(x, 2) / step}, 0));
}

// What Caffe's layer is told about saving and showing its results. OpenVINO ignores `eta` too.
constexpr std::string_view of_caffe_detector =
    "eta height height_scale interp_mode label_map_file name_size_file num_classes num_test_image "
    "output_* pad_mode pad_value prob resize_mode save_file visualize* width width_scale";

}  // namespace

Operators detection_operators() {
  static constexpr Operator table[] = {
      {"DetectionOutput", detection_output, of_caffe_detector},
      {"NonMaxSuppression", non_max_suppression, "center_point_box"},
      {"RegionYolo", region_yolo, "anchors axis end_axis num"},
      {"ReorgYolo", reorg_yolo},
  };
  return table;
}

}  // namespace forerun::import::openvino
