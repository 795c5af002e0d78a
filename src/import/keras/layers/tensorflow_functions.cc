// TFOpLambda and SlicingOpLambda: a call of one of TensorFlow's Python functions, by name.
#include <algorithm>
#include <list>

#include "import/keras/layers/activations.h"
#include "import/keras/layers/normalization.h"
#include "import/keras/layers/operations.h"
#include "import/keras/layers/resizing.h"
#include "import/keras/layers/tensorflow_layers.h"

namespace forerun::import::keras {
namespace {

using Name = std::string_view;

// A function that is one operator. Its first parameter is the first operand.
struct Wrapper {
  Name function;
  Name type;
  // The parameters that are the other operands, each with its default if it has one. Those that
  // start with # are indices or sizes, and the rest have the number type of the first operand.
  Name operands;
  // The parameters that are attributes, each with the attribute's name if that is another.
  Name attributes;
};

// clang-format off
constexpr Wrapper wrappers[] = {
    {"abs", "Abs"}, {"acos", "Acos"}, {"acosh", "Acosh"}, {"asin", "Asin"}, {"asinh", "Asinh"},
    {"atan", "Atan"}, {"atanh", "Atanh"}, {"ceil", "Ceil"}, {"cos", "Cos"}, {"cosh", "Cosh"},
    {"elu", "Elu"}, {"erf", "Erf"}, {"erfc", "Erfc"}, {"exp", "Exp"}, {"expm1", "Expm1"},
    {"floor", "Floor"}, {"identity", "Identity"}, {"is_finite", "IsFinite"}, {"is_inf", "IsInf"},
    {"is_nan", "IsNan"}, {"log", "Log"}, {"log1p", "Log1p"}, {"logical_not", "LogicalNot"},
    {"negative", "Neg"}, {"rank", "Rank"}, {"reciprocal", "Reciprocal"}, {"relu", "Relu"},
    {"relu6", "Relu6"}, {"rint", "Rint"}, {"round", "Round"}, {"rsqrt", "Rsqrt"}, {"selu", "Selu"},
    {"sigmoid", "Sigmoid"}, {"sign", "Sign"}, {"sin", "Sin"}, {"sinh", "Sinh"},
    {"softplus", "Softplus"}, {"softsign", "Softsign"}, {"sqrt", "Sqrt"}, {"square", "Square"},
    {"stop_gradient", "StopGradient"}, {"tan", "Tan"}, {"tanh", "Tanh"},

    {"add", "AddV2", "y"}, {"atan2", "Atan2", "x"}, {"divide_no_nan", "DivNoNan", "y"},
    {"eq", "Equal", "other"}, {"equal", "Equal", "y"}, {"floordiv", "FloorDiv", "y"},
    {"floor_div", "FloorDiv", "y"}, {"floormod", "FloorMod", "y"}, {"greater", "Greater", "y"},
    {"greater_equal", "GreaterEqual", "y"}, {"less", "Less", "y"}, {"less_equal", "LessEqual", "y"},
    {"logical_and", "LogicalAnd", "y"}, {"logical_or", "LogicalOr", "y"},
    {"logical_xor", "NotEqual", "y"}, {"maximum", "Maximum", "y"}, {"minimum", "Minimum", "y"},
    {"mod", "FloorMod", "y"}, {"multiply", "Mul", "y"}, {"multiply_no_nan", "MulNoNan", "y"},
    {"ne", "NotEqual", "other"}, {"not_equal", "NotEqual", "y"}, {"pow", "Pow", "y"},
    {"realdiv", "RealDiv", "y"}, {"scalar_mul", "Mul", "x"},
    {"squared_difference", "SquaredDifference", "y"}, {"subtract", "Sub", "y"},

    {"add_n", "AddN"},
    {"argmax", "ArgMax", "#axis=0", "output_type"},
    {"argmin", "ArgMin", "#axis=0", "output_type"},
    {"band_part", "MatrixBandPart", "#num_lower #num_upper"},
    {"batch_to_space", "BatchToSpaceND", "#block_shape #crops"},
    {"batch_to_space_nd", "BatchToSpaceND", "#block_shape #crops"},
    {"bias_add", "BiasAdd", "bias", "data_format"},
    {"broadcast_to", "BroadcastTo", "#shape"},
    {"cast", "Cast", "", "dtype:DstT"},
    {"clip_by_value", "ClipByValue", "clip_value_min clip_value_max"},
    {"concat", "ConcatV2", "#axis"},
    {"cumprod", "Cumprod", "#axis=0", "exclusive reverse"},
    {"cumsum", "Cumsum", "#axis=0", "exclusive reverse"},
    {"depth_to_space", "DepthToSpace", "", "block_size data_format"},
    {"expand_dims", "ExpandDims", "#axis"},
    {"extract_patches", "ExtractImagePatches", "", "sizes:ksizes strides rates padding"},
    {"fill", "Fill", "#value"},
    {"gather_nd", "GatherNd", "#indices"},
    {"leaky_relu", "LeakyRelu", "", "alpha"},
    {"local_response_normalization", "LRN", "", "depth_radius bias alpha beta"},
    {"matmul", "BatchMatMulV2", "b", "transpose_a:adj_x transpose_b:adj_y"},
    {"one_hot", "OneHot", "#depth #on_value=1.0 #off_value=0.0", "axis dtype"},
    {"reshape", "Reshape", "#shape"},
    {"resize_bilinear", "ResizeBilinear", "#size", "align_corners half_pixel_centers"},
    {"resize_nearest_neighbor", "ResizeNearestNeighbor", "#size",
     "align_corners half_pixel_centers"},
    {"reverse", "ReverseV2", "#axis"},
    {"roll", "Roll", "#shift #axis"},
    {"shape", "Shape", "", "out_type"},
    {"size", "Size", "", "out_type"},
    {"slice", "Slice", "#begin #size"},
    {"space_to_batch", "SpaceToBatchND", "#block_shape #paddings"},
    {"space_to_batch_nd", "SpaceToBatchND", "#block_shape #paddings"},
    {"space_to_depth", "SpaceToDepth", "", "block_size data_format"},
    {"squeeze", "Squeeze", "", "axis:squeeze_dims"},
    {"stack", "Pack", "", "axis"},
    {"strided_slice", "StridedSlice", "#begin #end #strides",
     "begin_mask end_mask ellipsis_mask new_axis_mask shrink_axis_mask"},
    {"tile", "Tile", "#multiples"},
    {"top_k", "TopKV2", "#k=1", "sorted"},
};

// Functions that TensorFlow composes in Python, and that take their arguments as `keras.ops` does.
constexpr std::pair<Name, Name> numpy_twins[] = {
    {"moments", "Moments"}, {"norm", "Norm"}, {"reduce_all", "All"}, {"reduce_any", "Any"},
    {"reduce_logsumexp", "Logsumexp"}, {"reduce_max", "Max"}, {"reduce_mean", "Mean"},
    {"reduce_min", "Min"}, {"reduce_prod", "Prod"}, {"reduce_std", "Std"}, {"reduce_sum", "Sum"},
    {"reduce_variance", "Var"}, {"repeat", "Repeat"}, {"rgb_to_grayscale", "RGBToGrayscale"},
    {"transpose", "Transpose"}, {"unstack", "Unstack"},
};
// clang-format on

// Takes the text before `separator` off `text`.
Name take_until(Name& text, char separator) {
  const Name head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), head.size() + 1));
  return head;
}

