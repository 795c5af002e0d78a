// Pooling over windows of a fixed size, and into a fixed number of bins.

#include <algorithm>
#include "graph/control_flow.h"
#include "import/common/ops/taps.h"
#include "import/torch/ops/lowering.h"

namespace forerun::import::torch {
namespace {

op::Pool read_pool(const Call& call, op::Pool::Kind kind, int64_t spatial) {
  const Ints taps = call.per_axis("kernel_size", spatial),
             pads = call.per_axis("padding", spatial, 0);
  const Ints strides = call.integers("stride").empty() ? taps : call.per_axis("stride", spatial);
  return {kind,
          taps,
          {strides, call.per_axis("dilation", spatial, 1), op::Window::listed, pads, pads},
          call.flag("ceil_mode")};
}

Value pooled(const op::Pool& pool, Value x) {
  return cast(on_channels_last(to_float(x), std::ssize(pool.taps),
                               [&](Value image) { return apply(pool, {image}); }),
              x.dtype());
}

// Has `lower` called once the shape of x is known. `shape` is what is known of its result.
Value on_binding(Value x, const Shape& shape, DType dtype,
                 const std::function<Value(Value)>& lower) {
  const auto expand = [lower](const Values& in) { return Values{lower(in[0])}; };
  return defer({x}, {}, {{dtype, shape}}, expand, op::Deferred::shapes)[0];
}

template <int spatial>
Value max_pool(Call& call) {
  return pooled(read_pool(call, op::Pool::max, spatial), call[0]);
}

template <int spatial>
Values max_pool_with_indices(Call& call) {
  const op::Pool pool = read_pool(call, op::Pool::max, spatial);
  const Value y = pooled(pool, call[0]);
  return {y, on_binding(call[0], y.shape(), DType::int64, [pool](Value x) {
            const Value batch = x.rank() == spatial + 1 ? unsqueeze(x, {0}) : x;
            return reshape(largest_taps(batch, pool), shape_of(pooled(pool, x)));
          })};
}

template <int spatial>
Value average_pool(Call& call) {
  const bool counts_padding = call.flag("count_include_pad", true);
  op::Pool pool =
      read_pool(call, counts_padding ? op::Pool::padded_average : op::Pool::average, spatial);
  const Value x = call[0];
  const Value means = pooled(pool, x);
  if (!call.has("divisor_override")) return means;
  // Where padding is added beforehand, each window that the pool keeps has all of its taps.
  Ints before(x.rank() - spatial), after = before;
  for (int axis = 0; axis < spatial; ++axis) {
    before.push_back(pool.window.pads_before[axis]);
    after.push_back(before.back() + pool.window.strides[axis]);
  }
  const op::Pool whole{op::Pool::average, pool.taps, {pool.window.strides}};
  const Value sums =
      pooled(whole, pad(x, before, after)) *
      (static_cast<double>(Shape(pool.taps).count()) / call.number("divisor_override"));
  const op::Slice front{axes_between(0, x.rank()), Ints(x.rank(), 1)};
  return apply(front, {sums, call.builder().integers(Ints(x.rank())), shape_of(means)});
}

// Bin i spans [floor(i extent / count), ceil((i + 1) extent / count)).
struct Bins {
  Bins(Builder& builder, int64_t extent, int64_t count) {
    const Value steps = unsqueeze(count_up(builder.integers({count})), {1});
    const Value extents = builder.integers({extent}), counts = builder.integers({count});
    const Value starts = steps * extents / counts,
                ends = ((steps + 1) * extents + counts - 1) / counts;
    const Value reach = starts + count_up(reduce_all(Reduction::max, ends - starts));
    places = minimum(reach, ends - 1);
    weights = cast(less(reach, ends), DType::float64) / cast(ends - starts, DType::float64);
  }

