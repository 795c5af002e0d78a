// TensorFlow's functions that are one operator each.
#include <algorithm>

#include "import/keras/functions/function.h"
#include "import/keras/layers/operations.h"
#include "import/tensorflow/operators.h"

namespace forerun::import::keras {
namespace {

Attributes::Content attribute_from(std::string_view name, const Config& value) {
  if (name.ends_with("type") || name == "DstT") return number_type(value);
  if (value.is(Config::string)) return value.text();
  if (value.is(Config::list) || name == "squeeze_dims") return value.integers();
  if (value.is(Config::real) || name == "alpha" || name == "beta" || name == "bias") {
    return value.number();
  }
  return value.is(Config::boolean) ? int64_t{value.flag()} : value.integer();
}

}  // namespace

Values lower_raw(const Call& call, const PythonFunction& function) {
  const std::string_view type = function.target.name;
  const Config& head = call.argument(0, "");
  // An argument may be a large constant, so none is copied.
  std::vector<std::reference_wrapper<const Config>> alike{head};
  if ((type == "AddN" || type == "ConcatV2" || type == "Pack") && head.is(Config::list)) {
    if (head.size() == 0) head.expected("some tensors");
    alike.assign(head.items().begin(), head.items().end());
  }
  Values indices;
  std::vector<Attributes::Entry> attributes;
  for (const Parameter& parameter : std::span(function.parameters).subspan(1)) {
    if (std::string_view(parameter.name) == "name") continue;
    const Config& given = call.config[parameter.name];
    if (parameter.role == Parameter::operand) {
      if (given) alike.emplace_back(given);
    } else if (parameter.role == Parameter::index) {
      if (!given && !parameter.fallback) invalid(R"(the argument "{}" is missing)", parameter.name);
      indices.push_back(given ? call.value(given)
                              : call.builder().scalar(DType::int32, *parameter.fallback));
    } else if (given) {
      const char* name = parameter.other_name != nullptr ? parameter.other_name : parameter.name;
      attributes.push_back({name, attribute_from(name, given)});
    }
  }
  Values operands = promoted(call, alike);
  operands.insert(operands.end(), indices.begin(), indices.end());
  return tensorflow::lower_operator(type, Attributes(std::move(attributes)), operands);
}

PythonFunctions tensorflow_operator_functions() {
  // clang-format off
  static constexpr PythonFunction functions[] = {
      {"acos", raw("Acos")}, {"acosh", raw("Acosh")}, {"asin", raw("Asin")}, {"asinh", raw("Asinh")},
      {"atan", raw("Atan")}, {"atanh", raw("Atanh")}, {"ceil", raw("Ceil")}, {"cos", raw("Cos")},
      {"cosh", raw("Cosh")}, {"elu", raw("Elu")}, {"erf", raw("Erf")}, {"erfc", raw("Erfc")},
      {"exp", raw("Exp")}, {"expm1", raw("Expm1")}, {"floor", raw("Floor")},
      {"identity", raw("Identity")}, {"is_finite", raw("IsFinite")}, {"is_inf", raw("IsInf")},
      {"is_nan", raw("IsNan")}, {"log", raw("Log")}, {"log1p", raw("Log1p")},
      {"logical_not", raw("LogicalNot")}, {"negative", raw("Neg")}, {"rank", raw("Rank")},
      {"reciprocal", raw("Reciprocal")}, {"relu", raw("Relu")}, {"relu6", raw("Relu6")},
      {"rint", raw("Rint")}, {"round", raw("Round")}, {"rsqrt", raw("Rsqrt")}, {"selu", raw("Selu")},
      {"sigmoid", raw("Sigmoid")}, {"sign", raw("Sign")}, {"sin", raw("Sin")}, {"sinh", raw("Sinh")},
      {"softplus", raw("Softplus")}, {"softsign", raw("Softsign")}, {"sqrt", raw("Sqrt")},
      {"square", raw("Square")}, {"stop_gradient", raw("StopGradient")}, {"tan", raw("Tan")},
      {"tanh", raw("Tanh")},

      {"add", raw("AddV2")}, {"div", raw("Div")}, {"div_no_nan", raw("DivNoNan")},
      {"divide_no_nan", raw("DivNoNan")}, {"equal", raw("Equal")}, {"floor_div", raw("FloorDiv")},
      {"floordiv", raw("FloorDiv")}, {"floormod", raw("FloorMod")}, {"greater", raw("Greater")},
      {"greater_equal", raw("GreaterEqual")}, {"less", raw("Less")}, {"less_equal", raw("LessEqual")},
      {"logical_and", raw("LogicalAnd")}, {"logical_or", raw("LogicalOr")},
      {"logical_xor", raw("NotEqual")}, {"maximum", raw("Maximum")}, {"minimum", raw("Minimum")},
      {"mod", raw("FloorMod")}, {"multiply", raw("Mul")}, {"multiply_no_nan", raw("MulNoNan")},
      {"not_equal", raw("NotEqual")}, {"pow", raw("Pow")}, {"realdiv", raw("RealDiv")},
      {"squared_difference", raw("SquaredDifference")}, {"subtract", raw("Sub")},
      {"xdivy", raw("Xdivy")}, {"xlogy", raw("Xlogy")},
      // clang-format on

      {"add_n", raw("AddN"), {"inputs"}},
      {"argmax", raw("ArgMax"), {"input", index("axis", 0), attribute("output_type")}},
      {"argmin", raw("ArgMin"), {"input", index("axis", 0), attribute("output_type")}},
      {"atan2", raw("Atan2"), {"y", "x"}},
      {"band_part", raw("MatrixBandPart"), {"input", index("num_lower"), index("num_upper")}},
      {"batch_to_space", raw("BatchToSpaceND"), {"input", index("block_shape"), index("crops")}},
      {"batch_to_space_nd", raw("BatchToSpaceND"), {"input", index("block_shape"), index("crops")}},
      {"bias_add", raw("BiasAdd"), {"value", "bias", attribute("data_format")}},
      {"broadcast_to", raw("BroadcastTo"), {"input", index("shape")}},
      {"cast", raw("Cast"), {"x", attribute("dtype", "DstT")}},
      {"clip_by_value", raw("ClipByValue"), {"t", "clip_value_min", "clip_value_max"}},
      {"concat", raw("ConcatV2"), {"values", index("axis")}},
      {"cumprod",
       raw("Cumprod"),
       {"x", index("axis", 0), attribute("exclusive"), attribute("reverse")}},
      {"cumsum",
       raw("Cumsum"),
       {"x", index("axis", 0), attribute("exclusive"), attribute("reverse")}},
      {"depth_to_space",
       raw("DepthToSpace"),
       {"input", attribute("block_size"), attribute("data_format")}},
      {"diag", raw("MatrixDiag"), {"diagonal"}},
      {"eq", raw("Equal"), {"self", "other"}},
      {"expand_dims", raw("ExpandDims"), {"input", index("axis")}},
      {"fill", raw("Fill"), {"dims", index("value")}},
      {"leaky_relu", raw("LeakyRelu"), {"features", attribute("alpha")}},
      {"local_response_normalization",
       same_as("tf.nn.lrn"),
       {"input", "depth_radius", "bias", "alpha", "beta"}},
      {"lrn",
       raw("LRN"),
       {"input", attribute("depth_radius"), attribute("bias"), attribute("alpha"),
        attribute("beta")}},
      {"matmul",
       raw("BatchMatMulV2"),
       {"a", "b", attribute("transpose_a", "adj_x"), attribute("transpose_b", "adj_y")}},
      {"ne", raw("NotEqual"), {"self", "other"}},
      {"reshape", raw("Reshape"), {"tensor", index("shape")}},
      {"reverse", raw("ReverseV2"), {"tensor", index("axis")}},
      {"roll", raw("Roll"), {"input", index("shift"), index("axis")}},
      {"scalar_mul", raw("Mul"), {"scalar", "x"}},
      {"shape", raw("Shape"), {"input", attribute("out_type")}},
      {"size", raw("Size"), {"input", attribute("out_type")}},
      {"slice", raw("Slice"), {"input_", index("begin"), index("size")}},
      {"space_to_batch", raw("SpaceToBatchND"), {"input", index("block_shape"), index("paddings")}},
      {"space_to_batch_nd",
       raw("SpaceToBatchND"),
       {"input", index("block_shape"), index("paddings")}},
      {"space_to_depth",
       raw("SpaceToDepth"),
       {"input", attribute("block_size"), attribute("data_format")}},
      {"squeeze", raw("Squeeze"), {"input", attribute("axis", "squeeze_dims")}},
      {"stack", raw("Pack"), {"values", attribute("axis")}},
      {"strided_slice",
       raw("StridedSlice"),
       {"input_", index("begin"), index("end"), index("strides"), attribute("begin_mask"),
        attribute("end_mask"), attribute("ellipsis_mask"), attribute("new_axis_mask"),
        attribute("shrink_axis_mask")}},
      {"tile", raw("Tile"), {"input", index("multiples")}},
      {"top_k", raw("TopKV2"), {"input", index("k", 1), attribute("sorted")}},
  };
  return functions;
}

}  // namespace forerun::import::keras
