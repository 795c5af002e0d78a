// The functions of `keras.backend`, which models know as K.
#include "import/keras/functions/function.h"
#include "import/keras/layers/activations.h"
#include "import/keras/layers/merging.h"
#include "import/keras/layers/operations.h"
#include "import/tensorflow/operators.h"

namespace forerun::import::keras {
namespace {

// Unlike TensorFlow's, it makes floats of whole numbers.
Values float_constant(const Call& call) {
  return constant_of(call, asked_type(call, DType::float32));
}

// A limit of None is none, and an upper one below the lower is raised to it.
Values clipped(const Call& call) {
  const Config &low = call.config["min_value"], &high = call.config["max_value"];
  Value x = first_argument(call);
  if (high) x = minimum(x, cast(call.value(high, x.dtype()), x.dtype()));
  return {low ? maximum(x, cast(call.value(low, x.dtype()), x.dtype())) : x};
}

// The last axis of x meets the last but one of y.
Values product(const Call& call) {
  const Values in = promoted(call, {call.argument(0, ""), call.config.at("y")});
  return {in[1].rank() <= 2 ? matmul(in[0], in[1]) : contract(in[0], in[1], {-1}, {-2})};
}

// Up to Keras 2.2.4, and in tf.keras before 2.1, further axes than three were taken for the batch.
Values batch_product(const Call& call) {
  const Values in = promoted(call, {call.argument(0, ""), call.config.at("y")});
  if (in[0].rank() > 3 || in[1].rank() > 3) {
    unsupported("versions of Keras differ on {} and {}", in[0].type(), in[1].type());
  }
  const Ints axes = call.config["axes"].integers({-1, in[1].rank() == 2 ? 1 : -2});
  if (axes.empty() || axes.size() > 2) call.config["axes"].expected("one or two axes");
  return {sample_products(move_axis(in[0], axes.front(), -1), move_axis(in[1], axes.back(), 1))};
}

// The condition lines up with the leading axes.
Values switched(const Call& call) {
  const Values in =
      promoted(call, {call.config.at("then_expression"), call.config.at("else_expression")});
  Value condition = cast(first_argument(call), DType::boolean);
  while (condition.rank() < in[0].rank()) condition = unsqueeze(condition, {-1});
  return {select(condition, in[0], in[1])};
}

Values by_phase(const Call& call) {
  const Config &alternative = call.config.at("alt"), &training = call.config["training"];
  return {call.value(training.flag() ? call.argument(0, "") : alternative)};
}

Values repeated(const Call& call) {
  return {broadcast(unsqueeze(first_argument(call), {1}),
                    call.builder().integers({1, call.config.at("n").count(), 1}))};
}

Values reversed(const Call& call) {
  Value x = first_argument(call);
  for (const int64_t axis : call.config.at("axes").integers()) x = reverse(x, axis);
  return {x};
}

// One pair of amounts for each axis between the batch and the channels.
Values spatially_padded(const Call& call) {
  const Value x = call.channels_last(first_argument(call));
  const Ints amounts = call.config["padding"].integers(Ints(2 * size_t{Shape::max_rank}, 1));
  Ints sides[2] = {Ints(x.rank()), Ints(x.rank())};
  if (call.config["padding"] && std::ssize(amounts) != 2 * int64_t{x.rank() - 2}) {
    call.config["padding"].expected("a pair for each axis");
  }
  for (int side = 0; side < 2 * (x.rank() - 2); ++side)
    sides[side % 2][1 + side / 2] = amounts[side];
  return {call.channels_restored(pad(x, sides[0], sides[1]))};
}

// Versions of Keras differ on any other interpolation.
Values enlarged(const Call& call) {
  const Config& method = call.config["interpolation"];
  if (method && !method.equals("nearest")) method.refuse();
  const Value x = call.channels_last(first_argument(call));
  const Value factors = call.builder().integers(
      {call.config.at("height_factor").count(), call.config.at("width_factor").count()});
  return {call.channels_restored(
      tensorflow::lower_operator("ResizeNearestNeighbor", {{"half_pixel_centers", 1}},
                                 {x, extents_of(x, 1, 3) * factors})[0])};
}

template <bool Whole>
Values flattened(const Call& call) {
  return {merge_axes(first_argument(call), Whole ? 0 : 1)};
}

constexpr Parameters backend_reducing = {"x", "axis", "keepdims"};

}  // namespace

PythonFunctions backend_functions() {
  // clang-format off
  static constexpr PythonFunction functions[] = {
      {"abs", same_as("tf.abs"), {"x"}}, {"cos", same_as("tf.cos")}, {"equal", same_as("tf.equal")},
      {"exp", same_as("tf.exp")}, {"greater", same_as("tf.greater")},
      {"greater_equal", same_as("tf.greater_equal")}, {"identity", same_as("tf.identity")},
      {"less", same_as("tf.less")}, {"less_equal", same_as("tf.less_equal")},
      {"lesser", same_as("tf.less")}, {"lesser_equal", same_as("tf.less_equal")},
      {"log", same_as("tf.log")}, {"maximum", same_as("tf.maximum")},
      {"minimum", same_as("tf.minimum")}, {"not_equal", same_as("tf.not_equal")},
      {"round", same_as("tf.round")}, {"shape", same_as("tf.shape")},
      {"sigmoid", same_as("tf.sigmoid")}, {"sign", same_as("tf.sign")}, {"sin", same_as("tf.sin")},
      {"softplus", same_as("tf.softplus")}, {"softsign", same_as("tf.softsign")},
      {"square", same_as("tf.square")}, {"stop_gradient", same_as("tf.stop_gradient")},
      {"tanh", same_as("tf.tanh")}, {"transpose", same_as("tf.transpose")},
      // clang-format on

      {"all", same_as("tf.reduce_all"), backend_reducing},
      {"any", same_as("tf.reduce_any"), backend_reducing},
      {"logsumexp", same_as("tf.reduce_logsumexp"), backend_reducing},
      {"max", same_as("tf.reduce_max"), backend_reducing},
      {"mean", same_as("keras.ops.mean"), backend_reducing},
      {"min", same_as("tf.reduce_min"), backend_reducing},
      {"prod", same_as("tf.reduce_prod"), backend_reducing},
      {"std", same_as("tf.reduce_std"), backend_reducing},
      {"sum", same_as("tf.reduce_sum"), backend_reducing},
      {"var", same_as("tf.reduce_variance"), backend_reducing},

      {"argmax", same_as("tf.argmax"), {"x", {"axis", -1}}},
      {"argmin", same_as("tf.argmin"), {"x", {"axis", -1}}},
      {"cast", same_as("tf.cast"), {"x", "dtype"}},
      {"cast_to_floatx", same_as("tf.to_float")},
      {"concatenate", same_as("tf.concat"), {"tensors", {"axis", -1}}},
      {"cumprod", same_as("tf.cumprod"), {"x", "axis"}},
      {"cumsum", same_as("tf.cumsum"), {"x", "axis"}},
      {"dropout", same_as("tf.nn.dropout"), {"x", "level", "noise_shape", "seed"}},
      {"elu", same_as("keras.ops.elu"), {"x", "alpha"}},
      {"expand_dims", same_as("tf.expand_dims"), {"x", {"axis", -1}}},
      {"gather", same_as("tf.gather"), {"reference", "indices"}},
      {"l2_normalize", same_as("tf.l2_normalize"), {"x", "axis"}},
      {"one_hot", same_as("tf.one_hot"), {"indices", "num_classes"}},
      {"ones", same_as("tf.ones"), {"shape", "dtype"}},
      {"ones_like", same_as("tf.ones_like"), {"x", "dtype"}},
      {"permute_dimensions", same_as("tf.transpose"), {"x", "pattern"}},
      {"pow", same_as("tf.pow"), {"x", "a"}},
      {"random_normal",
       same_as("tf.random.normal"),
       {"shape", {"mean", 0}, {"stddev", 1}, "dtype", "seed"}},
      {"random_uniform",
       same_as("tf.random.uniform"),
       {"shape", "minval", "maxval", "dtype", "seed"}},
      {"relu", node("ReLU"), {"x", attribute("alpha", "negative_slope"), "max_value", "threshold"}},
      {"repeat_elements", same_as("tf.repeat"), {"x", "rep", "axis"}},
      {"reshape", same_as("tf.reshape"), {"x", "shape"}},
      {"slice", same_as("tf.slice"), {"x", "start", "size"}},
      {"softmax", same_as("tf.nn.softmax"), {"x", "axis"}},
      {"squeeze", same_as("tf.squeeze"), {"x", "axis"}},
      {"stack", same_as("tf.stack"), {"x", "axis"}},
      {"tile", same_as("keras.ops.tile"), {"x", "n"}},
      {"zeros", same_as("tf.zeros"), {"shape", "dtype"}},
      {"zeros_like", same_as("tf.zeros_like"), {"x", "dtype"}},

      {"batch_dot", batch_product, {"x", "y", "axes"}},
      {"batch_flatten", flattened<false>},
      {"clip", clipped, {"x", "min_value", "max_value"}},
      {"constant", float_constant, {"value", "dtype", "shape"}},
      {"dot", product},
      {"flatten", flattened<true>},
      {"hard_sigmoid",
       [](const Call& call) -> Values {
         return {apply_activation("hard_sigmoid_v2", as_float(first_argument(call)))};
       }},
      {"in_train_phase", by_phase, {"x", "alt", "training"}},
      {"repeat", repeated, {"x", "n"}},
      {"resize_images",
       enlarged,
       {"x", "height_factor", "width_factor", "data_format", "interpolation"}},
      {"reverse", reversed, {"x", "axes"}},
      {"spatial_2d_padding", spatially_padded, {"x", "padding", "data_format"}},
      {"sqrt",
       [](const Call& call) -> Values {
         return {map(Function::sqrt, relu(as_float(first_argument(call))))};
       }},
      {"switch", switched, {"condition", "then_expression", "else_expression"}},
      {"temporal_padding", spatially_padded, {"x", "padding"}},
      {"variable", float_constant, {"value", "dtype"}},
  };
  return functions;
}

}  // namespace forerun::import::keras
