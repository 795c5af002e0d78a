// The operators of ai.onnx.ml that look categories up.
#include "core/strings.h"
#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/common/ops/lookup.h"
#include "import/onnx/ml/scores.h"
#include "import/onnx/operators.h"
#include "import/onnx/ops/axes.h"
#include "text/vocabulary.h"

namespace forerun::import::onnx {
namespace {

// A list whose attribute has a name for each type, which starts with `stem`.
Value listed_by_stem(const Call& node, const std::string& stem) {
  if (node.has(stem + "_tensor")) return node.tensor(stem + "_tensor");
  if (node.has(stem + "_strings")) return texts_of(node, stem + "_strings");
  if (node.has(stem + "_floats")) return reals_of(node, stem + "_floats");
  return node.builder().integers(node.integers(stem + "_int64s"));
}

Value default_of(const Call& node, DType dtype) {
  Builder& builder = node.builder();
  if (node.has("default_tensor")) return node.tensor("default_tensor");
  if (dtype == DType::string) {
    return builder.constant(string_tensor({node.text("default_string", "_Unused")}));
  }
  return cast(is_float(dtype) ? real_vector(builder, {node.real("default_float", -0.0F)})
                              : builder.integers({node.integer("default_int64", -1)}),
              dtype);
}

Value map_keys(const Call& node, Value keys, Value values) {
  return text::look_up(node[0], text::make_vocabulary(keys.tensor()), values,
                       default_of(node, values.dtype()));
}

// From strings to integers or back, whichever the input is.
Value map_either_way(const Call& node, Value texts, Value numbers) {
  return node[0].dtype() == DType::string ? map_keys(node, texts, numbers)
                                          : map_keys(node, numbers, texts);
}

Results lower_category_mapper(const Call& node) {
  return map_either_way(node, texts_of(node, "cats_strings"),
                        node.builder().integers(node.integers("cats_int64s")));
}

Results lower_label_encoder(const Call& node) {
  if (!node.has("classes_strings"))
    return map_keys(node, listed_by_stem(node, "keys"), listed_by_stem(node, "values"));
  const Value classes = texts_of(node, "classes_strings");
  return map_either_way(node, classes, positions(classes, 0));
}

Results lower_one_hot_encoder(const Call& node) {
  Builder& builder = node.builder();
  const bool is_text = node[0].dtype() == DType::string;
  const Value categories =
      is_text ? texts_of(node, "cats_strings") : builder.integers(node.integers("cats_int64s"));
  const op::FindKeys find{.vocabulary = text::make_vocabulary(categories.tensor()),
                          .refuses_others = !node.flag("zeros", true)};
  return one_hot(apply(find, {cast(node[0], categories.dtype())}), shape_of(categories),
                 builder.scalar(DType::float32, 1), builder.scalar(DType::float32, 0), -1);
}

}  // namespace

Operators encoder_operators() {
  static constexpr Operator table[] = {
      {"CategoryMapper", lower_category_mapper, "default_*"},
      {"LabelEncoder", lower_label_encoder, "default_*"},
      {"OneHotEncoder", lower_one_hot_encoder},
  };
  return table;
}

}  // namespace forerun::import::onnx
