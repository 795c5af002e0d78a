// Resizing, and sampling on grids and in regions.

#include <algorithm>
#include <cmath>
#include "import/common/ops/sampling.h"
#include "import/torch/ops/lowering.h"

namespace forerun::import::torch {
namespace {

using Resize = op::Resize;

// The factors follow the other arguments, as one list or as one number for each axis.
std::vector<double> read_factors(const Call& call, int first) {
  const Items& all = call.arguments();
  const Items given =
      call.item(first).is(Item::list)
          ? call.item(first).items()
          : Items(all.begin() + std::min<int64_t>(first, std::ssize(all)), all.end());
  std::vector<double> factors;
  for (const Item& factor : given) {
    if (factor.is_given()) factors.push_back(call.trace().fix(factor).as_real());
  }
  return factors;
}

Value resized(Call& call, const Resize& resize, int first_factor) {
  const Value x = call[0];
  const int spatial = x.rank() - 2;
  std::vector<double> factors = read_factors(call, first_factor);
  if (std::ssize(factors) != spatial && (!factors.empty() || !call.has(1))) {
    invalid("{} factors do not suit {}", factors.size(), x.shape());
  }
  Values sizes, scales;
  for (int axis = 0; axis < spatial; ++axis) {
    const Value extent = extent_of(x, axis + 2);
    sizes.push_back(call.has(1) ? slice(call.sizes(1), 0, axis, axis + 1)
                                : cast(cast(extent, DType::float64) * factors[axis], DType::int64));
    if (factors.empty() || resize.coordinates == Resize::align_corners) continue;
    // A factor that leaves an axis as it is counts for nothing.
    const Value factor =
        call.builder().constant(Tensor::of<float>({1}, {static_cast<float>(factors[axis])}));
    scales.push_back(factors[axis] > 1 && factors[axis] < 2 && !resize.antialias
                         ? select(equal(sizes.back(), extent), 1, factor)
                         : factor);
  }
  // Eighths are exact in float32, so Resize finds the same sizes from them.
  const auto is_exact = [](double factor) {
    return factor == static_cast<float>(factor) && factor * 8 == std::floor(factor * 8);
  };
  const bool needs_sizes = call.has(1) || scales.empty() || !std::ranges::all_of(factors, is_exact);
  const Value y = on_channels_last(to_float(x), spatial, [&](Value image) {
    return apply(resize, {image, needs_sizes ? concat(sizes, 0) : Value(),
                          scales.empty() ? Value() : concat(scales, 0)});
  });
  return is_float(x.dtype())
             ? y
             : cast(map(Function::round, x.dtype() == DType::uint8 ? clamp(y, 0, 255) : y),
                    x.dtype());
}

template <Resize::Coordinates coordinates>
Value nearest(Call& call) {
  return resized(call, {Resize::nearest, coordinates}, 2);
}

template <Resize::Method method, bool antialias = false>
Value interpolated(Call& call) {
  if (antialias && call.flag(2)) unsupported("antialiasing with aligned corners is not supported");
  return resized(call,
                 {.method = method,
                  .coordinates = call.flag(2) ? Resize::align_corners : Resize::half_pixel,
                  .cubic_coefficient = antialias ? -0.5F : -0.75F,
                  .exclude_outside = antialias,
                  .antialias = antialias},
                 3);
}

Value lower_grid_sampler(Call& call) {
  const bool corners = call.flag("align_corners");
  const int64_t filter = call.integer("interpolation_mode"), border = call.integer("padding_mode");
  if (filter < 0 || filter > 2 || border < 0 || border > 2)
    invalid("the modes {} and {} are not known", filter, border);
  const Border beyond =
      border == 2 && corners ? Border::mirror_at_centers : static_cast<Border>(border);
  return on_channels_last(call[0], call[1].rank() - 2, [&](Value image) {
    return sample_grid(image, call.operand(1, image.dtype()), static_cast<Filter>(filter), beyond,
                       corners);
  });
}

Value lower_affine_grid(Call& call) {
  const Value theta = call[0], size = slice(call.sizes("size"), 0, 2, to_end);
  const int64_t spatial = size.extent(0);
  Values planes{filled(size, theta.dtype(), 1)};
  for (int64_t axis = 0; axis < spatial; ++axis) {
    const Value extent = slice(size, 0, axis, axis + 1);
    const Value centred = cast(count_up(extent) * 2 + 1 - extent, theta.dtype());
    const Value span =
        cast(call.flag("align_corners") ? maximum(extent - 1, 1) : extent, theta.dtype());
    planes.insert(planes.begin(),
                  broadcast(with_trailing_axes(centred / span, spatial - axis - 1), size));
  }
  const Value points = reshape(stack(planes, -1), {-1, spatial + 1});
  return reshape(matmul(points, swap_axes(theta, 1, 2)),
                 concat({extent_of(theta, 0), size, call.builder().integers({spatial})}, 0));
}

Value lower_roi_align(Call& call) {
  const bool is_aligned = call.flag("aligned");
  const Value regions = call.operand("rois", call[0].dtype());
  const Value corners =
      slice(regions, 1, 1, 5) * call.number("spatial_scale") - (is_aligned ? 0.5 : 0);
  const RegionAlignment alignment{call.integer("pooled_height"), call.integer("pooled_width"),
                                  std::max<int64_t>(call.integer("sampling_ratio"), 0),
                                  !is_aligned};
  return to_channels_first(align_regions(to_channels_last(call[0]), corners,
                                         cast(pick(regions, 1, 0), DType::int64), alignment));
}

constexpr std::string_view resize_parameters = "self output_size ...";

}  // namespace

Operators resampling_operators() {
  static constexpr Operator table[] = {
      {"_upsample_bicubic2d_aa", interpolated<Resize::cubic, true>, resize_parameters},
      {"_upsample_bilinear2d_aa", interpolated<Resize::linear, true>, resize_parameters},
      {"_upsample_nearest_exact1d", nearest<Resize::pixel_center>, resize_parameters},
      {"_upsample_nearest_exact2d", nearest<Resize::pixel_center>, resize_parameters},
      {"_upsample_nearest_exact3d", nearest<Resize::pixel_center>, resize_parameters},
      {"affine_grid_generator", lower_affine_grid, "theta size align_corners"},
      {"grid_sampler", lower_grid_sampler,
       "input grid interpolation_mode padding_mode align_corners"},
      {"torchvision::roi_align", lower_roi_align,
       "input rois spatial_scale pooled_height pooled_width sampling_ratio aligned"},
      {"upsample_bicubic2d", interpolated<Resize::cubic>, resize_parameters},
      {"upsample_bilinear2d", interpolated<Resize::linear>, resize_parameters},
      {"upsample_linear1d", interpolated<Resize::linear>, resize_parameters},
      {"upsample_nearest1d", nearest<Resize::asymmetric>, resize_parameters},
      {"upsample_nearest2d", nearest<Resize::asymmetric>, resize_parameters},
      {"upsample_nearest3d", nearest<Resize::asymmetric>, resize_parameters},
      {"upsample_trilinear3d", interpolated<Resize::linear>, resize_parameters},
  };
  return table;
}

}  // namespace forerun::import::torch
