// Pooling, and the other operators that read each tap of a window.
#include <cmath>

#include "graph/control_flow.h"
#include "import/common/ops/lookup.h"
#include "import/common/ops/taps.h"
#include "import/tensorflow/ops/windows.h"

namespace forerun::import::tensorflow {
namespace {

template <op::Pool::Kind kind, int spatial>
Value pool(const Call& in) {
  const Axes axes(in, spatial);
  const bool by_operands = in.size() > 1;
  const op::Pool op{kind,
                    axes.spatial("ksize", by_operands ? in[1].integers() : in.integers("ksize")),
                    axes.window(in, by_operands ? in[2].integers() : in.integers("strides"))};
  return axes.leave(apply(op, {axes.enter(in[0])}));
}

// Each index counts through its picture, or with `include_batch_in_index` through all of them.
Values pool_with_indices(const Call& in) {
  const Axes axes(in, 2);
  const op::Pool pool{op::Pool::max, axes.spatial("ksize", in.integers("ksize")),
                      axes.window(in, in.integers("strides"))};
  const Value largest = apply(pool, {in[0]});
  const auto find = [pool](const Values& x) {
    return Values{transpose(largest_taps(to_channels_first(x[0]), pool), {0, 2, 1})};
  };
  const Value pixels = defer({in[0]}, {}, {{DType::int64}}, find, op::Deferred::shapes)[0];
  const Value channels = extent_of(in[0], 3);
  Value places = reshape(pixels, shape_of(largest)) * channels + count_up(channels);
  if (in.flag("include_batch_in_index")) {
    const Value size = reduce(Reduction::product, extents_of(in[0], 1), {0});
    places = places + unsqueeze(count_up(extent_of(in[0], 0)) * size, {1, 2, 3});
  }
  return {largest, cast(places, in.dtype("Targmax", DType::int64))};
}

// The result's channels are [taps, channels].
Value extract_patches(const Call& in) {
  const Axes axes(in, 2);
  const op::Pool window{.taps = axes.spatial("ksizes", in.integers("ksizes")),
                        .window = axes.window(in, in.integers("strides"), "rates")};
  if (window.taps.empty()) invalid("the attribute ksizes is missing");
  const auto read = [window](const Values& x) {
    return Values{transpose(read_taps(to_channels_first(x[0]), window, 0), {0, 2, 3, 1})};
  };
  const Value patches = defer({in[0]}, {}, {{in[0].dtype()}}, read, op::Deferred::shapes)[0];
  const Value places = extents_of(apply(window, {as_float(in[0])}), 0, 3);
  const Value depth = extent_of(in[0], 3) * static_cast<double>(Shape(window.taps).count());
  return reshape(patches, concat({places, depth}, 0));
}

// (x, filter [rows, columns, channels]) The largest sum of a pixel and its tap.
Value dilate(const Call& in) {
  const auto expand =
      [window = Axes(in, 2).window(in, in.integers("strides"), "rates")](const Values& known) {
        const op::Pool pool{.taps = {known[1].extent(0), known[1].extent(1)}, .window = window};
        const Value filter = unsqueeze(transpose(merge_axes(known[1], 0, 2), {1, 0}), {1});
        const Value sums = read_taps(to_channels_first(known[0]), pool, -INFINITY) + filter;
        return reshape(transpose(reduce(Reduction::max, sums, {3}), {0, 2, 1}),
                       shape_of(apply(pool, {known[0]})));
      };
  return defer({in[0], in[1]}, {}, expand, op::Deferred::shapes);
}

// Takes the gradient of each window back to the pixels that `sources` names for it, in equal
// shares. That is given x with its channels first, and gives [batch, channels, windows, sources]
// with -1 for none.
Value unpool(const Call& in, Value x, Value gradient, Value (*sources)(Value, const op::Pool&)) {
  const Axes axes(in, 2);
  const op::Pool pool{op::Pool::max, axes.spatial("ksize", in.integers("ksize")),
                      axes.window(in, in.integers("strides"))};
  const auto expand = [=](const Values& known) {
    const Value planes = to_channels_first(axes.enter(known[0]));
    const Value ids = sources(planes, pool);
    const Value count =
        reduce(Reduction::sum, cast(greater_equal(ids, 0), planes.dtype()), {3}, true);
    const Value shares =
        unsqueeze(merge_axes(to_channels_first(axes.enter(known[1])), 2), {3}) / count;
    const Value total = reduce(Reduction::product, shape_of(planes), {0});
    const Value sums =
        reduce_segments(Function::add, broadcast(shares, shape_of(ids)), ids, total, 0);
    return axes.leave(to_channels_last(reshape(sums, shape_of(planes))));
  };
  return defer({x, gradient}, {}, expand, op::Deferred::shapes);
}

// Each element's index in the flattened x.
Value places_in(Value x) {
  return reshape(count_up(reduce(Reduction::product, shape_of(x), {0})), shape_of(x));
}

// (x, result, gradient)
Value unpool_largest(const Call& in) {
  return unpool(in, in[0], in[2], [](Value x, const op::Pool& pool) {
    return unsqueeze(largest_taps(x, pool) + slice(merge_axes(places_in(x), 2), 2, 0, 1), {3});
  });
}

// (the shape of x, gradient)
Value unpool_evenly(const Call& in) {
  return unpool(in, broadcast(in.builder().scalar(in[1].dtype(), 0), in[0]), in[1],
                [](Value x, const op::Pool& pool) { return read_taps(places_in(x), pool, -1); });
}

}  // namespace

Operators pooling_operators() {
  static constexpr Operator operators[] = {
      {"AvgPool", pool<op::Pool::average, 2>},
      {"AvgPoolGrad", unpool_evenly},
      {"AvgPool3D", pool<op::Pool::average, 3>},
      {"Dilation2D", dilate},
      {"ExtractImagePatches", extract_patches},
      {"MaxPool", pool<op::Pool::max, 2>},
      {"MaxPool3D", pool<op::Pool::max, 3>},
      {"MaxPoolGrad", unpool_largest},
      {"MaxPoolV2", pool<op::Pool::max, 2>, "", constant(1) | constant(2)},
      {"MaxPoolWithArgmax", pool_with_indices},
  };
  return operators;
}

}  // namespace forerun::import::tensorflow