Attributes::Content attribute_from(Name name, const Config& value) {
  if (name.ends_with("type")) return number_type(value);
  if (value.is(Config::string)) return value.text();
  if (value.is(Config::list) || name == "squeeze_dims") return value.integers();
  if (value.is(Config::real) || name == "alpha" || name == "beta" || name == "bias") {
    return value.number();
  }
  return value.is(Config::boolean) ? int64_t{value.flag()} : value.integer();
}

Values lower_wrapper(const Call& call, const Wrapper& wrapper) {
  std::vector<Name> known = {"name"};
  const Config& head = call.argument(0, "");
  const bool spread =
      wrapper.type == "AddN" || wrapper.type == "ConcatV2" || wrapper.type == "Pack";
  // An argument may be a large constant, so none is copied.
  std::vector<std::reference_wrapper<const Config>> alike{head};
  if (spread && head.is(Config::list)) alike.assign(head.items().begin(), head.items().end());
  std::list<Config> defaults;
  Values others;
  for (Name rest = wrapper.operands; !rest.empty();) {
    Name spelled = take_until(rest, ' ');
    const bool own_type = spelled.starts_with('#');
    known.push_back(take_until(spelled, '=').substr(own_type ? 1 : 0));
    const Config& option = call.option(known.back());
    if (!option && spelled.empty()) invalid(R"(the argument "{}" is missing)", known.back());
    const Config& given = option ? option : defaults.emplace_back(Config::parse(spelled));
    own_type ? others.push_back(call.value(given)) : alike.push_back(given);
  }
  Values operands = promoted(call, alike);
  operands.insert(operands.end(), others.begin(), others.end());

  std::vector<Attributes::Entry> entries;
  for (Name rest = wrapper.attributes; !rest.empty();) {
    Name renamed = take_until(rest, ' ');
    known.push_back(take_until(renamed, ':'));
    const Name name = renamed.empty() ? known.back() : renamed;
    for (const Config& given : call.keywords()) {
      if (!given || given.key() != known.back()) continue;
      entries.push_back({std::string(name), attribute_from(name == "DstT" ? "type" : name, given)});
    }
  }
  for (const Config& given : call.keywords()) {
    const bool is_off =
        !given || ((given.is(Config::boolean) || given.is(Config::whole)) && !given.flag());
    if (!is_off && std::find(known.begin(), known.end(), given.key()) == known.end())
      given.refuse();
  }
  const Attributes attributes(entries);
  if (attributes.has("dtype")) {  // Of one_hot.
    for (Value& level : std::span(operands).last(2)) level = cast(level, attributes.dtype("dtype"));
  }
  return tensorflow::lower_operator(wrapper.type, attributes, operands);
}

