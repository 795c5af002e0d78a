// Fourier transforms, and the ops that move data between windows or regions and a picture.
#include "export/lowering.h"
#include "graph/ops/fourier.h"
#include "graph/ops/regions.h"

namespace forerun::exporter {
namespace {

// From this opset on the axis is an operand, and is by default the last but one.
constexpr int64_t transform_opset = 20;

Values lower_fourier(const Use& use, const op::Fourier& op) {
  const Value signal = use[1] ? stack({use[0], use[1]}, -1) : unsqueeze(use[0], {-1});
  // Runtimes want a batch axis.
  const Value rows = merge_axes(signal, 0, -2);
  const Value length = use.builder().scalar(DType::int64, static_cast<double>(op.length));
  const Value terms = slice(onnx("DFT", {rows, length}, {}, transform_opset), 1, 0, op.bins);
  const Value shape = concat({extents_of(use[0], 0, -1), use.builder().integers({op.bins})}, 0);
  return {reshape(slice(terms, 2, 0, 1), shape), reshape(slice(terms, 2, 1, 2), shape)};
}

Values lower_alignment(const Use& use, const RegionBins& bins) {
  if (bins.pooling == RegionBins::largest_sample) {
    unsupported("the largest sample of each bin cannot be written as ONNX");
  }
  // The mode that does not widen a region also shifts it by half a pixel.
  const Value y = onnx(
      "RoiAlign", {transpose(use[0], {0, 3, 1, 2}), bins.widens ? use[1] : use[1] + 0.5, use[2]},
      {{"coordinate_transformation_mode", bins.widens ? "output_half_pixel" : "half_pixel"},
       {"mode", bins.pooling == RegionBins::average ? "avg" : "max"},
       {"output_height", bins.rows},
       {"output_width", bins.columns},
       {"sampling_ratio", bins.samples}});
  return {transpose(y, {0, 2, 3, 1})};
}

Values lower_overlap(const Use& use, const op::OverlapAdd& op) {
  const WindowGeometry geometry = op.geometry();
  Ints strides, dilations, pads, after;
  for (const WindowAxis& axis : std::span<const WindowAxis>(geometry).last(op.size.size())) {
    strides.push_back(axis.stride);
    dilations.push_back(axis.dilation);
    pads.push_back(axis.pad_before);
    after.push_back(axis.pad_after);
  }
  pads.insert(pads.end(), after.begin(), after.end());
  return use.as(
      "Col2Im",
      {merge_axes(use[0], 1, 3), use.builder().integers(op.size), use.builder().integers(op.taps)},
      {{"strides", strides}, {"dilations", dilations}, {"pads", pads}});
}

}  // namespace

Values lower_signals(const Use& use) {
  if (const auto* transform = use.op.as<op::Fourier>()) return lower_fourier(use, *transform);
  if (const auto* alignment = use.op.as<op::AlignRegions>())
    return lower_alignment(use, alignment->bins);
  if (const auto* overlap = use.op.as<op::OverlapAdd>()) return lower_overlap(use, *overlap);
  return {};
}

}  // namespace forerun::exporter
