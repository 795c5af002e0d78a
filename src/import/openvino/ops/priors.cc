// The boxes that an SSD detector places around each cell of a feature map.
#include <algorithm>
#include <cmath>

#include "import/common/ops/lookup.h"
#include "import/openvino/operators.h"

namespace forerun::import::openvino {
namespace {

// One box of a cell, in pixels from the cell's centre.
struct Box {
  float width;
  float height;
  float x = 0;
  float y = 0;
  bool clipped = false;  // Whether it is cut off at the image's borders in any case.
};

// A step of 0 is the image's size over the feature map's.
struct Cells {
  Value step_x;
  Value step_y;
  float offset;
};

// [height, width] of the feature map or the image, as floats. A legacy layer is given the tensors.
Value size_of_input(const Call& call, size_t index) {
  return cast(call.legacy() ? extents_of(call[index], 2, 4) : call[index], DType::float32);
}

Value table_of(Builder& builder, const std::vector<float>& values) {
  return builder.constant(Tensor::of<float>({std::ssize(values) / 4, 4}, values));
}

// [2, cells * boxes * 4]: corners as shares of `image`, and then their variances. Box sizes are in
// units of `unit` pixels.
Value lay_out(const Call& call, const std::vector<Box>& boxes, const Operand& unit,
              const Cells& cells, Value image, bool clips) {
  Builder& builder = call.builder();
  constexpr float open = 1e30F;
  std::vector<float> corners, lowest, highest;
  for (const Box& box : boxes) {
    corners.insert(corners.end(), {box.x - box.width / 2, box.y - box.height / 2,
                                   box.x + box.width / 2, box.y + box.height / 2});
    const float low = box.clipped ? 0 : -open, high = box.clipped ? 1 : open;
    lowest.insert(lowest.end(), {low, low, -open, -open});
    highest.insert(highest.end(), {open, open, high, high});
  }
  const Value map_size = size_of_input(call, 0);
  const auto centers = [&](int64_t axis, Value step, const std::vector<float>& places) {
    const Value line = (count_up(pick(map_size, 0, axis)) + cells.offset) * step;
    return unsqueeze(line, axes_from(1, 4 - axis)) * table_of(builder, places);
  };
  const Value pixels = centers(0, cells.step_y, {0, 1, 0, 1}) +
                       centers(1, cells.step_x, {1, 0, 1, 0}) + table_of(builder, corners) * unit;
  Value shares = pixels / gather(image, builder.integers({1, 0, 1, 0}));
  shares = minimum(maximum(shares, table_of(builder, lowest)), table_of(builder, highest));
  if (clips) shares = clamp(shares, 0, 1);

  std::vector<float> variances = call.reals("variance");
  if (variances.size() <= 1) variances.assign(4, variances.empty() ? 0.1F : float{variances[0]});
  if (variances.size() != 4) invalid("it has {} variances, expected 1 or 4", variances.size());
  const Value spread = broadcast(table_of(builder, variances), shape_of(shares));
  const Value both = merge_axes(stack({shares, spread}, 0), 1);
  return call.legacy() ? unsqueeze(both, {0}) : both;
}

Cells cells_of(const Call& call, Value image, float step_x, float step_y, float offset) {
  const Value usual = image / size_of_input(call, 0);
  const auto step = [&](float given, int64_t axis) {
    return given == 0 ? pick(usual, 0, axis) : call.builder().scalar(DType::float32, given);
  };
  return {step(step_x, 1), step(step_y, 0), offset};
}

// The aspect ratios other than 1, each once.
std::vector<float> other_ratios(const Call& call) {
  std::vector<float> ratios{1};
  for (const float ratio : call.reals("aspect_ratio")) {
    const auto is_same = [&](float known) { return std::abs(known - ratio) < 1e-6F; };
    if (std::any_of(ratios.begin(), ratios.end(), is_same)) continue;
    ratios.push_back(ratio);
    if (call.flag("flip")) ratios.push_back(1 / ratio);
  }
  return {ratios.begin() + 1, ratios.end()};
}

Box stretched(float size, float ratio) {
  return {size * std::sqrt(ratio), size / std::sqrt(ratio)};
}

void check_count(size_t count) {
  constexpr size_t most_boxes = 1 << 16;
  if (count > most_boxes) fail(Error::Kind::limit, "a cell has more than {} boxes", most_boxes);
}

// Each fixed size is repeated on a square grid within the cell, at whole pixels.
std::vector<Box> dense_boxes(const Call& call) {
  const std::vector<float> sizes = call.reals("fixed_size");
  const Ints densities = call.integers("density");
  if (sizes.size() != densities.size()) {
    invalid("it has {} densities for {} fixed sizes", densities.size(), sizes.size());
  }
  std::vector<float> ratios = call.reals("fixed_ratio");
  if (ratios.empty()) {
    ratios = other_ratios(call);
    ratios.insert(ratios.begin(), 1);
  }
  std::vector<Box> boxes;
  for (size_t at = 0; at < sizes.size(); ++at) {
    const int64_t density = densities[at];
    const float shift = std::floor(sizes[at] / static_cast<float>(density));
    const auto place = [&](int64_t index) {
      return (static_cast<float>(index) + 0.5F) * shift - std::floor(sizes[at] / 2);
    };
    for (const float ratio : ratios) {
      const Box box = stretched(sizes[at], ratio);
      for (int64_t cell = 0; cell < checked_multiply(density, density); ++cell) {
        boxes.push_back(
            {box.width, box.height, place(cell % density), place(cell / density), true});
        check_count(boxes.size());
      }
    }
  }
  return boxes;
}

// For these lists OpenVINO counts other boxes than it lays out.
void check_sizes(const Call& call, bool scales_all) {
  const size_t small = call.reals("min_size").size(), large = call.reals("max_size").size();
  if (large > small) invalid("it has {} max_size for {} min_size", large, small);
  if (!scales_all && (large > 0 || call.has("fixed_size"))) {
    unsupported("max_size and fixed_size are not supported without scale_all_sizes");
  }
  if (call.has("fixed_size") && small > 0) unsupported("fixed_size with min_size is not supported");
  const size_t fixed_ratios = call.reals("fixed_ratio").size();
  for (const float size : call.reals("fixed_size")) {
    if (size != std::floor(size)) unsupported("the fixed_size {} is not whole", size);
    if (fixed_ratios > 0 && fixed_ratios != 1 + other_ratios(call).size()) {
      unsupported("fixed_ratio lists another number of ratios than aspect_ratio gives");
    }
  }
}

// Unless all sizes are scaled, only the first is stretched, after all the squares, as in MXNet.
Value prior_box(const Call& call) {
  const bool scales_all = call.flag("scale_all_sizes", true);
  const bool large_first = call.flag("min_max_aspect_ratios_order", true);
  const std::vector<float> small = call.reals("min_size"), large = call.reals("max_size");
  const std::vector<float> ratios = other_ratios(call);
  if (!call.legacy()) check_sizes(call, scales_all);
  std::vector<Box> boxes = dense_boxes(call);
  for (size_t at = 0; at < small.size(); ++at) {
    boxes.push_back(stretched(small[at], 1));
    const std::ptrdiff_t after_square = std::ssize(boxes);
    if (scales_all || at + 1 == small.size()) {
      for (const float ratio : ratios)
        boxes.push_back(stretched(small[scales_all ? at : 0], ratio));
    }
    if (at < large.size()) {
      boxes.insert(large_first ? boxes.begin() + after_square : boxes.end(),
                   stretched(std::sqrt(small[at] * large[at]), 1));
    }
    check_count(boxes.size());
  }

  const Value image = size_of_input(call, 1);
  const float step = call.real("step", 0);
  Cells cells = cells_of(call, image, step, step,
                         step == 0 ? 0.5F : call.real("offset", call.legacy() ? 0.5F : 0));
  if (scales_all || call.legacy()) return lay_out(call, boxes, 1, cells, image, call.flag("clip"));
  // Current files then give the sizes and the step as shares of the image's height.
  const Value height = pick(image, 0, 0);
  if (step != 0) {
    cells.step_x = cells.step_y =
        step == -1 ? height / pick(size_of_input(call, 0), 0, 0) : height * step;
  }
  return lay_out(call, boxes, height, cells, image, call.flag("clip"));
}

Value prior_box_clustered(const Call& call) {
  const std::vector<float> widths = call.reals("width"), heights = call.reals("height");
  if (widths.size() != heights.size()) {
    invalid("it has {} widths and {} heights", widths.size(), heights.size());
  }
  std::vector<Box> boxes;
  for (size_t at = 0; at < widths.size(); ++at) boxes.push_back({widths[at], heights[at]});
  Value image = size_of_input(call, 1);
  if (call.real("img_h", 0) != 0 && call.real("img_w", 0) != 0) {
    image =
        call.builder().constant(Tensor::of<float>({2}, {call.real("img_h"), call.real("img_w")}));
  }
  const auto step = [&](const char* name) {
    return call.real(name, 0) != 0 ? call.real(name) : call.real("step", 0);
  };
  if ((step("step_w") == 0) != (step("step_h") == 0)) {
    unsupported("only one of step_w and step_h is given");
  }
  const Cells cells =
      cells_of(call, image, step("step_w"), step("step_h"), call.real("offset", 0.5F));
  return lay_out(call, boxes, 1, cells, image, call.flag("clip", !call.legacy()));
}

}  // namespace

Operators prior_operators() {
  static constexpr Operator table[] = {
      {"PriorBox", prior_box, "flip offset img_size img_h img_w step_h step_w width height"},
      {"PriorBoxClustered", prior_box_clustered,
       "flip img_size img_w step min_size max_size aspect_ratio"}};
  return table;
}

}  // namespace forerun::import::openvino
