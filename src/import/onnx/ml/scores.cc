#include "import/onnx/ml/scores.h"

#include <numbers>

#include "core/strings.h"
#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/onnx/ops/axes.h"

namespace forerun::import::onnx {
namespace {

// By Winitzki's approximation of the inverse error function, as in ONNX Runtime.
Value probit(Value p) {
  constexpr double a = 0.147;
  const Value x = 2 * p - 1;
  const Value log = map(Function::log, (1 - x) * (1 + x));
  const Value middle = 2 / (std::numbers::pi * a) + 0.5 * log;
  const Value square = map(Function::sqrt, middle * middle - log / a) - middle;
  return std::numbers::sqrt2 * map(Function::sign, x) * map(Function::sqrt, square);
}

Value softmax_of_nonzero(Value scores) {
  const Value powers = map(Function::exp, scores - reduce(Reduction::max, scores, {-1}, true));
  const Value kept = select(greater(map(Function::abs, scores), 1e-7), powers, 0);
  return kept / reduce(Reduction::sum, kept, {-1}, true);
}

}  // namespace

Value as_rows(Value x) { return x.has_rank() && x.rank() == 2 ? x : merge_axes(x, 0, -1); }

Value reals_of(const Call& node, std::string_view name) {
  return real_vector(node.builder(), node.reals(name));
}

Value texts_of(const Call& node, std::string_view name) {
  return node.builder().constant(string_tensor(node.texts(name)));
}

Transform transform_of(const Call& node) {
  return static_cast<Transform>(
      node.choice("post_transform", {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"}));
}

Value transformed(Value scores, Transform transform) {
  switch (transform) {
    case Transform::softmax: return softmax(scores);
    case Transform::logistic: return sigmoid(scores);
    case Transform::softmax_of_nonzero: return softmax_of_nonzero(scores);
    case Transform::probit: return probit(scores);
    case Transform::none: break;
  }
  return scores;
}

Classes::Classes(const Call& node) : node_(node), labels_(texts_of(node, "classlabels_strings")) {
  const Ints numbers = node.integers(node.either("classlabels_ints", "classlabels_int64s"));
  if (count() == 0) labels_ = node.builder().integers(numbers);
  if (count() == 0) invalid("it lists no classes");
}

Value Classes::name_columns(Value matrix) const {
  if (matrix.extent(-1) != Shape::free && matrix.extent(-1) != count()) {
    invalid("the scores are {}, and there are {} classes", matrix.type(), count());
  }
  const Tensor names = cast(labels_, DType::string).tensor();
  node_.label(matrix, {strings_of(names).begin(), strings_of(names).end()});
  return matrix;
}

Value Classes::best(Value scores) const {
  return gather(labels_, apply(op::ArgReduce{}, {scores}));
}

Results Classes::decide(Value scores) const {
  return {best(scores),
          name_columns(cast(transformed(scores, transform_of(node_)), DType::float32))};
}

Results Classes::decide_between_two(Value score, double threshold, double complement) const {
  const Transform transform = transform_of(node_);
  const bool is_logit = transform == Transform::logistic;
  if (transform == Transform::probit)
    unsupported("PROBIT is not supported on one score for two classes");
  const Value second = greater(squeeze(score, {1}), is_logit ? 0 : threshold);
  const Value both = concat({is_logit ? -score : complement - score, score}, 1);
  return {gather(labels_, cast(second, DType::int32)),
          name_columns(cast(is_logit ? sigmoid(both) : both, DType::float32))};
}

}  // namespace forerun::import::onnx
