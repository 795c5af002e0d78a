// What the models of ai.onnx.ml share: their rows, their classes, and what becomes of their scores.
#pragma once

#include "import/onnx/call.h"

namespace forerun::import::onnx {

// The input as [rows, features]. A vector is one row.
Value as_rows(Value x);

// An attribute that lists floats, or strings, as a constant vector.
Value reals_of(const Call& node, std::string_view name);
Value texts_of(const Call& node, std::string_view name);

enum class Transform : uint8_t { none, softmax, logistic, softmax_of_nonzero, probit };
// The attribute post_transform, where it is a text.
Transform transform_of(const Call& node);
// The scores are [rows, targets].
Value transformed(Value scores, Transform transform);

// The labels of a classifier, which are strings or integers.
class Classes {
 public:
  explicit Classes(const Call& node);

  int64_t count() const { return labels_.extent(0); }
  // Gives the matrix, which has a column for each class, and notes their labels for the user.
  Value name_columns(Value matrix) const;
  // The label of the first largest score in each row.
  Value best(Value scores) const;

  // The results of a classifier that has a score for each class.
  Results decide(Value scores) const;
  // Those of one that scores only the second of two classes, and takes it above the threshold.
  // Unless the score is a logit, the first class gets `complement` minus it.
  Results decide_between_two(Value score, double threshold, double complement) const;

 private:
  const Call& node_;
  Value labels_;
};

}  // namespace forerun::import::onnx
