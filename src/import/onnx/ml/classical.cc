// The operators of ai.onnx.ml on plain tensors: scikit-learn's transformers and linear models.
#include "import/onnx/ml/classical.h"
#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/onnx/operators.h"
#include "import/onnx/ops/axes.h"

namespace forerun::import::onnx {
namespace {

Value reals_of(const Call& node, std::string_view name) {
  return real_vector(node.builder(), node.reals(name));
}

// A list whose attribute has one name for floats and another for integers.
Value list_of(const Call& node, std::string_view floats, std::string_view integers) {
  return node.has(floats) ? reals_of(node, floats)
                          : node.builder().integers(node.integers(integers));
}

Results lower_array_feature_extractor(const Call& node) {
  const Value x = node[0].rank() == 1 ? unsqueeze(node[0], {0}) : node[0];
  return gather(x, reshape(node[1], Ints{-1}), -1);
}

Results lower_binarizer(const Call& node) {
  const DType common = is_float(node[0].dtype()) ? node[0].dtype() : DType::float64;
  return cast(greater(cast(node[0], common), node.real("threshold", 0)), node[0].dtype());
}

Results lower_scaler(const Call& node) {
  const DType common = node[0].dtype() == DType::float64 ? DType::float64 : DType::float32;
  return cast((cast(node[0], common) - cast(reals_of(node, "offset"), common)) *
                  cast(reals_of(node, "scale"), common),
              DType::float32);
}

Results lower_normalizer(const Call& node) {
  const Value x = cast(node[0], DType::float32);
  const Value norms[] = {reduce(Reduction::max, x, {-1}, true),
                         reduce(Reduction::sum, map(Function::abs, x), {-1}, true),
                         map(Function::sqrt, reduce(Reduction::sum, x * x, {-1}, true))};
  const Value norm = norms[node.choice("norm", {"MAX", "L1", "L2"})];
  return x / select(equal(norm, 0), 1, norm);
}

// Equality under which a NaN matches a NaN.
Value matches(Value a, Value b) { return equal(a, b) | (not_equal(a, a) & not_equal(b, b)); }

Results lower_imputer(const Call& node) {
  const Value x = node[0];
  const double missing = is_float(x.dtype())
                             ? node.real("replaced_value_float", 0)
                             : static_cast<double>(node.integer("replaced_value_int64", 0));
  const Value imputed = list_of(node, "imputed_value_floats", "imputed_value_int64s");
  return select(matches(x, node.builder().scalar(x.dtype(), missing)), cast(imputed, x.dtype()), x);
}

Results lower_one_hot_encoder(const Call& node) {
  if (!node.flag("zeros", true)) unsupported("failing on an unknown category is not supported");
  const Value categories = node.builder().integers(node.integers("cats_int64s"));
  return cast(equal(unsqueeze(cast(node[0], DType::int64), {-1}), categories), DType::float32);
}

Results lower_label_encoder(const Call& node) {
  Builder& builder = node.builder();
  const Value keys = list_of(node, "keys_floats", "keys_int64s");
  const Value values = list_of(node, "values_floats", "values_int64s");
  const Value fallback = is_float(values.dtype())
                             ? real_vector(builder, {node.real("default_float", 0)})
                             : builder.integers({node.integer("default_int64", -1)});
  // The place of the last key that matches, counted from 1.
  const Value found = select(matches(unsqueeze(node[0], {-1}), keys), positions(keys, 0) + 1, 0);
  return gather(concat({fallback, values}, 0), reduce(Reduction::max, found, {-1}));
}

// [rows, targets]
Value linear_scores(const Call& node, int64_t targets) {
  const Value weights = reshape(reals_of(node, "coefficients"), {targets, -1});
  return matmul(as_rows(cast(node[0], DType::float32)), transpose(weights, {1, 0}),
                node.has("intercepts") ? reals_of(node, "intercepts") : Value());
}

Results lower_linear_regressor(const Call& node) {
  return post_transform(node, linear_scores(node, node.integer("targets", 1)));
}

Results lower_linear_classifier(const Call& node) {
  const Ints labels = node.integers("classlabels_ints");
  if (labels.size() != node.reals("intercepts").size()) {
    unsupported("a classifier without one intercept for each class is not supported");
  }
  const Value scores = linear_scores(node, std::ssize(labels));
  return {best_labels(scores, labels), post_transform(node, scores)};
}

// `multi_class` only records how a classifier was trained.
constexpr Operator table[] = {
    {"ArrayFeatureExtractor", lower_array_feature_extractor, "", ranks},
    {"Binarizer", lower_binarizer, "threshold"},
    {"Imputer", lower_imputer,
     "imputed_value_floats imputed_value_int64s replaced_value_float replaced_value_int64"},
    {"LabelEncoder", lower_label_encoder,
     "default_float default_int64 keys_floats keys_int64s values_floats values_int64s"},
    {"LinearClassifier", lower_linear_classifier,
     "classlabels_ints coefficients intercepts multi_class post_transform"},
    {"LinearRegressor", lower_linear_regressor, "coefficients intercepts post_transform targets"},
    {"Normalizer", lower_normalizer, "norm"},
    {"OneHotEncoder", lower_one_hot_encoder, "cats_int64s zeros"},
    {"Scaler", lower_scaler, "offset scale"},
};

}  // namespace

Value as_rows(Value x) { return merge_axes(x, 0, -1); }

Value post_transform(const Call& node, Value scores) {
  const int transform = node.choice("post_transform", {"NONE", "SOFTMAX", "LOGISTIC"});
  return transform == 0 ? scores : transform == 1 ? softmax(scores) : sigmoid(scores);
}

Value best_labels(Value scores, const Ints& labels) {
  return gather(scores.builder().integers(labels), apply(op::ArgReduce{}, {scores}));
}

Operators classical_operators() { return table; }

}  // namespace forerun::import::onnx
