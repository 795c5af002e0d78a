// Matrix products, convolution and normalisation.
#include "graph/ops/products.h"
#include "graph/ops/spatial.h"
#include "import/common/ops/einsum.h"
#include "import/common/ops/local_response.h"
#include "import/tensorflow/ops/windows.h"

namespace forerun::import::tensorflow {
namespace {

Value multiply(const Call& in) {
  return apply(op::MatMul{in.flag("transpose_a"), in.flag("transpose_b")}, {in[0], in[1]});
}

Value multiply_batches(const Call& in) {
  const DType dtype = in.has("Tout") && !is_float(in[0].dtype()) ? in.dtype("Tout") : in[0].dtype();
  return apply(op::MatMul{in.flag("adj_x"), in.flag("adj_y")},
               {cast(in[0], dtype), cast(in[1], dtype)});
}

Value contract(const Call& in) { return einsum(in.text("equation"), in.range(0, in.size())); }

// The groups follow from the channels. Where those are open there is one, and binding checks that.
int64_t group_count(int64_t channels, int64_t per_group) {
  return channels > 0 && per_group > 0 && channels % per_group == 0 ? channels / per_group : 1;
}

template <int spatial>
Value convolve(const Call& in) {
  const Axes axes(in, spatial);
  // Further axes in front count as part of the batch.
  const int64_t batch_axes = in[0].has_rank() ? in[0].rank() - spatial - 1 : 1;
  const Value x = axes.enter(batch_axes > 1 ? merge_axes(in[0], 0, batch_axes) : in[0]);
  const op::Conv conv{axes.window(in, in.integers("strides")),
                      group_count(x.extent(-1), in[1].extent(-2))};
  const Value result = axes.leave(apply(conv, {x, in[1]}));
  if (batch_axes <= 1) return result;
  return reshape(result, concat({extents_of(in[0], 0, batch_axes), extents_of(result, 1)}, 0));
}

int64_t depthwise_groups(Value filter) {
  if (filter.extent(2) == Shape::free) unsupported("the filter's shape is not known");
  return filter.extent(2);
}

Value convolve_depthwise(const Call& in) {
  const Axes axes(in, 2);
  const op::Conv conv{axes.window(in, in.integers("strides")), depthwise_groups(in[1])};
  return axes.leave(apply(conv, {axes.enter(in[0]), unsqueeze(merge_axes(in[1], 2), {2})}));
}

// (the result's shape, filter [taps..., outputs, channels], x)
template <int spatial, bool depthwise = false>
Value convolve_backwards(const Call& in) {
  const Axes axes(in, spatial);
  const Value size = in[0].extent(0) == spatial ? in[0] : axes.spatial(in[0]);
  const op::ConvTranspose conv{axes.window(in, in.integers("strides")),
                               depthwise ? depthwise_groups(in[1]) : 1};
  const Value weights = move_axis(refine(in[1], Ints(spatial + 2, -1)), -1, -2);
  const Value result = axes.leave(apply(conv, {axes.enter(in[2]), weights, {}, size}));
  // The reshape fails where the channels that are asked for would make groups.
  return in[0].extent(0) == spatial || !in[0].is_constant() ? result : reshape(result, in[0]);
}

Value convolve_padded(const Call& in) {
  const Value padded = lower_operator("MirrorPad", in, {in[0], in[1]})[0];
  return convolve<2>({in, {padded, in[2]}});
}

// (x, size, paddings, filter)
Value convolve_resized(const Call& in) {
  const Attributes sampling{{"align_corners", in.integer("resize_align_corners", 0)}};
  const Value resized = lower_operator("ResizeBilinear", sampling, {in[0], in[1]})[0];
  return convolve_padded({in, {resized, in[2], in[3]}});
}

// The statistics come from the batch, which is how layer and instance normalisation are spelt. x
// keeps its layout, in which a pass can recognise those.
Values batch_norm_in_training(const Call& in, const Ints& others) {
  const Value x = as_float(in[0]);
  const Value mean = reduce(Reduction::mean, x, others, true);
  const Value centred = x - mean;
  const Value variance = reduce(Reduction::mean, centred * centred, others, true);
  const Value y = centred * map(Function::rsqrt, variance + in.real("epsilon", 1e-4F));

  const Value extents = gather(shape_of(x), in.builder().integers(others));
  const Value count = as_float(reduce(Reduction::product, extents, {0}));
  Values results{y * unsqueeze(in[1], others) + unsqueeze(in[2], others), squeeze(mean, others),
                 squeeze(variance, others) * (count / maximum(count - 1, 1))};
  results[0] = cast(results[0], in[0].dtype());
  if (const float share = in.real("exponential_avg_factor", 1); share != 1) {
    for (const size_t index : {1, 2})
      results[index] = in[index + 2] * (1 - share) + results[index] * share;
  }
  return results;
}

// The last three results are for the gradient, which takes the mean and the variance from them.
Values batch_norm(const Call& in) {
  const bool is_3d = in.has("data_format") && in.text("data_format").size() == 5;
  const Axes axes(in, is_3d ? 3 : 2);
  if (in.flag("is_training", true)) return batch_norm_in_training(in, axes.all_but_channels());
  const Value y =
      normalize(axes.enter(as_float(in[0])), in[3], in[4], in.real("epsilon", 1e-4F), in[1], in[2]);
  return {cast(axes.leave(y), in[0].dtype()), in[3], in[4], in[3], in[4], in[4]};
}

Value global_batch_norm(const Call& in) {
  return normalize(in[0], in[1], in[2], in.real("variance_epsilon"),
                   in.flag("scale_after_normalization") ? in[4] : Value(), in[3]);
}

Value local_response(const Call& in) {
  const int64_t radius = in.integer("depth_radius", 5);
  return normalize_local_response(
      in[0], {{3}, radius, radius, in.real("bias", 1), in.real("alpha", 1), in.real("beta", 0.5F)});
}

}  // namespace

Operators neural_operators() {
  static constexpr Operator operators[] = {
      {"BatchMatMul", multiply_batches},
      {"BatchMatMulV2", multiply_batches},
      {"BatchMatMulV3", multiply_batches},
      {"BatchNormWithGlobalNormalization", global_batch_norm},
      {"Conv2D", convolve<2>},
      {"Conv2DBackpropInput", convolve_backwards<2>},
      {"Conv3D", convolve<3>},
      {"Conv3DBackpropInputV2", convolve_backwards<3>},
      {"DepthwiseConv2dNative", convolve_depthwise},
      {"DepthwiseConv2dNativeBackpropInput", convolve_backwards<2, true>},
      {"Einsum", contract},
      {"FusedBatchNorm", batch_norm, "exponential_avg_factor"},
      {"FusedBatchNormV2", batch_norm, "exponential_avg_factor"},
      {"FusedBatchNormV3", batch_norm, "exponential_avg_factor"},
      {"FusedPadConv2D", convolve_padded},
      {"FusedResizeAndPadConv2D", convolve_resized},
      {"LRN", local_response},
      {"MatMul", multiply},
      {"SparseMatMul", multiply, "a_is_sparse b_is_sparse"},
  };
  return operators;
}

}  // namespace forerun::import::tensorflow
