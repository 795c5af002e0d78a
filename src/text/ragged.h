// Rows of differing lengths. Their elements lie in one list, and row i has those from splits[i] to
// splits[i + 1]. These ops work out places, by which the ordinary ones then move the elements.
#pragma once

#include "graph/ops/text/strings.h"

namespace forerun::text {

// Throws unless the splits rise from 0 to `count`, or with a negative count to anything.
Ints checked_splits(const Tensor& splits, int64_t count = -1);

}  // namespace forerun::text

namespace forerun::op {

// (splits) -> (rows, columns) Where each element stands, as int64.
struct RaggedCoordinates : PureHosted {
  static constexpr std::string_view name = "RaggedCoordinates";
  Types infer(const Operands& in) const;
  Tensors run(TensorSpan in) const;
};

// (rows, row count) -> int64 splits. The rows of the elements are in rising order.
struct RaggedSplits : PureHosted {
  static constexpr std::string_view name = "RaggedSplits";
  Types infer(const Operands& in) const;
  Tensors run(TensorSpan in) const;
};

// (extents, splits...) The places of the elements in a dense tensor, as int64, with -1 where there
// is none. The splits are those of nested rows, the outermost first, and the result has one axis
// more than there are of them. An extent that is negative or missing is that of the longest row.
struct RaggedPlaces : PureHosted {
  static constexpr std::string_view name = "RaggedPlaces";
  Types infer(const Operands& in) const;
  Tensors run(TensorSpan in) const;
};

}  // namespace forerun::op
