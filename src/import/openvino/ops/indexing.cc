// The layers that read, write or find elements by index.
#include <cmath>
#include <limits>

#include "import/common/ops/lookup.h"
#include "import/openvino/operators.h"

namespace forerun::import::openvino {
namespace {

Value gather_slices(const Call& call) {
  const Value indices = call.indices(1);
  const int64_t axis = call.optional(2) ? call.constant(2) : call.integer("axis", 0);
  const int64_t shared = call.integer("batch_dims", 0);
  return apply(op::Gather{axis, shared < 0 ? shared + indices.rank() : shared}, {call[0], indices});
}

// Before opset 8 the result's batch axes are merged into one.
Value gather_places(const Call& call) {
  const int64_t shared = call.integer("batch_dims", 0);
  const Value result = apply(op::GatherNd{shared}, {call[0], call.indices(1)});
  return call.opset() < 8 && shared > 1 ? merge_axes(result, 0, shared) : result;
}

Value scatter_slices(const Call& call) {
  const Value x = call[0], indices = reshape(call.indices(1), Ints{-1, 1});
  const int axis = normalize_axis(call.constant(3), x.rank());
  const Value updates = reshape(
      call[2], concat({extents_of(x, 0, axis), extent_of(indices, 0), extents_of(x, axis + 1)}, 0));
  return move_axis(
      apply(op::ScatterNd{}, {move_axis(x, axis, 0), indices, move_axis(updates, axis, 0)}), 0,
      axis);
}

// How an update combines with what is there. A difference is a sum of the negated update.
struct Update {
  Function::Kind combine;
  Value values;
};

Update read_update(const Call& call) {
  constexpr Function::Kind kinds[] = {Function::identity, Function::add,     Function::add,
                                      Function::multiply, Function::minimum, Function::maximum};
  const int reduction = call.choice("reduction", {"none", "sum", "sub", "prod", "min", "max"});
  return {kinds[reduction], reduction == 2 ? -call[2] : call[2]};
}

Value scatter_places(const Call& call) {
  const Update update = read_update(call);
  return apply(op::ScatterNd{update.combine}, {call[0], call.indices(1), update.values});
}

// Without `use_init_val`, each place first takes one of its updates, or for a sum or a product the
// number that changes nothing.
Value scatter_elements(const Call& call) {
  const auto [combine, updates] = read_update(call);
  const int64_t axis = call.optional(3) ? call.constant(3) : call.integer("axis", 0);
  Value x = call[0];
  if (!call.flag("use_init_val", true)) {
    const Value first = combine == Function::add        ? full_like(updates, 0)
                        : combine == Function::multiply ? full_like(updates, 1)
                                                        : updates;
    x = apply(op::ScatterElements{axis}, {x, call.indices(1), first});
  }
  return apply(op::ScatterElements{axis, combine}, {x, call.indices(1), updates});
}

Value encode_one_hot(const Call& call) {
  const int64_t axis = call.integer("axis", -1);
  if (!call.optional(1)) {
    const auto number = [&](float value) { return call.builder().scalar(DType::float32, value); };
    return one_hot(call[0], number(call.real("depth")), number(call.real("on_value", 1)),
                   number(call.real("off_value", 0)), axis);
  }
  Value indices = call.indices(0);
  if (call.choice("negative_indices_mode", {"ignore_negative", "normalize"}) == 1) {
    indices = select(less(indices, 0), indices + cast(call[1], indices.dtype()), indices);
  }
  return one_hot(indices, call[1], call[2], call[3], axis);
}

Values top_k(const Call& call) {
  const Value x = call[0];
  const int64_t axis = call.integer("axis", -1);
  const bool largest = call.choice("mode", {"max", "min"}) == 0;
  const Value k = minimum(call.vector(1), extent_of(x, axis));
  Values best;
  if (k.number() == 1.0) {
    best = {reduce(largest ? Reduction::max : Reduction::min, x, {axis}, true),
            apply(op::ArgReduce{largest, axis, true}, {x})};
  } else {
    best = call.builder().add(op::TopK{axis, largest}, {x, k});
  }
  const bool by_index =
      call.has("sort") ? call.one_of("sort", {"value", "none", "index"}) == "index" : call.legacy();
  if (by_index) {
    best[1] = call.builder().add(op::TopK{axis, false}, {best[1], k})[0];
    best[0] = apply(op::GatherElements{axis}, {x, best[1]});
  }
  best[1] = cast(best[1], call.type("index_element_type", DType::int32));
  // A legacy layer with one output gives whichever its precision suits.
  if (call.legacy() && call.layer().outputs.size() == 1 && is_integer(call.declared_type())) {
    return {best[1]};
  }
  return best;
}

Value find_nonzero(const Call& call) {
  return cast(transpose(nonzero(call[0]), {1, 0}), call.type("output_type", DType::int64));
}

Value bucketize(const Call& call) {
  const DType common = call[0].dtype() == call[1].dtype() ? call[0].dtype() : DType::float64;
  const Value counts = count_bounds(cast(call[0], common), cast(call[1], common),
                                    call.flag("with_right_bound", true));
  return cast(counts, call.type("output_type", DType::int64));
}

Value sum_packed_bags(const Call& call) {
  Value rows = gather(call[0], call.indices(1));
  if (call.optional(2)) rows = rows * unsqueeze(call[2], axes_from(2, rows.rank()));
  const bool mean = call.choice("reduction", {"sum", "mean"}) == 1;
  return reduce(mean ? Reduction::mean : Reduction::sum, rows, {1});
}

// Sums the table's rows at `indices` by their bags. An empty bag has the row at operand `fallback`
// if there is one, and the rows' weights are the operand after that.
Value sum_bags(const Call& call, Value bags, Value count, size_t fallback) {
  const Value table = call[0];
  const auto by_row = [&](Value vector) { return unsqueeze(vector, axes_from(1, table.rank())); };
  Value rows = gather(table, call.indices(1));
  if (call.optional(fallback + 1)) rows = rows * by_row(call[fallback + 1]);
  const Value ones = cast(full_like(bags, 1), table.dtype());
  const Value sizes = by_row(reduce_segments(Function::add, ones, bags, count, 0));
  Value sums = reduce_segments(Function::add, rows, bags, count, 0);
  if (call.choice("reduction", {"sum", "mean"}) == 1) sums = sums / maximum(sizes, 1);
  if (!call.optional(fallback) || call[fallback].number() == -1.0) return sums;
  return select(equal(sizes, 0), gather(table, call.vector(fallback)), sums);
}

Value sum_bags_by_offsets(const Call& call) {
  const Value starts = call.vector(2);
  const Value bags = count_bounds(count_up(shape_of(call[1])), starts, false) - 1;
  return sum_bags(call, bags, shape_of(starts), 3);
}

Values find_distinct(const Call& call) {
  if (call.legacy()) unsupported("its legacy form is not supported");
  const bool sorted = call.flag("sorted", true);
  const Values found =
      call.optional(1) ? unique(call[0], sorted, call.constant(1)) : unique(call[0], sorted);
  const DType index = call.type("index_element_type", DType::int64);
  return {found[0], cast(found[1], index), cast(found[2], index),
          cast(found[3], call.type("count_element_type", DType::int64))};
}

Value search_sorted(const Call& call) {
  return cast(count_bounds(call[1], call[0], !call.flag("right_mode")),
              call.type("output_type", DType::int64));
}

// (data, ids, count?) A segment without members holds zeros or the lowest number.
Value segment_max(const Call& call) {
  const Value x = call[0], ids = call.vector(1);
  const Value count =
      call.optional(2) ? call.vector(2) : maximum(reduce(Reduction::max, ids, {0}, true), -1) + 1;
  const Value kept = select(less(ids, count), ids, -1);
  const double lowest = is_float(x.dtype()) ? std::numeric_limits<float>::lowest() : -INFINITY;
  const Value largest = reduce_segments(Function::maximum, x, kept, count, lowest);
  if (call.choice("fill_mode", {"zero", "lowest"}) == 1) return largest;
  const Value members = reduce_segments(Function::add, full_like(kept, 1), kept, count, 0);
  return select(equal(unsqueeze(members, axes_from(1, x.rank())), 0), 0, largest);
}

// (x, updates, starts, ends, steps, axes?) Slicing the numbers of the elements shows their places.
Value scatter_slice(const Call& call) {
  const Value flat = merge_axes(call[0], 0);
  const Ints steps = call[4].integers();
  const op::Slice part{call.optional(5) ? call[5].integers() : axes_from(0, std::ssize(steps)),
                       steps};
  const Value numbers = reshape(count_up(shape_of(flat)), shape_of(call[0]));
  const Value places = merge_axes(apply(part, {numbers, call.vector(2), call.vector(3)}), 0);
  return reshape(apply(op::ScatterElements{}, {flat, places, merge_axes(call[1], 0)}),
                 shape_of(call[0]));
}

// The best class of each `present` step of scores [batch, steps, classes], without blanks and
// perhaps repeats. Gives [batch, steps], filled up with -1, and the length of each row.
Values decode_greedily(Value scores, Value present, Value blank, bool merges) {
  const Value best = apply(op::ArgReduce{}, {scores});
  Value kept = present & not_equal(best, blank);
  if (merges) {
    const Value none = scores.builder().scalar(DType::int64, -1);
    kept = kept & not_equal(best, pad(best, {0, 1}, {0, -1}, op::Pad::constant, none));
  }
  // Place 0 takes all that is dropped.
  const Value counted = cast(kept, DType::int64);
  const Value places = apply(op::Accumulate{.axis = 1}, {counted}) * counted;
  const Value empty = full_like(pad(best, {0, 1}, {0, 0}), -1);
  return {slice(apply(op::ScatterElements{1}, {empty, places, best}), 1, 1, to_end),
          reduce(Reduction::sum, counted, {1})};
}

// A sequence ends at the first 0 of its mask. In legacy files a 0 at the start is no end.
Value decode_masked(const Call& call) {
  const Value scores = transpose(call[0], {1, 0, 2});
  Value mask = cast(not_equal(transpose(call[1], {1, 0}), 0), DType::int64);
  if (call.legacy()) mask = mask + cast(equal(count_up(extent_of(mask, 1)), 0), DType::int64);
  const Value ends = apply(op::Accumulate{.axis = 1}, {cast(equal(mask, 0), DType::int64)});
  const Value classes = decode_greedily(scores, equal(ends, 0), extent_of(scores, 2) - 1,
                                        call.flag("ctc_merge_repeated", true))[0];
  return unsqueeze(cast(classes, scores.dtype()), {2, 3});
}

Values decode_with_lengths(const Call& call) {
  const Value scores = call[0];
  const Value present = less(count_up(extent_of(scores, 1)), unsqueeze(call.vector(1), {1}));
  const Value blank = call.optional(2) ? call.vector(2) : extent_of(scores, 2) - 1;
  const Values found = decode_greedily(scores, present, blank, call.flag("merge_repeated", true));
  return {cast(found[0], call.type("classes_index_type", DType::int32)),
          cast(found[1], call.type("sequence_length_type", DType::int32))};
}

}  // namespace

Operators indexing_operators() {
  static constexpr Operator table[] = {
      {"Bucketize", bucketize},
      {"CTCGreedyDecoder", decode_masked},
      {"CTCGreedyDecoderSeqLen", decode_with_lengths},
      {"EmbeddingBagOffsets", sum_bags_by_offsets},
      {"EmbeddingBagOffsetsSum", sum_bags_by_offsets},
      {"EmbeddingBagPacked", sum_packed_bags},
      {"EmbeddingBagPackedSum", sum_packed_bags},
      {"EmbeddingSegmentsSum",
       [](const Call& call) { return sum_bags(call, call.indices(2), call.vector(3), 4); }},
      {"Gather", gather_slices, "axis"},
      {"GatherElements",
       [](const Call& call) {
         return apply(op::GatherElements{call.integer("axis")}, {call[0], call.indices(1)});
       }},
      {"GatherND", gather_places},
      {"NonZero", find_nonzero},
      {"OneHot", encode_one_hot, "depth on_value off_value"},
      {"ScatterElementsUpdate", scatter_elements, "axis"},
      {"ScatterNDUpdate", scatter_places},
      {"ScatterUpdate",
       [](const Call& call) {
         return call.legacy() ? scatter_elements(call) : scatter_slices(call);
       }},
      {"SearchSorted", search_sorted},
      {"SegmentMax", segment_max},
      {"SliceScatter", scatter_slice},
      {"TopK", top_k, "stable"},
      {"Unique", find_distinct},
  };
  return table;
}

}  // namespace forerun::import::openvino
