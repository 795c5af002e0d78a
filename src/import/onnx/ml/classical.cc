// The operators of ai.onnx.ml that are plain arithmetic: transformers and linear models.
#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/onnx/ml/scores.h"
#include "import/onnx/operators.h"

namespace forerun::import::onnx {
namespace {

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
  const Value imputed = is_float(x.dtype())
                            ? reals_of(node, "imputed_value_floats")
                            : node.builder().integers(node.integers("imputed_value_int64s"));
  return select(matches(x, node.builder().scalar(x.dtype(), missing)), cast(imputed, x.dtype()), x);
}

// [rows, targets]
Value linear_scores(const Call& node, int64_t targets) {
  const Value weights = reshape(reals_of(node, "coefficients"), {targets, -1});
  return matmul(as_rows(cast(node[0], DType::float32)), transpose(weights, {1, 0}),
                node.has("intercepts") ? reals_of(node, "intercepts") : Value());
}

Results lower_linear_regressor(const Call& node) {
  return transformed(linear_scores(node, node.integer("targets", 1)), transform_of(node));
}

Results lower_linear_classifier(const Call& node) {
  const Classes classes(node);
  if (classes.count() == 2 && node.reals("intercepts").size() == 1) {
    return classes.decide_between_two(linear_scores(node, 1), 0, 1);
  }
  return classes.decide(linear_scores(node, classes.count()));
}

// Each input is cut off or filled up with zeros to its stated width.
Results join_features(const Call& node) {
  const Ints widths = node.integers("inputdimensions");
  if (widths.size() != node.inputs().size()) {
    invalid("it has {} inputs and {} widths", node.inputs().size(), widths.size());
  }
  Values parts;
  for (size_t index = 0; index < widths.size(); ++index) {
    const Value x = cast(node[index], DType::float32);
    const Value rows = x.rank() < 2 ? reshape(x, Ints{1, -1}) : merge_axes(x, 1);
    if (widths[index] < 0) invalid("an input has the width {}", widths[index]);
    const Value wide =
        rows.extent(1) < widths[index] ? pad(rows, {0, 0}, {0, widths[index]}) : rows;
    parts.push_back(slice(wide, 1, 0, widths[index]));
  }
  return concat(parts, 1);
}

Results lower_feature_vectorizer(const Call& node) {
  return node.when(ranks, join_features, {DType::float32});
}

// A sequence of maps from class to score is given as the matrix that it is made from.
Results lower_zip_map(const Call& node) { return Classes(node).name_columns(as_rows(node[0])); }

}  // namespace

Operators classical_operators() {
  // `multi_class` only records how a classifier was trained.
  static constexpr Operator table[] = {
      {"ArrayFeatureExtractor", lower_array_feature_extractor, "", ranks},
      {"Binarizer", lower_binarizer},
      {"FeatureVectorizer", lower_feature_vectorizer},
      {"Imputer", lower_imputer, "replaced_value_float replaced_value_int64"},
      {"LinearClassifier", lower_linear_classifier, "multi_class"},
      {"LinearRegressor", lower_linear_regressor},
      {"Normalizer", lower_normalizer},
      {"Scaler", lower_scaler},
      {"ZipMap", lower_zip_map},
  };
  return table;
}

}  // namespace forerun::import::onnx
