// Reading by index.

#include <cmath>
#include "import/torch/ops/advanced_index.h"
#include "import/torch/ops/lowering.h"

namespace forerun::import::torch {
namespace {

Value take_rows(Value x, Value indices, int64_t axis) {
  return apply(op::Gather{.axis = axis, .allow_negative = false}, {x, indices});
}

Value lower_index_select(Call& call) {
  return take_rows(call[0], reshape(call.indices("index"), Ints{-1}), call.axis("dim"));
}

Value lower_gather(Call& call) {
  if (call[0].rank() == 0) return call[0];
  return apply(op::GatherElements{call.axis("dim")}, {call[0], call.indices("index")});
}

Value lower_take_along_dim(Call& call) {
  const Value x = call[0], indices = call.indices(1);
  if (!call.has("dim")) return gather(reshape(x, Ints{-1}), reshape(indices, Ints{-1}));
  const int axis = call.axis("dim");
  const auto spread = [&](Value own, Value other) {
    return broadcast_to(own, concat({extents_of(other, 0, axis), call.builder().integers({1}),
                                     extents_of(other, axis + 1)},
                                    0));
  };
  return apply(op::GatherElements{axis}, {spread(x, indices), spread(indices, x)});
}

Value lower_masked_select(Call& call) {
  const Value x = broadcast_to(call[0], shape_of(call[1])),
              mask = broadcast_to(call[1], shape_of(x));
  return AdvancedIndex(reshape(x, Ints{-1}), {reshape(mask, Ints{-1})}).read();
}

// Of the results, all but the first serve training alone.
Values lower_embedding_bag(Call& call) {
  enum Mode : uint8_t { sum, mean, max };
  const int64_t mode = call.integer("mode", sum);
  const Value table = call[0], indices = cast(call[1], DType::int64),
              offsets = cast(call[2], DType::int64);
  const Value count = extent_of(offsets, 0) - (call.flag("include_last_offset") ? 1 : 0);
  Value bags = cast(count_bounds(positions(indices, 0), offsets, false), DType::int64) - 1;
  bags = select(less(bags, count), bags, -1);
  if (call.integer("padding_idx", -1) >= 0)
    bags = select(equal(indices, call.sizes("padding_idx")), -1, bags);

  Value rows = take_rows(table, indices, 0);
  if (const Value weights = call["per_sample_weights"]) rows = rows * unsqueeze(weights, {1});
  const Value sizes = reduce_segments(Function::add, full_like(bags, 1), bags, count, 0);
  const Value column = unsqueeze(sizes, {1});
  const Value totals =
      mode == max ? select(equal(column, 0), 0,
                           reduce_segments(Function::maximum, rows, bags, count, -INFINITY))
                  : reduce_segments(Function::add, rows, bags, count, 0);
  return {mode == mean ? totals / cast(maximum(column, 1), table.dtype()) : totals, bags, sizes,
          sizes};
}

Value lower_one_hot(Call& call) {
  const Value indices = call.indices(0);
  const bool is_stated = call.has(1) && !call.item(1).is_same(Item::of_integer(-1));
  const Value depth = is_stated ? call.sizes(1) : reduce_all(Reduction::max, indices) + 1;
  return one_hot(indices, depth, call.scalar(DType::int64, 1), call.scalar(DType::int64, 0), -1);
}

Value insertion_places(Call& call, const Item& sorted, const Item& sought) {
  const Values in = call.promoted({sorted, sought});
  const bool right = call.flag("right") || call.choice("side", {"left", "right"}) == 1;
  const Value places =
      count_bounds(in[0].rank() == 1 ? reshape(in[1], Ints{-1}) : in[1], in[0], !right);
  return cast(reshape(places, shape_of(in[1])),
              call.flag("out_int32") ? DType::int32 : DType::int64);
}

Value lower_isin(Call& call) {
  const Values in = call.promoted({call.item(0), call.item(1)});
  const Value found =
      reduce(Reduction::max, equal(unsqueeze(in[0], {-1}), reshape(in[1], Ints{-1})), {-1});
  return call.flag("invert") ? logical_not(found) : found;
}

Result lower_nonzero_numpy(Call& call) {
  return invoke(call.trace(), {"where", "nonzero", {{call.item(0)}}});
}

constexpr std::string_view bag_parameters =
    "weight indices offsets scale_grad_by_freq mode sparse per_sample_weights include_last_offset "
    "padding_idx";

}  // namespace

Operators indexing_operators() {
  static constexpr Operator table[] = {
      {"bucketize", [](Call& call) { return insertion_places(call, call.item(1), call.item(0)); },
       "self boundaries out_int32 right"},
      {"embedding", [](Call& call) { return take_rows(call[0], call.indices(1), 0); },
       "weight indices padding_idx scale_grad_by_freq sparse"},
      {"embedding_bag", lower_embedding_bag, bag_parameters},
      {"gather", lower_gather, "self dim index sparse_grad", linear},
      {"index", [](Call& call) { return AdvancedIndex(call[0], call.tensors(1)).read(); },
       "self indices", linear},
      {"index_select", lower_index_select, "self dim index", linear},
      {"isin", lower_isin, "elements test_elements assume_unique invert"},
      {"masked_select", lower_masked_select, "self mask"},
      {"nonzero", [](Call& call) { return nonzero(call[0]); }},
      {"nonzero_numpy", lower_nonzero_numpy},
      {"one_hot", lower_one_hot, "self num_classes"},
      {"searchsorted",
       [](Call& call) { return insertion_places(call, call.item(0), call.item(1)); },
       "sorted_sequence self out_int32 right side"},
      {"take", [](Call& call) { return gather(reshape(call[0], Ints{-1}), call.indices(1)); },
       "self index"},
      {"take_along_dim", lower_take_along_dim, "self indices dim"},
  };
  return table;
}

}  // namespace forerun::import::torch
