#include "graph/ops/regions.h"

#include "graph/ops/checks.h"

namespace forerun::op {

Types AlignRegions::infer(const Operands& in) const {
  expect_float(in[0], "the input");
  const Shape x = expect_rank(in[0], 4, "the input");
  expect_dtype(in[1], in[0].dtype, "the tensor of regions");
  const int64_t count = expect_shape(in[1], {Shape::free, 4}, "the tensor of regions")[0];
  expect_dtype(in[2], DType::int64, "the list of images");
  expect_shape(in[2], {count}, "the list of images");
  constexpr int64_t most_samples = 1024;
  if (bins.rows < 1 || bins.columns < 1 || bins.samples < 0 || bins.samples > most_samples) {
    invalid("a region cannot have {} by {} bins with {} samples along a side", bins.rows,
            bins.columns, bins.samples);
  }
  return {{in[0].dtype, Shape{count, bins.rows, bins.columns, x.back()}}};
}

WindowGeometry OverlapAdd::geometry() const {
  Shape picture(size);
  picture.insert(0, 1);
  picture.push_back(1);
  const Pool pool{.taps = taps, .window = window};
  if (size.empty() || size.size() > 3 || taps.size() != size.size() || !picture.is_static() ||
      !Shape(taps).is_static()) {
    invalid("windows of {} do not suit an image of {}", list_text(taps), list_text(size));
  }
  return pool.geometry(picture);
}

Types OverlapAdd::infer(const Operands& in) const {
  const WindowGeometry axes = geometry();
  const Shape windows{axes[0].output, axes[1].output, axes[2].output};
  const Shape x = expect_shape(
      in[0], {Shape::free, Shape::free, Shape(taps).count(), windows.count()}, "the input");
  Shape result = x.slice(0, 2);
  result.append(Shape(size));
  return {{in[0].dtype, result}};
}

}  // namespace forerun::op