Value first(const Call& call) { return call.value(call.argument(0, "")); }

// The type that the call asks for. The layer's own `dtype` is another matter.
std::optional<DType> asked_type(const Call& call) {
  for (const Config& given : call.keywords()) {
    if (given && given.key() == "dtype") return number_type(given);
  }
  return std::nullopt;
}

Value converted(const Call& call) {
  return cast(first(call), asked_type(call).value_or(first(call).dtype()));
}

Value filled(const Call& call, double number) {
  const Value one = call.builder().scalar(asked_type(call).value_or(DType::float32), number);
  return broadcast(one, reshape(first(call), Ints{-1}));
}

Values divided(const Call& call) {
  return {as_float(first(call)) / as_float(call.value(call.option("y")))};
}

Values chosen(const Call& call) {
  if (!call.option("x")) return {nonzero(first(call))};
  const Config choices[] = {call.option("x"), call.option("y")};
  const Values in = promoted(call, choices);
  const bool by_rows = call.config.at("function").text().starts_with("compat.v1");
  return tensorflow::lower_operator(by_rows ? "Select" : "SelectV2", {},
                                    {first(call), in[0], in[1]});
}

Values gathered(const Call& call) {
  const int64_t batch_axes = call.option("batch_dims").integer(0);
  const op::Gather gather{call.option("axis").integer(batch_axes), batch_axes};
  return {apply(gather, {first(call), call.value(call.option("indices"))})};
}

std::string in_capitals(Name word) {
  std::string capitals(word);
  for (char& letter : capitals) letter = static_cast<char>(letter & ~0x20);
  return capitals;
}

Values padded(const Call& call) {
  const Value x = first(call), amounts = call.value(call.option("paddings"));
  const std::string mode = in_capitals(call.option("mode").text("CONSTANT"));
  if (mode != "CONSTANT")
    return tensorflow::lower_operator("MirrorPad", {{"mode", mode}}, {x, amounts});
  const Value fill = call.builder().scalar(x.dtype(), call.option("constant_values").number(0));
  return tensorflow::lower_operator("PadV2", {}, {x, amounts, fill});
}

Values split_up(const Call& call) {
  const Config& sizes = call.option("num_or_size_splits");
  const int64_t axis = call.option("axis").integer(0);
  if (!sizes.is(Config::list)) return split(first(call), axis, sizes.count());
  return split(first(call), axis, call.value(sizes), std::ssize(sizes.items()));
}

Values counted(const Call& call) {
  const Config zero(Config::whole, 0), one(Config::whole, 1);
  const Config &start = call.argument(0, ""), &limit = call.option("limit");
  const Config bounds[] = {limit ? start : zero, limit ? limit : start,
                           call.option("delta") ? call.option("delta") : one};
  const Values in = promoted(call, bounds);
  return {cast(apply(op::Range{}, in), asked_type(call).value_or(in[0].dtype()))};
}

Values resized(const Call& call) {
  if (call.config.at("function").text().starts_with("compat.v1")) call.config["function"].refuse();
  if (call.option("preserve_aspect_ratio").flag()) call.option("preserve_aspect_ratio").refuse();
  return {resize(first(call), call.value(call.option("size")),
                 call.option("method").text("bilinear"), call.option("antialias").flag())};
}

// Swaps the rows and the columns of pictures.
Values transposed_pictures(const Call& call) { return {move_axis(first(call), -2, -3)}; }

Values activated(const Call& call, Name name) {
  Config options(Config::dict);
  for (const Config& given : call.keywords()) options.set(given.key(), given);
  if (options["beta"].number(1) != 1) options["beta"].refuse();
  return {apply_activation(name, as_float(first(call)), options)};
}

Values normalized(const Call& call) {
  const Value x = first(call);
  const Value flat = call.option("axis") ? x : reshape(x, Ints{-1});
  const Value y =
      unit_length(flat, call.option("axis").integers({0}), call.option("epsilon").number(1e-12));
  return {flat == x ? y : reshape(y, shape_of(x))};
}

