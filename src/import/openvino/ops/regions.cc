// The layers of two-stage detectors, which propose regions of an image and then pool within them.
#include "import/common/pictures/regions.h"

#include <cmath>
#include <limits>

#include "graph/control_flow.h"
#include "import/common/ops/sampling.h"
#include "import/openvino/operators.h"
#include "import/openvino/ops/suppression.h"

namespace forerun::import::openvino {
namespace {

Value floats(Builder& builder, const Shape& shape, const std::vector<float>& values) {
  return builder.constant(Tensor::of<float>(shape, values));
}

// Proposal: moves anchors by the offsets, and lists the best that do not overlap as rows of (image,
// corners), with their scores. Caffe counts a box's last pixel into its size. TensorFlow does not,
// and has y before x.
struct Proposer {
  explicit Proposer(const Call& call)
      : tensorflow(call.choice("framework", {"caffe", "tensorflow"}) == 1),
        clips_before(call.flag("clip_before_nms", true)),
        clips_after(call.flag("clip_after_nms")),
        normalizes(call.flag("normalize")),
        candidates(call.integer("pre_nms_topn")),
        kept(call.integer("post_nms_topn")),
        stride(call.real("feat_stride")),
        least_size(call.real("min_size")),
        overlap(call.real("nms_thresh")),
        move_scale(call.real("box_coordinate_scale", 1)),
        size_scale(call.real("box_size_scale", 1)),
        last_pixel(tensorflow ? 0 : 1) {
    const float base = call.real("base_size"), center = tensorflow ? 0 : (base - 1) / 2;
    const auto whole = [&](float size) { return tensorflow ? size : std::round(size); };
    const std::vector<float> ratios = call.reals("ratio"), scales = call.reals("scale");
    if (move_scale <= 0 || size_scale <= 0)
      invalid("box_coordinate_scale and box_size_scale must be above 0");
    if (ratios.size() * scales.size() > 1 << 16)
      fail(Error::Kind::limit, "it has too many anchors");
    for (const float ratio : ratios) {
      const float width = whole(std::sqrt(base * base / ratio)), height = whole(width * ratio);
      for (const float scale : scales) {
        const float x = (width * scale - last_pixel) / 2, y = (height * scale - last_pixel) / 2;
        anchors.insert(anchors.end(), {center - x, center - y, center + x, center + y});
      }
    }
  }

  // The anchors of every cell, as [cells * anchors, 4].
  Value place_anchors(Value map) const {
    Builder& builder = map.builder();
    const auto shifts = [&](int64_t axis, bool first) {
      const Value line = cast(count_up(extent_of(map, axis)), DType::float32) * stride;
      return unsqueeze(line, axes_from(1, 4 - axis)) *
             (first ? floats(builder, {4}, {1, 0, 1, 0}) : floats(builder, {4}, {0, 1, 0, 1}));
    };
    return reshape(shifts(0, tensorflow) + shifts(1, !tensorflow) +
                       floats(builder, {std::ssize(anchors) / 4, 4}, anchors),
                   {-1, 4});
  }

  // `info` holds the image's height and width, and then one scale for both or one for each.
  Values propose(Value scores, Value offsets, Value info) const {
    Builder& builder = scores.builder();
    const Value size = gather(info, builder.integers(tensorflow ? Ints{0, 1} : Ints{1, 0}));
    const Value scale = gather(info, builder.integers({info.extent(0) == 4 ? 3 : 2, 2}));
    const Value limits = concat({size, size}, 0);
    const auto within = [&](Value boxes, Value far) { return maximum(minimum(boxes, far), 0); };

    const Value placed = place_anchors(scores);
    const Values ends = split(tensorflow ? within(placed, limits) : placed, 1, 2);
    const Values moves = split(reshape(offsets, {-1, 4}), 1, 2);
    const Value sides = ends[1] - ends[0] + last_pixel;
    const Value center = moves[0] / move_scale * sides + (ends[0] + sides / 2);
    const Value half = map(Function::exp, moves[1] / size_scale) * sides / 2;
    Value boxes = concat({center - half, center + half}, 1);
    if (clips_before) boxes = within(boxes, limits - last_pixel);

    const Value solid = boxes + floats(builder, {4}, {0, 0, last_pixel, last_pixel});
    const Values corners = split(solid, 1, 2);
    const Value is_large =
        reduce(Reduction::min, greater_equal(corners[1] - corners[0], scale * least_size), {1});
    const Value merits = select(is_large, reshape(split(scores, 2, 2)[1], Ints{-1}), 0);
    const Survivors found = suppress(unsqueeze(solid, {0}), unsqueeze(merits, {0, 1}), overlap,
                                     -std::numeric_limits<float>::infinity(), candidates, kept);
    Value chosen = gather(boxes, pick(found.rows, 1, 2));
    if (clips_after) chosen = within(chosen, limits);
    const int64_t missing = kept - chosen.extent(0);
    return {pad(normalizes ? chosen / limits : chosen, {0, 0}, {missing, 0}),
            pad(select(found.valid, found.scores, 0), {0}, {missing}),
            reduce(Reduction::sum, cast(found.valid, DType::int64), {0})};
  }

