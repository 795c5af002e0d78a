// Operators that read an image between its pixels, at places that come as data.
#include "import/common/ops/sampling.h"
#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/common/ops/einsum.h"
#include "import/common/ops/lookup.h"
#include "import/common/ops/taps.h"
#include "import/common/pictures/regions.h"
#include "import/onnx/operators.h"
#include "import/onnx/ops/axes.h"
#include "import/onnx/ops/window.h"

namespace forerun::import::onnx {
namespace {

Results lower_grid_sample(const Call& node) {
  constexpr Filter filters[] = {Filter::linear, Filter::linear, Filter::nearest, Filter::cubic,
                                Filter::cubic};
  const int filter = node.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const auto border =
      static_cast<Border>(node.choice("padding_mode", {"zeros", "border", "reflection"}));
  return to_channels_first(sample_grid(to_channels_last(node[0]), node[1], filters[filter], border,
                                       node.flag("align_corners")));
}

Results lower_affine_grid(const Call& node) {
  Builder& builder = node.builder();
  const Ints size = node[1].integers();
  if (size.size() != 4 && size.size() != 5) invalid("the size {} is no image's", list_text(size));
  const Ints image(size.begin() + 2, size.end());
  const DType dtype = node[0].dtype();
  Values columns{broadcast(builder.scalar(dtype, 1), builder.integers(image))};
  for (size_t axis = 0; axis < image.size(); ++axis) {
    const auto extent = static_cast<double>(image[axis]);
    const Value steps = count_up(builder.scalar(dtype, extent)) * 2;
    const Value line = node.flag("align_corners") ? steps / std::max(extent - 1, 1.0) - 1
                                                  : (steps + 1) / extent - 1;
    const auto later = static_cast<int64_t>(image.size() - 1 - axis);
    columns.insert(columns.begin(),
                   broadcast(with_trailing_axes(line, later), builder.integers(image)));
  }
  return einsum("...k,nck->n...c", {stack(columns, -1), node[0]});
}

Results lower_roi_align(const Call& node) {
  const bool centered =
      node.has("coordinate_transformation_mode")
          ? node.choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == 0
          : node.version() >= 16;
  const Value regions = node[1] * node.real("spatial_scale", 1) - (centered ? 0.5 : 0);
  const RegionAlignment alignment{
      node.integer("output_height", 1), node.integer("output_width", 1),
      node.integer("sampling_ratio", 0), !centered,
      static_cast<RegionAlignment::Pooling>(node.choice("mode", {"avg", "max"}))};
  return channels_first(align_regions(channels_last(node[0], 2), regions, node[2], alignment), 2);
}

Results lower_max_roi_pool(const Call& node) {
  const Ints bins = node.integers("pooled_shape");
  if (bins.size() != 2) invalid("pooled_shape is {}, expected two numbers", list_text(bins));
  const Value pooled = pool_regions(channels_last(node[0], 2), Regions(node[1]), {bins[0], bins[1]},
                                    node.real("spatial_scale", 1), true);
  return channels_first(pooled, 2);
}

Results lower_deform_conv(const Call& node) {
  const int spatial = node[0].rank() - 2;
  Deformation deformation{read_window(node, spatial)};
  deformation.groups = node.integer("group", 1);
  deformation.offset_groups = node.integer("offset_group", 1);
  const Value y = convolve_deformed(node[0], node[1], node[2], node[4], deformation);
  return node[3] ? y + with_trailing_axes(node[3], spatial) : y;
}

}  // namespace

Operators sampling_operators() {
  static constexpr Operator table[] = {
      {"AffineGrid", lower_affine_grid, "", constant(1)},
      {"DeformConv", lower_deform_conv, "kernel_shape", shapes | keeps_rank},
      {"GridSample", lower_grid_sample, "", ranks},
      {"MaxRoiPool", lower_max_roi_pool},
      {"RoiAlign", lower_roi_align},
  };
  return table;
}

}  // namespace forerun::import::onnx
