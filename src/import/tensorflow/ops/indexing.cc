// Operators that read, write or find elements by index.
#include "import/common/ops/lookup.h"
#include "import/tensorflow/call.h"

namespace forerun::import::tensorflow {
namespace {

Value as_index(Value x) { return x.dtype() == DType::int64 ? x : cast(x, DType::int32); }

Value gather_along(const Call& in, std::optional<int64_t> axis) {
  int64_t batch_axes = in.integer("batch_dims", 0);
  if (batch_axes < 0) batch_axes += in[1].rank();
  return apply(op::Gather{axis.value_or(batch_axes), batch_axes, false}, {in[0], as_index(in[1])});
}

void check_index_policy(const Call& in) {
  in.one_of("bad_indices_policy", {"", "DEFAULT", "ERROR"});
}

Value gather_at(const Call& in) {
  check_index_policy(in);
  return apply(op::GatherNd{}, {in[0], as_index(in[1])});
}

template <Function::Kind combine>
Value scatter(const Call& in) {
  check_index_policy(in);
  if (combine == Function::subtract) {
    return apply(op::ScatterNd{Function::add}, {in[0], as_index(in[1]), -in[2]});
  }
  return apply(op::ScatterNd{combine}, {in[0], as_index(in[1]), in[2]});
}

Value scatter_into_zeros(const Call& in) {
  const Value zeros = broadcast(in.builder().scalar(in[1].dtype(), 0), in[2]);
  return scatter<Function::add>({in, {zeros, in[0], in[1]}});
}

Values partition(const Call& in) {
  constexpr int64_t most = 1 << 12;
  const int64_t count = in.integer("num_partitions");
  if (count > most)
    fail(Error::Kind::limit, "there are {} partitions; the limit is {}", count, most);
  Values parts;
  for (int64_t part = 0; part < count; ++part) {
    parts.push_back(
        apply(op::GatherNd{}, {in[0], nonzero(equal(in[1], static_cast<double>(part)))}));
  }
  return parts;
}

Value stitch(const Call& in) {
  const size_t count = in.size() / 2;
  Values places;
  for (const Value indices : in.range(0, count)) places.push_back(reshape(indices, Ints{-1}));
  const Value rows = maximum(reduce(Reduction::max, concat(places, 0), {0}, true), -1) + 1;
  const Value row_shape =
      slice(shape_of(in[count]), 0, shape_of(shape_of(in[0])), in.builder().integers({to_end}));
  Value merged =
      broadcast(in.builder().scalar(in[count].dtype(), 0), concat({as_int64(rows), row_shape}, 0));
  for (size_t part = 0; part < count; ++part) {
    merged = apply(op::ScatterNd{}, {merged, unsqueeze(in[part], {-1}), in[count + part]});
  }
  return merged;
}

Values set_difference(const Call& in) {
  const Value shared = reduce(Reduction::max, equal(unsqueeze(in[0], {1}), in[1]), {1});
  const Value places = squeeze(nonzero(logical_not(shared)), {1});
  return {gather(in[0], places), cast(places, in.dtype("out_idx", DType::int32))};
}

Value invert_permutation(const Call& in) {
  const Value places = cast(count_up(shape_of(in[0])), in[0].dtype());
  return apply(op::ScatterElements{}, {in[0], in[0], places});
}

// For each place of a matrix, how far right of the main diagonal it is.
Value diagonal_offsets(Value rows, Value columns) {
  return count_up(columns) - unsqueeze(count_up(rows), {1});
}
Value diagonal_offsets(Value x) { return diagonal_offsets(extent_of(x, -2), extent_of(x, -1)); }

Value band(const Call& in) {
  const Value offsets = diagonal_offsets(in[0]);
  const auto within = [](Value distances, Value bound) {
    return less(bound, 0) | less_equal(distances, as_int64(bound));
  };
  return select(within(-offsets, in[1]) & within(offsets, in[2]), in[0], 0);
}

// Which diagonal operand `index` names, in the versions that have that operand.
int64_t diagonal_index(const Call& in, size_t index) {
  if (index >= in.size()) return 0;
  const Ints range = in[index].integers();
  if (range.empty() || range.front() != range.back()) {
    unsupported("a band of diagonals, {}, is not supported", list_text(range));
  }
  return checked_add(range[0], 0);
}

Value with_diagonal(Value offsets, Value diagonal, int64_t index, const Operand& others) {
  const Value rows = extent_of(offsets, 0);
  const Value skipped = offsets.builder().integers({std::min<int64_t>(index, 0)});
  const Value sources = minimum(maximum(count_up(rows) + skipped, 0), extent_of(diagonal, -1) - 1);
  const Value by_row = unsqueeze(gather(diagonal, sources, -1), {-1});
  return select(equal(offsets, static_cast<double>(index)), by_row, others);
}

Value make_diagonal(const Call& in) {
  const int64_t index = diagonal_index(in, 1);
  const Value length = extent_of(in[0], -1);
  Value rows = length + static_cast<double>(std::abs(index));
  Value columns = rows;
  if (in.size() > 1 && (in[2].number() != -1 || in[3].number() != -1)) {
    const auto side = [&](Value given, int64_t skipped) {
      return maximum(as_extent(given), length + static_cast<double>(std::max<int64_t>(skipped, 0)));
    };
    rows = side(in[2], -index);
    columns = side(in[3], index);
  }
  return with_diagonal(diagonal_offsets(rows, columns), in[0], index,
                       in.size() > 1 ? Operand(in[4]) : Operand(0));
}

Value set_diagonal(const Call& in) {
  return with_diagonal(diagonal_offsets(in[0]), in[1], diagonal_index(in, 2), in[0]);
}

Value take_diagonal(const Call& in) {
  const int64_t index = diagonal_index(in, 1);
  const Value corner = slice(in[0], index < 0 ? -2 : -1, std::abs(index), to_end);
  const Value columns = extent_of(corner, -1);
  const Value length = minimum(extent_of(corner, -2), columns);
  return gather(merge_axes(corner, -2), count_up(length) * (columns + 1), -1);
}

// The result has the axes of x twice.
Value diagonal_tensor(const Call& in) {
  const Value matrix = make_diagonal({{}, {reshape(in[0], Ints{-1})}});
  return reshape(matrix, concat({shape_of(in[0]), shape_of(in[0])}, 0));
}

Value tensor_diagonal(const Call& in) {
  const int64_t half = in[0].rank() / 2;
  const Value matrix = merge_axes(merge_axes(in[0], half), 0, half);
  return reshape(take_diagonal({{}, {matrix}}), extents_of(in[0], half));
}

}  // namespace

Operators indexing_operators() {
  static constexpr Operator operators[] = {
      {"Diag", diagonal_tensor},
      {"DiagPart", tensor_diagonal, "", ranks},
      {"DynamicPartition", partition},
      {"DynamicStitch", stitch},
      {"Gather", [](const Call& in) { return gather_along(in, {}); }},
      {"GatherNd", gather_at},
      {"GatherV2", [](const Call& in) { return gather_along(in, in.constant(2)); }, "",
       constant(2)},
      {"InvertPermutation", invert_permutation},
      {"ListDiff", set_difference},
      {"MatrixBandPart", band},
      {"MatrixDiag", make_diagonal},
      {"MatrixDiagPart", take_diagonal},
      {"MatrixDiagPartV2", take_diagonal},
      {"MatrixDiagPartV3", take_diagonal, "align"},
      {"MatrixDiagV2", make_diagonal},
      {"MatrixDiagV3", make_diagonal, "align"},
      {"MatrixSetDiag", set_diagonal},
      {"MatrixSetDiagV2", set_diagonal},
      {"MatrixSetDiagV3", set_diagonal, "align"},
      {"OneHot",
       [](const Call& in) { return one_hot(in[0], in[1], in[2], in[3], in.integer("axis", -1)); }},
      {"ParallelDynamicStitch", stitch},
      {"ScatterNd", scatter_into_zeros},
      {"TensorScatterAdd", scatter<Function::add>},
      {"TensorScatterMax", scatter<Function::maximum>},
      {"TensorScatterMin", scatter<Function::minimum>},
      {"TensorScatterSub", scatter<Function::subtract>},
      {"TensorScatterUpdate", scatter<Function::identity>},
      {"Where", [](const Call& in) { return nonzero(in[0]); }},
  };
  return operators;
}

}  // namespace forerun::import::tensorflow