  Values operator()(const Values& in) const {
    check_images(in[0].extent(0));
    const Value info = in[2].rank() == 2 ? pick(in[2], 0, 0) : in[2];
    Values tables, scores;
    for (int64_t image = 0; image < in[0].extent(0); ++image) {
      const Values found = propose(pick(in[0], 0, image), pick(in[1], 0, image), info);
      const Value number = info.builder().scalar(DType::float32, static_cast<double>(image));
      tables.push_back(
          end_list(pad(found[0], {0, 1}, {0, 0}, op::Pad::constant, number), found[2]));
      scores.push_back(found[1]);
    }
    return {concat(tables, 0), concat(scores, 0)};
  }

  bool tensorflow, clips_before, clips_after, normalizes;
  int64_t candidates, kept;
  float stride, least_size, overlap, move_scale, size_scale, last_pixel;
  std::vector<float> anchors;
};

Values proposal(const Call& call) {
  return defer({to_channels_last(call[0]), to_channels_last(call[1]), call[2]}, {},
               {{DType::float32, Shape{Shape::free, 5}}, {DType::float32, Shape{Shape::free}}},
               Proposer(call), op::Deferred::shapes);
}

// Samples each region at `bins` points from edge to edge. Its corners are shares of the image.
Value crop_and_resize(Value x, const Regions& regions, const Bins& bins) {
  Values places;
  Value inside = regions.listed;
  for (int axis = 0; axis < 2; ++axis) {
    const Value last = cast(extent_of(x, axis + 1), DType::float32) - 1;
    const Value start = regions.start[axis] * last, end = regions.end[axis] * last;
    const Value number = bin_numbers(x.builder(), bins, axis);
    const auto gaps = static_cast<double>(bins[axis] - 1);
    places.push_back(
        gaps == 0 ? (start + end) / 2
                  : select(equal(number, gaps), end, number * ((end - start) / gaps) + start));
    inside = inside & greater_equal(places[axis], 0) & less_equal(places[axis], last);
  }
  // The images are read as one, each below the one before.
  const Value top = regions.image * cast(extent_of(x, 1), DType::float32);
  const Value samples = sample(unsqueeze(merge_axes(x, 0, 2), {0}),
                               {unsqueeze(places[0] + top, {0}), unsqueeze(places[1], {0})},
                               Filter::linear, Border::edge);
  return select(unsqueeze(inside, {3}), squeeze(samples, {0}), 0);
}

Value roi_pooling(const Call& call) {
  const Value x = to_channels_last(call[0]);
  const Regions regions(call[1]);
  const Ints size = call.has("output_size")
                        ? call.integers("output_size")
                        : Ints{call.integer("pooled_h"), call.integer("pooled_w")};
  if (size.size() != 2) invalid("its output_size is {}", list_text(size));
  const Bins bins{size[0], size[1]};
  if (bins != Bins{call.integer("pooled_h", bins[0]), call.integer("pooled_w", bins[1])}) {
    invalid("its output_size {} contradicts pooled_h and pooled_w", list_text(size));
  }
  if (call.choice("method", {"max", "bilinear"}) == 1) {
    return to_channels_first(crop_and_resize(x, regions, bins));
  }
  return to_channels_first(pool_regions(x, regions, bins, call.real("spatial_scale"), false));
}

// The channels are [outputs, rows, columns], and each bin averages those that are its own.
Value average_by_position(const Call& call, const Regions& regions, const Bins& bins) {
  const float scale = call.real("spatial_scale");
  const auto side = static_cast<double>(bins[0]);
  const Value row = bin_numbers(call.builder(), bins, 0),
              column = bin_numbers(call.builder(), bins, 1);
  const Value groups = split_axis(call[0], 1, {-1, checked_multiply(bins[0], bins[1])});
  Values parts(5, select(regions.listed, (regions.image * side + row) * side + column, -1));
  for (int axis = 0; axis < 2; ++axis) {
    const Value start = round_away(regions.start[axis]) * scale;
    const Value bin = maximum((round_away(regions.end[axis]) + 1) * scale - start, 0.1) / side;
    const Value number = axis == 0 ? row : column;
    parts[1 + axis] = map(Function::floor, number * bin + start);
    parts[3 + axis] = map(Function::ceil, (number + 1) * bin + start);
  }
  return pool_boxes(merge_axes(to_channels_last(groups), 0, 2), true, parts);
}

// The channels are [parts down, parts across, outputs]. Each part of a region is resized from those
// that are its own, and the parts are averaged.
Value resize_by_position(const Call& call, const Regions& regions, const Bins& bins) {
  const Bins parts{call.integer("spatial_bins_y", 1), call.integer("spatial_bins_x", 1)};
  const int64_t count = checked_multiply(parts[0], parts[1]);
  const Value row = bin_numbers(call.builder(), parts, 0),
              column = bin_numbers(call.builder(), parts, 1);
  const Value images =
      regions.image * static_cast<double>(count) + row * static_cast<double>(parts[1]) + column;
  const auto listed = [&](Value each) {
    return reshape(broadcast(each, shape_of(images)), {-1, 1, 1});
  };
  Regions divided = regions;
  divided.listed = listed(regions.listed);
  divided.image = listed(images);
  for (int axis = 0; axis < 2; ++axis) {
    const Value start = regions.start[axis] * call.real("spatial_scale");
    const Value length = regions.end[axis] * call.real("spatial_scale") - start;
    const Value part = length / static_cast<double>(parts[axis]), number = axis == 0 ? row : column;
    divided.start[axis] = listed(start + number * part);
    divided.end[axis] = listed(start + (number + 1) * part);
  }
  const Value groups = to_channels_last(merge_axes(split_axis(call[0], 1, {count, -1}), 0, 2));
  return reduce(Reduction::mean, split_axis(crop_and_resize(groups, divided, bins), 0, {-1, count}),
                {1});
}

Value position_sensitive_pooling(const Call& call) {
  const Bins bins{call.integer("group_size", 1), call.integer("group_size", 1)};
  const auto pool =
      call.choice("mode", {"average", "bilinear"}) == 0 ? average_by_position : resize_by_position;
  return to_channels_first(pool(call, Regions(call[1]), bins));
}

Value roi_align(const Call& call) {
  const int mode = call.choice("aligned_mode", {"asymmetric", "half_pixel_for_nn", "half_pixel"});
  const Value regions =
      (call[1] + (mode == 2 ? 0.5 : 0)) * call.real("spatial_scale") - (mode == 0 ? 0 : 0.5);
  const bool average = call.choice("mode", {"avg", "max"}) == 0;
  const RegionAlignment alignment{
      call.integer("pooled_h"), call.integer("pooled_w"), call.integer("sampling_ratio"), mode == 0,
      average ? RegionAlignment::average : RegionAlignment::largest_sample};
  const Value pooled = align_regions(to_channels_last(call[0]), regions, call[2], alignment);
  // OpenVINO's search for the largest sample starts at 0.
  return to_channels_first(average ? pooled : relu(pooled));
}

Value grid_sample(const Call& call) {
  const auto filter = static_cast<Filter>(call.choice("mode", {"bilinear", "nearest", "bicubic"}));
  const auto border =
      static_cast<Border>(call.choice("padding_mode", {"zeros", "border", "reflection"}));
  return to_channels_first(
      sample_grid(to_channels_last(call[0]), call[1], filter, border, call.flag("align_corners")));
}

}  // namespace

Operators region_operators() {
  static constexpr Operator table[] = {
      {"GridSample", grid_sample},
      {"Proposal", proposal, "for_deformable"},
      {"PSROIPooling", position_sensitive_pooling,
       "output_dim spatial_bins_x spatial_bins_y no_trans part_size trans_std pooled_*"},
      {"ROIAlign", roi_align},
      {"ROIPooling", roi_pooling, "output_roi spatial_scale"},
  };
  return table;
}

}  // namespace forerun::import::openvino