  Value places;   // [count, longest], in which a short bin repeats its last place.
  Value weights;  // Of those places in the bin's mean.
};

Value pool_bins(Value x, const Ints& counts, op::Pool::Kind kind) {
  const int64_t first = x.rank() - std::ssize(counts);
  op::Pool pool{kind};
  for (int64_t axis = first; axis < x.rank(); ++axis) {
    const int64_t count = counts[axis - first];
    if (x.extent(axis) % count == 0) pool.taps.push_back(x.extent(axis) / count);
  }
  pool.window.strides = pool.taps;
  if (pool.taps.size() == counts.size()) return pooled(pool, x);
  for (int64_t axis = first; axis < x.rank(); ++axis) {
    const Bins bins(x.builder(), x.extent(axis), counts[axis - first]);
    const Value taps = gather(x, bins.places, axis);
    x = kind == op::Pool::max
            ? reduce(Reduction::max, taps, {axis + 1})
            : reduce(Reduction::sum,
                     taps * with_trailing_axes(cast(bins.weights, x.dtype()), x.rank() - axis - 1),
                     {axis + 1});
  }
  return x;
}

Value largest_in_bins(Value x, const Ints& counts) {
  const int64_t spatial = std::ssize(counts), first = x.rank() - spatial;
  Value places = x.builder().scalar(DType::int64, 0);
  for (int64_t axis = 0; axis < spatial; ++axis) {
    Ints shape(2 * spatial, 1);
    shape[axis] = counts[axis];
    shape[spatial + axis] = -1;
    const int64_t extent = x.extent(first + axis);
    places = places * static_cast<double>(extent) +
             reshape(Bins(x.builder(), extent, counts[axis]).places, shape);
  }
  places = merge_axes(places, spatial);
  const Value taps = gather(merge_axes(x, first), places, -1);
  const Value best = apply(op::ArgReduce{.keep_axis = true}, {taps});
  return squeeze(apply(op::GatherElements{-1}, {broadcast(places, shape_of(taps)), best}), {-1});
}

Value adaptive(Call& call, const Ints& counts, op::Pool::Kind kind) {
  const Value x = call[0];
  const int64_t first = x.rank() - std::ssize(counts);
  if (first < 1 || std::ranges::min(counts) < 1)
    invalid("{} cannot be pooled to {}", x.shape(), list_text(counts));
  if (std::ranges::max(counts) == 1) {
    return reduce(kind == op::Pool::max ? Reduction::max : Reduction::mean, x,
                  axes_between(first, x.rank()), true);
  }
  Shape shape = x.shape().slice(0, static_cast<int>(first));
  shape.append(Shape(counts));
  return on_binding(x, shape, x.dtype(),
                    [=](Value bound) { return pool_bins(bound, counts, kind); });
}

template <int spatial>
Value adaptive_average(Call& call) {
  return adaptive(call, call.per_axis(1, spatial), op::Pool::average);
}

template <int spatial>
Values adaptive_max(Call& call) {
  const Ints counts = call.per_axis(1, spatial);
  const Value y = adaptive(call, counts, op::Pool::max);
  return {y, on_binding(call[0], y.shape(), DType::int64,
                        [counts](Value x) { return largest_in_bins(x, counts); })};
}

Value lower_max_unpool(Call& call) {
  const Value x = call[0], size = call.sizes("output_size");
  const int64_t first = x.rank() - size.extent(0);
  const Value zeros = filled(concat({extents_of(x, 0, first), size}, 0), x.dtype(), 0);
  return reshape(
      apply(op::ScatterElements{-1},
            {merge_axes(zeros, first), merge_axes(call.indices(1), first), merge_axes(x, first)}),
      shape_of(zeros));
}

constexpr std::string_view max_parameters = "self kernel_size stride padding dilation ceil_mode";
constexpr std::string_view average_parameters =
    "self kernel_size stride padding ceil_mode count_include_pad divisor_override";

}  // namespace

Operators pooling_operators() {
  static constexpr Operator table[] = {
      {"adaptive_avg_pool1d", adaptive_average<1>, "self output_size"},
      {"adaptive_avg_pool2d", adaptive_average<2>, "self output_size"},
      {"adaptive_avg_pool3d", adaptive_average<3>, "self output_size"},
      {"adaptive_max_pool1d", adaptive_max<1>, "self output_size"},
      {"adaptive_max_pool2d", adaptive_max<2>, "self output_size"},
      {"adaptive_max_pool3d", adaptive_max<3>, "self output_size"},
      {"avg_pool1d", average_pool<1>, average_parameters},
      {"avg_pool2d", average_pool<2>, average_parameters},
      {"avg_pool3d", average_pool<3>, average_parameters},
      {"max_pool1d", max_pool<1>, max_parameters},
      {"max_pool1d_with_indices", max_pool_with_indices<1>, max_parameters},
      {"max_pool2d", max_pool<2>, max_parameters},
      {"max_pool2d_with_indices", max_pool_with_indices<2>, max_parameters},
      {"max_pool3d", max_pool<3>, max_parameters},
      {"max_pool3d_with_indices", max_pool_with_indices<3>, max_parameters},
      {"max_unpool2d", lower_max_unpool, "self indices output_size"},
      {"max_unpool3d", lower_max_unpool, "self indices output_size stride padding"},
  };
  return table;
}

}  // namespace forerun::import::torch
