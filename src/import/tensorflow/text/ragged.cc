// Operators on ragged tensors, which a graph holds as their elements and the splits of their rows.
#include "text/ragged.h"

#include "import/common/attributes.h"
#include "import/common/ops/lookup.h"
#include "import/tensorflow/call.h"

namespace forerun::import::tensorflow {
namespace {

struct Coordinates {
  explicit Coordinates(Value splits) {
    const Values both = splits.builder().add(op::RaggedCoordinates{}, {splits});
    rows = both[0];
    columns = both[1];
  }

  Value rows, columns;
};

Value row_lengths(Value splits) { return slice(splits, 0, 1, to_end) - slice(splits, 0, 0, -1); }

Value splits_for(Value lengths) { return pad(apply(op::Accumulate{}, {lengths}), {1}, {0}); }

// The splits of each level, whichever way its rows are given.
Values nested_splits(const Call& in, size_t first) {
  Values splits;
  Value row_count;
  for (const std::string& kind : in.texts("row_partition_types")) {
    const Value partition = in[first++];
    if (kind == "FIRST_DIM_SIZE") {
      row_count = partition;
    } else if (kind == "ROW_SPLITS") {
      splits.push_back(partition);
      row_count = pick(partition, 0, -1);
    } else if (kind == "VALUE_ROWIDS") {
      splits.push_back(apply(op::RaggedSplits{}, {partition, row_count}));
      row_count = shape_of(partition);
    } else {
      unsupported("rows that are given as {} are not supported", kind);
    }
  }
  return splits;
}

// (shape, values, default, partitions...) The default goes last, where the place -1 finds it.
Value to_dense(const Call& in) {
  const Value shape = reshape(as_int64(in[0]), Ints{-1});
  Values operands = nested_splits(in, 3);
  operands.insert(operands.begin(), shape);
  const Value filler =
      broadcast(in[2], concat({in.builder().integers({1}), extents_of(in[1], 1)}, 0));
  const Value dense = gather(concat({in[1], filler}, 0), apply(op::RaggedPlaces{}, operands));
  if (shape.extent(0) != Shape::free && shape.extent(0) <= std::ssize(operands)) return dense;
  // An element keeps its own shape, and this fails if another is asked for.
  return reshape(dense, select(less(shape, 0), shape_of(dense), shape));
}

// Operand `first` is the number of bins. The weights follow it, and stand for ones if empty.
Value count_in_rows(const Call& in, Value values, Value rows, Value row_count, size_t first) {
  const Value size = as_extent(in[first]), weights = in[first + 1];
  values = as_int64(values);
  const Value bins =
      select(greater_equal(values, 0) & less(values, size), rows * size + values, -1);
  const Value ones = cast(full_like(bins, 1), weights.dtype());
  const Value terms = slice(concat({reshape(weights, Ints{-1}), ones}, 0), 0,
                            in.builder().integers({0}), shape_of(bins));
  const Value counts = reshape(reduce_segments(Function::add, terms, bins, row_count * size, 0),
                               concat({row_count, size}, 0));
  return in.flag("binary_output") ? cast(not_equal(counts, 0), counts.dtype()) : counts;
}

// (splits, values, size, weights)
Value count_ragged(const Call& in) {
  return count_in_rows(in, in[1], Coordinates(in[0]).rows, shape_of(in[0]) - 1, 2);
}

// (indices, values, shape, size, weights)
Value count_sparse(const Call& in) {
  if (in[2].extent(0) == 1) {
    return squeeze(
        count_in_rows(in, in[1], in.builder().integers({0}), in.builder().integers({1}), 3), {0});
  }
  return count_in_rows(in, in[1], pick(in[0], 1, 0), slice(refine(in[2], {2}), 0, 0, 1), 3);
}

// (starts, limits, steps), each a vector or a scalar.
Values ranges(const Call& in) {
  const Value counts = -map(Function::floor_divide, in[0] - in[1], in[2]);
  const Value lengths = reshape(maximum(as_int64(counts), 0), Ints{-1});
  const Value splits = splits_for(lengths);
  const Coordinates at(splits);
  const auto of_row = [&](Value x) { return gather(broadcast(x, shape_of(lengths)), at.rows); };
  return {cast(splits, in.dtype("Tsplits", DType::int64)),
          of_row(in[0]) + cast(at.columns, in[0].dtype()) * of_row(in[2])};
}

// (splits, values, indices)
Values gather_rows(const Call& in) {
  if (in.size() != 3 || in[2].rank() != 1) {
    unsupported("only a vector of indices into a tensor with one ragged axis is supported");
  }
  const Value splits =
      splits_for(apply(op::Gather{.allow_negative = false}, {row_lengths(in[0]), in[2]}));
  const Coordinates at(splits);
  return {splits, gather(in[1], as_int64(gather(in[0], gather(in[2], at.rows))) + at.columns)};
}

// (splits, values)
Values to_sparse(const Call& in) {
  if (in.size() != 2) unsupported("only a tensor with one ragged axis is supported");
  const Coordinates at(in[0]);
  const Value widest = maximum(reduce(Reduction::max, as_int64(row_lengths(in[0])), {0}, true), 0);
  return {stack({at.rows, at.columns}, 1), reshape(in[1], shape_of(at.rows)),
          concat({shape_of(in[0]) - 1, widest}, 0)};
}

}  // namespace

Operators ragged_operators() {
  static constexpr Operator operators[] = {
      {"RaggedBincount", count_ragged},
      {"RaggedGather", gather_rows, "PARAMS_RAGGED_RANK OUTPUT_RAGGED_RANK"},
      {"RaggedRange", ranges},
      {"RaggedTensorToSparse", to_sparse, "RAGGED_RANK"},
      {"RaggedTensorToTensor", to_dense, "num_row_partition_tensors"},
      {"SparseBincount", count_sparse},
  };
  return operators;
}

}  // namespace forerun::import::tensorflow
