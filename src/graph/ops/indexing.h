// Ops that read, write or find elements by index. Indices are int32 or int64. One that is out of
// range is an error at run time, and a negative one counts from the back unless an op says no.
#pragma once

#include "core/function.h"
#include "graph/op.h"

namespace forerun::op {

// (x, indices) The result's shape is x[:axis] + indices[batch_axes:] + x[axis + 1:].
struct Gather {
  static constexpr std::string_view name = "Gather";
  static constexpr std::string_view fields = "axis batch_axes allow_negative";
  int64_t axis = 0;
  int64_t batch_axes = 0;  // Leading axes that x and the indices share.
  bool allow_negative = true;
  Types infer(const Operands& in) const;
};

// (x, indices) The last axis of the indices holds coordinates into x, after the batch axes.
struct GatherNd {
  static constexpr std::string_view name = "GatherNd";
  static constexpr std::string_view fields = "batch_axes";
  int64_t batch_axes = 0;
  Types infer(const Operands& in) const;
};

// (x, indices) result[i, j, k] = x[i, indices[i, j, k], k], for axis 1.
struct GatherElements {
  static constexpr std::string_view name = "GatherElements";
  static constexpr std::string_view fields = "axis";
  int64_t axis = 0;
  Types infer(const Operands& in) const;
};

// (x, indices, updates) x with the places that GatherNd would read changed, in order.
struct ScatterNd {
  static constexpr std::string_view name = "ScatterNd";
  static constexpr std::string_view fields = "combine";
  // add, multiply, minimum or maximum of the old value and the update; identity replaces it.
  Function::Kind combine = Function::identity;
  Types infer(const Operands& in) const;
};

// (x, indices, updates) The same for the places that GatherElements would read.
struct ScatterElements {
  static constexpr std::string_view name = "ScatterElements";
  static constexpr std::string_view fields = "axis combine";
  int64_t axis = 0;
  Function::Kind combine = Function::identity;
  Types infer(const Operands& in) const;
};

// (x, k) -> (values, int64 indices) In sorted order. Of equal values the first comes first.
struct TopK {
  static constexpr std::string_view name = "TopK";
  static constexpr std::string_view fields = "axis largest";
  static constexpr size_t first_parameter = 1;
  int64_t axis = -1;
  bool largest = true;
  Types infer(const Operands& in) const;
};

// The next two find a number of rows that depends on the data. They give room for the most that
// there can be, filled up with zeros, and the count as an int64 [1]. A Slice then trims the rows.

// (boolean x) -> (int64 [x.count, x.rank], count) The coordinates of the true elements.
struct NonZero {
  static constexpr std::string_view name = "NonZero";
  Types infer(const Operands& in) const;
};

// (boxes [batch, n, 4], scores [batch, classes, n], overlap_limit, score_floor, most_per_class)
// -> (int64 [batch * classes * min(n, most_per_class), 3], count)
// Rows are (batch, class, box), best first within each class. A box is two opposite corners. It is
// kept if its score is above the floor and its intersection over union with every box kept before
// is at most the limit.
struct NonMaxSuppression {
  static constexpr std::string_view name = "NonMaxSuppression";
  static constexpr std::string_view fields = "most_candidates";
  static constexpr size_t first_parameter = 4;
  int64_t most_candidates = INT64_MAX;  // Only so many of each class's best boxes take part.
  Types infer(const Operands& in) const;
};

}  // namespace forerun::op
