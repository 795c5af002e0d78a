// Pooling over windows, over whole axes, and into a fixed number of cells.
#include <numeric>

#include "graph/control_flow.h"
#include "graph/ops/spatial.h"
#include "import/keras/call.h"

namespace forerun::import::keras {
namespace {

template <op::Pool::Kind Kind>
Results pooling(Call& call) {
  const Config& config = call.config;
  op::Pool pool{Kind, config.at("pool_size").counts(call.spatial_rank())};
  pool.window.strides = config["strides"] ? config["strides"].counts(pool.taps.size()) : pool.taps;
  const std::string_view padding = config["padding"].text("valid");
  if (padding == "same") {
    pool.window.padding = op::Window::same;
  } else if (padding == "theano_same") {
    for (const int64_t taps : pool.taps) {
      const int64_t after = taps > 2 ? taps % 2 : 0;
      pool.window.pads_before.push_back(taps - 1 - after);
      pool.window.pads_after.push_back(after);
    }
  } else if (padding != "valid") {
    config["padding"].expected("valid or same");
  }
  return call.channels_restored(apply(pool, {call.channels_last(call.x())}));
}

template <Reduction How>
Results global_pooling(Call& call) {
  Ints axes(call.spatial_rank());
  std::iota(axes.begin(), axes.end(), 1);
  const bool keep = call.config["keepdims"].flag();
  const Value x = call.channels_last(call.x());
  Value y;
  if (How == Reduction::mean && axes.size() == 1 && call.mask()) {
    const Value kept = unsqueeze(call.mask(), {-1});
    y = reduce(Reduction::sum, select(kept, x, 0), axes, keep) /
        reduce(Reduction::sum, call.computed(kept), axes, keep);
  } else {
    y = reduce(How, x, axes, keep);
  }
  return keep ? call.channels_restored(y) : y;
}

// Cell i of n covers [floor(i * extent / n), ceil((i + 1) * extent / n)).
Value pool_into_cells(Reduction how, Value x, const Ints& cells) {
  for (int64_t axis = 1; axis <= std::ssize(cells); ++axis) {
    const int64_t count = cells[axis - 1], extent = x.extent(axis);
    if (extent % count == 0) {
      x = reduce(how, split_axis(x, axis, {count, extent / count}), {axis + 1});
      continue;
    }
    Values parts;
    for (int64_t cell = 0; cell < count; ++cell) {
      const Value part = slice(x, axis, checked_multiply(cell, extent) / count,
                               divide_up(checked_multiply(cell + 1, extent), count));
      parts.push_back(reduce(how, part, {axis}, true));
    }
    x = concat(parts, axis);
  }
  return x;
}

template <Reduction How>
Results adaptive_pooling(Call& call) {
  constexpr int64_t most_cells = 4096;
  const Value x = call.channels_last(call.x());
  const Ints cells = call.config.at("output_size").counts(call.spatial_rank());
  Shape shape = x.shape();
  for (int axis = 0; axis < call.spatial_rank(); ++axis) {
    if (cells[axis] > most_cells) call.config["output_size"].refuse();
    shape[axis + 1] = cells[axis];
  }
  const auto expand = [cells](const Values& in) {
    return Values{pool_into_cells(How, in[0], cells)};
  };
  return call.channels_restored(
      defer({x}, {}, {{x.dtype(), shape}}, expand, op::Deferred::shapes)[0]);
}

}  // namespace

LayerKinds pooling_layers() {
  static constexpr LayerKind kinds[] = {
      {"AdaptiveAveragePooling1D", adaptive_pooling<Reduction::mean>, 3},
      {"AdaptiveAveragePooling2D", adaptive_pooling<Reduction::mean>, 4},
      {"AdaptiveAveragePooling3D", adaptive_pooling<Reduction::mean>, 5},
      {"AdaptiveMaxPooling1D", adaptive_pooling<Reduction::max>, 3},
      {"AdaptiveMaxPooling2D", adaptive_pooling<Reduction::max>, 4},
      {"AdaptiveMaxPooling3D", adaptive_pooling<Reduction::max>, 5},
      {"AveragePooling1D", pooling<op::Pool::average>, 3},
      {"AveragePooling2D", pooling<op::Pool::average>, 4},
      {"AveragePooling3D", pooling<op::Pool::average>, 5},
      {"GlobalAveragePooling1D", global_pooling<Reduction::mean>, 3},
      {"GlobalAveragePooling2D", global_pooling<Reduction::mean>, 4},
      {"GlobalAveragePooling3D", global_pooling<Reduction::mean>, 5},
      {"GlobalMaxPooling1D", global_pooling<Reduction::max>, 3},
      {"GlobalMaxPooling2D", global_pooling<Reduction::max>, 4},
      {"GlobalMaxPooling3D", global_pooling<Reduction::max>, 5},
      {"MaxPooling1D", pooling<op::Pool::max>, 3},
      {"MaxPooling2D", pooling<op::Pool::max>, 4},
      {"MaxPooling3D", pooling<op::Pool::max>, 5},
  };
  return kinds;
}

}  // namespace forerun::import::keras
