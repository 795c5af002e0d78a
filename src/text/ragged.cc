#include "text/ragged.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/numbers.h"
#include "graph/ops/checks.h"

namespace forerun::text {

Ints checked_splits(const Tensor& splits, int64_t count) {
  Ints listed = to_integers(splits);
  if (listed.empty() || listed[0] != 0 || !std::ranges::is_sorted(listed) ||
      (count >= 0 && listed.back() != count)) {
    misuse("the splits of a ragged tensor do not rise from 0 to the number of its elements");
  }
  return listed;
}

}  // namespace forerun::text

namespace forerun::op {
namespace {

const Type vector{DType::int64, Shape{Shape::free}};

}  // namespace

Types RaggedCoordinates::infer(const Operands& in) const {
  expect_indices(in[0]);
  return {vector, vector};
}

Tensors RaggedCoordinates::run(TensorSpan in) const {
  const Ints splits = text::checked_splits(in[0]);
  Tensor rows(DType::int64, {splits.back()}), columns(DType::int64, {splits.back()});
  int64_t* const first_row = rows.values<int64_t>().data();
  int64_t* const first_column = columns.values<int64_t>().data();
  for (int64_t row = 0; row + 1 < std::ssize(splits); ++row) {
    std::fill(first_row + splits[row], first_row + splits[row + 1], row);
    std::iota(first_column + splits[row], first_column + splits[row + 1], 0);
  }
  return {rows, columns};
}

Types RaggedSplits::infer(const Operands& in) const {
  expect_indices(in[0]);
  expect_one_element(in[1], "the number of rows");
  return {vector};
}

Tensors RaggedSplits::run(TensorSpan in) const {
  const Ints rows = to_integers(in[0]);
  const int64_t count = to_integer(in[1]);
  if (count < 0 || !std::ranges::is_sorted(rows) ||
      (!rows.empty() && (rows[0] < 0 || rows.back() >= count))) {
    misuse("the rows of a ragged tensor's elements do not rise within its {} rows", count);
  }
  Tensor splits = Tensor::zeros(DType::int64, {checked_add(count, 1)});
  const std::span ends = splits.values<int64_t>();
  for (const int64_t row : rows) ++ends[row + 1];
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  return {splits};
}

Types RaggedPlaces::infer(const Operands& in) const {
  for (size_t index = 0; index < in.size(); ++index) expect_indices(in[index]);
  if (in.size() < 2) invalid("the ragged tensor has no rows");
  Shape shape = Shape::filled(std::ssize(in), Shape::free);
  const Ints extents = in.elements(0).value_or(Ints());
  for (int axis = 0; axis < shape.rank() && axis < std::ssize(extents); ++axis) {
    if (extents[axis] >= 0) shape[axis] = extents[axis];
  }
  return {{DType::int64, shape}};
}

// Each level turns the places of its rows into those of their elements.
Tensors RaggedPlaces::run(TensorSpan in) const {
  Ints extents = to_integers(in[0]);
  extents.resize(in.size(), -1);
  int64_t row_count = in[1].count() - 1;
  Tensor places(DType::int64, {extents[0] >= 0 ? extents[0] : std::max<int64_t>(row_count, 0)});
  for (int64_t row = 0; int64_t & place : places.values<int64_t>()) {
    place = row < row_count ? row++ : -1;
  }
  for (size_t level = 1; level < in.size(); ++level) {
    const Ints splits = text::checked_splits(in[level]);
    if (std::ssize(splits) != row_count + 1) misuse("the splits of a ragged tensor do not nest");
    int64_t width = extents[level];
    for (int64_t row = 0; extents[level] < 0 && row < row_count; ++row) {
      width = std::max(width, splits[row + 1] - splits[row]);
    }
    Shape shape = places.shape();
    shape.push_back(width = std::max<int64_t>(width, 0));
    const Tensor rows = std::exchange(places, Tensor(DType::int64, shape));
    int64_t* next = places.values<int64_t>().data();
    for (const int64_t row : rows.values<int64_t>()) {
      const int64_t length = row < 0 ? 0 : std::min(width, splits[row + 1] - splits[row]);
      if (row >= 0) std::iota(next, next + length, splits[row]);
      next = std::fill_n(next + length, width - length, -1);
    }
    row_count = splits.back();
  }
  return {places};
}

}  // namespace forerun::op