// Lowers a convolution or a pooling over pictures. Its lists may leave out the batch and the
// channels, or give one number for both other axes.
Values windowed(const Call& call, Name type, const Values& operands) {
  const std::string format(call.option("data_format").text("NHWC"));
  if (!call.option("padding").is(Config::string)) call.option("padding").refuse();
  if (call.option("dilation_rate") || call.option("rate")) call.config["function"].refuse();
  std::vector<Attributes::Entry> attributes{
      {"data_format", format}, {"padding", in_capitals(call.option("padding").text())}};
  for (const char* name : {"ksize", "strides", "dilations"}) {
    Ints list = call.option(name).integers({1});
    if (list.size() != 4) {
      list = call.option(name).counts(2);
      list.insert(list.begin(), 1);
      list.insert(format == "NCHW" ? list.begin() : list.end(), 1);
    }
    attributes.push_back({name, list});
  }
  if (operands[0].rank() != 4)
    unsupported("the input is {}, expected pictures", operands[0].type());
  return tensorflow::lower_operator(type, Attributes(attributes), operands);
}

Values averaged(const Call& call) { return windowed(call, "AvgPool", {first(call)}); }
Values max_pooled(const Call& call) { return windowed(call, "MaxPool", {first(call)}); }

Values convolved(const Call& call, Name type = "Conv2D") {
  const Config& filter = call.option("filters") ? call.option("filters") : call.option("filter");
  return windowed(call, type, {first(call), call.value(filter, DType::float32)});
}

struct Composite {
  Name function;
  Values (*lower)(const Call&);
};

constexpr Composite composites[] = {
    {"avg_pool", averaged},
    {"avg_pool2d", averaged},
    {"conv2d", [](const Call& call) { return convolved(call); }},
    {"convolution", [](const Call& call) { return convolved(call); }},
    {"depthwise_conv2d", [](const Call& call) { return convolved(call, "DepthwiseConv2dNative"); }},
    {"max_pool", max_pooled},
    {"max_pool2d", max_pooled},
    {"convert_to_tensor", [](const Call& call) -> Values { return {converted(call)}; }},
    {"divide", divided},
    {"ensure_shape", [](const Call& call) -> Values { return {first(call)}; }},
    {"gather", gathered},
    {"gelu", [](const Call& call) { return activated(call, "gelu"); }},
    {"getitem",
     [](const Call& call) -> Values {
       return {index_with(call, first(call), call.option("slice_spec"))};
     }},
    {"image.transpose", transposed_pictures},
    {"l2_normalize", normalized},
    {"log_sigmoid", [](const Call& call) { return activated(call, "log_sigmoid"); }},
    {"log_softmax", [](const Call& call) { return activated(call, "log_softmax"); }},
    {"ones", [](const Call& call) -> Values { return {filled(call, 1)}; }},
    {"ones_like", [](const Call& call) -> Values { return {full_like(converted(call), 1)}; }},
    {"pad", padded},
    {"range", counted},
    {"resize", resized},
    {"silu", [](const Call& call) { return activated(call, "silu"); }},
    {"softmax", [](const Call& call) { return activated(call, "softmax"); }},
    {"split", split_up},
    {"swish", [](const Call& call) { return activated(call, "silu"); }},
    {"truediv", divided},
    {"where", chosen},
    {"zeros", [](const Call& call) -> Values { return {filled(call, 0)}; }},
    {"zeros_like", [](const Call& call) -> Values { return {full_like(converted(call), 0)}; }},
};

// "compat.v1.nn.softmax" is "softmax". Other modules have other functions under the same names.
Name short_name(Name function) {
  if (function == "image.transpose") return function;
  for (const Name module : {"compat.v1.", "__operators__.", "math.", "nn.", "linalg.", "image."}) {
    if (function.starts_with(module)) function.remove_prefix(module.size());
  }
  return function;
}

}  // namespace

Results tensorflow_function(Call& call) {
  const std::string& function = call.config.at("function").text();
  const Name name = short_name(function);
  for (const Wrapper& wrapper : wrappers) {
    if (wrapper.function == name) return lower_wrapper(call, wrapper);
  }
  // TensorFlow 1 has further names for the axis.
  for (const Name keyword : {"dim", "reduction_indices"}) {
    if (call.option(keyword)) call.option(keyword).refuse();
  }
  if (name == "reduce_mean" && is_integer(first(call).dtype())) {
    return cast(find_operation("Mean")->lower(call)[0].value, first(call).dtype());
  }
  for (const Composite& composite : composites) {
    if (composite.function == name) return composite.lower(call);
  }
  for (const auto& [twin, operation] : numpy_twins) {
    if (twin == name) return find_operation(operation)->lower(call);
  }
  unsupported("the function tf.{} is not supported", function);
}

}  // namespace forerun::import::keras
