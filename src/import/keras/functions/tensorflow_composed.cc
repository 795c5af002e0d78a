// The functions that TensorFlow composes in Python.
#include "import/common/ops/einsum.h"
#include "import/common/ops/lookup.h"
#include "import/common/ops/random.h"
#include "import/keras/functions/function.h"
#include "import/keras/layers/activations.h"
#include "import/keras/layers/noise.h"
#include "import/keras/layers/normalization.h"
#include "import/keras/layers/operations.h"
#include "import/tensorflow/operators.h"

namespace forerun::import::keras {
namespace {

Values unchanged(const Call& call) {
  call.config.ignore("shape");
  return {first_argument(call)};
}

Values constant(const Call& call) {
  return constant_of(call, asked_type(call, first_argument(call).dtype()));
}

Value asked_shape(const Call& call) { return reshape(first_argument(call), Ints{-1}); }

template <int Number>
Values filled(const Call& call) {
  const Value one = call.builder().scalar(asked_type(call, DType::float32), Number);
  return {broadcast(one, asked_shape(call))};
}

template <int Number>
Values filled_like(const Call& call) {
  call.config.ignore("optimize");  // It chooses between two ways to the same result.
  return {full_like(constant(call)[0], Number)};
}

Values divided(const Call& call) {
  const Values in = promoted(call, {call.argument(0, ""), call.config.at("y")});
  return {as_float(in[0]) / as_float(in[1])};
}

// In TensorFlow 1 a condition of one axis chooses whole rows.
Values chosen(const Call& call) {
  if (!call.config["x"]) return {nonzero(first_argument(call))};
  const Values in = promoted(call, {call.config["x"], call.config.at("y")});
  return tensorflow::lower_operator(is_of_version_1(call) ? "Select" : "SelectV2", {},
                                    {first_argument(call), in[0], in[1]});
}

Values gathered(const Call& call) {
  call.config.ignore("validate_indices");  // They are always checked.
  const int64_t batch_axes = call.config["batch_dims"].integer(0);
  const op::Gather gather{call.config["axis"].integer(batch_axes), batch_axes};
  return {apply(gather, {first_argument(call), tensor_argument(call, "indices")})};
}

Values gathered_by_coordinates(const Call& call) {
  if (call.config["batch_dims"].integer(0) != 0) call.config["batch_dims"].refuse();
  return tensorflow::lower_operator("GatherNd", {},
                                    {first_argument(call), tensor_argument(call, "indices")});
}

Values hot(const Call& call) {
  const Config &on = call.config["on_value"], &off = call.config["off_value"];
  const DType dtype =
      asked_type(call, on || off ? call.value(on ? on : off).dtype() : DType::float32);
  const auto level = [&](const Config& given, double otherwise) {
    return given ? cast(call.value(given, dtype), dtype) : call.builder().scalar(dtype, otherwise);
  };
  return {one_hot(first_argument(call), tensor_argument(call, "depth"), level(on, 1), level(off, 0),
                  call.config["axis"].integer(-1))};
}

Values padded(const Call& call) {
  const Value x = first_argument(call), amounts = tensor_argument(call, "paddings");
  const Value fill = call.builder().scalar(x.dtype(), call.config["constant_values"].number(0));
  const std::string mode = in_capitals(call.config["mode"].text("CONSTANT"));
  if (mode == "CONSTANT") return tensorflow::lower_operator("PadV2", {}, {x, amounts, fill});
  return tensorflow::lower_operator("MirrorPad", {{"mode", mode}}, {x, amounts});
}

Values split_up(const Call& call) {
  call.config.ignore("num");  // It repeats the number of sizes.
  const Config& sizes = call.config.at("num_or_size_splits");
  const int64_t axis = call.config["axis"].integer(0);
  if (!sizes.is(Config::list)) return split(first_argument(call), axis, sizes.count());
  return split(first_argument(call), axis, call.value(sizes), std::ssize(sizes.items()));
}

Values counted(const Call& call) {
  const Config zero(Config::whole, 0);
  const Config &start = call.argument(0, ""), &limit = call.config["limit"];
  const Values in =
      promoted(call, {limit ? start : zero, limit ? limit : start, call.config.at("delta")});
  return {cast(apply(op::Range{}, in), asked_type(call, in[0].dtype()))};
}

Values sorted(const Call& call) {
  const Value x = first_argument(call);
  const int64_t axis = call.config["axis"].integer(-1);
  const bool descends = call.config["direction"].equals("DESCENDING");
  const Values all = call.builder().add(op::TopK{axis, descends}, {x, extent_of(x, axis)});
  return {call.layer.name.ends_with("argsort") ? cast(all[1], DType::int32) : all[0]};
}

Values summed_products(const Call& call) {
  Values factors;
  for (const char* name : {"a", "b", "c"}) {
    if (call.config[name]) factors.push_back(call.value(call.config[name]));
  }
  return {einsum(call.argument(0, "").text(), factors)};
}

Values normalized(const Call& call) {
  const Config& axis = call.config["axis"];
  const Value x = first_argument(call), flat = axis ? x : reshape(x, Ints{-1});
  const Value y = unit_length(flat, axis.integers({0}), call.config["epsilon"].number(1e-12));
  return {axis ? y : reshape(y, shape_of(x))};
}

// The second parameter of TensorFlow 1's is the share that is kept.
Values dropped(const Call& call) {
  const bool keeps = call.config["keep_prob"] || (is_of_version_1(call) && call.config["share"]);
  const Config& share = call.config[call.config["share"] ? "share" : keeps ? "keep_prob" : "rate"];
  const double rate = keeps ? 1 - share.number() : share.number();
  return {drop_out(first_argument(call), rate, call.config["noise_shape"])};
}

Values drawn_normally(const Call& call) {
  const DType dtype = asked_type(call, DType::float32);
  const auto given = [&](const char* name) {
    return cast(call.value(call.config.at(name), dtype), dtype);
  };
  return {draw(Noise::normal, asked_shape(call), dtype) * given("stddev") + given("mean")};
}

Values drawn_uniformly(const Call& call) {
  const DType dtype = asked_type(call, DType::float32);
  if (!is_float(dtype)) call.config["dtype"].refuse();
  const double low = call.config["minval"].number(0), high = call.config["maxval"].number(1);
  return {draw(Noise::uniform, asked_shape(call), dtype) * (high - low) + low};
}

constexpr Parameters tensorflow_reducing = {"input_tensor", "axis", "keepdims"};
constexpr Parameters normal = {"shape", {"mean", 0}, {"stddev", 1}, "dtype", "seed"};
constexpr Parameters uniform = {"shape", "minval", "maxval", "dtype", "seed"};

}  // namespace

Values activated(const Call& call) {
  if (call.config["beta"].number(1) != 1) call.config["beta"].refuse();
  const std::string_view path = call.layer.name;
  return {apply_activation(path.substr(path.rfind('.') + 1), as_float(first_argument(call)),
                           call.config)};
}

Values constant_of(const Call& call, DType dtype) {
  const Value value = cast(call.value(call.argument(0, ""), dtype), dtype);
  if (!call.config["shape"]) return {value};
  const Value shape = call.builder().integers(call.config["shape"].integers());
  return {value.rank() == 0 ? broadcast(value, shape) : reshape(value, shape)};
}

PythonFunctions tensorflow_composed_functions() {
  static constexpr PythonFunction functions[] = {
      {"abs", magnitude_of, {"x"}},
      {"argsort", sorted, {"values", "axis", "direction"}},
      {"constant", constant, {"value", "dtype", "shape"}},
      {"convert_to_tensor", constant, {"value", "dtype"}},
      {"divide", divided},
      {"dropout", dropped, {"x", "share", "noise_shape", "seed"}},
      {"einsum", summed_products, {"equation", "a", "b", "c"}},
      {"ensure_shape", unchanged, {"x", "shape"}},
      {"gather", gathered, {"params", "indices", "validate_indices", "axis", "batch_dims"}},
      {"gather_nd", gathered_by_coordinates, {"params", "indices", "batch_dims"}},
      {"getitem",
       [](const Call& call) -> Values {
         return {index_with(call, first_argument(call), call.config["slice_spec"])};
       },
       {"tensor", "slice_spec"}},
      {"l2_normalize", normalized, {"x", "axis", "epsilon"}},
      {"one_hot", hot, {"indices", "depth", "on_value", "off_value", "axis", "dtype"}},
      {"ones", filled<1>, {"shape", "dtype"}},
      {"ones_like", filled_like<1>, {"input", "dtype"}},
      {"pad", padded, {"tensor", "paddings", "mode", "constant_values"}},
      {"range", counted, {"start", "limit", {"delta", 1}, "dtype"}},
      {"sort", sorted, {"values", "axis", "direction"}},
      {"split", split_up, {"value", "num_or_size_splits", "axis", "num"}},
      {"to_float",
       [](const Call& call) -> Values { return {cast(first_argument(call), DType::float32)}; }},
      {"to_int32",
       [](const Call& call) -> Values { return {cast(first_argument(call), DType::int32)}; }},
      {"truediv", divided},
      {"where", chosen, {"condition", "x", "y"}},
      {"zeros", filled<0>, {"shape", "dtype"}},
      {"zeros_like", filled_like<0>, {"input", "dtype"}},

      {"gelu", activated, {"features", "approximate"}},
      {"log_sigmoid", activated},
      {"log_softmax", activated, {"logits", "axis"}},
      {"silu", activated, {"features", "beta"}},
      {"softmax", activated, {"logits", "axis"}},
      {"swish", activated, {"features", "beta"}},

      {"random.normal", drawn_normally, normal},
      {"random.uniform", drawn_uniformly, uniform},
      {"random_normal", drawn_normally, normal},
      {"random_uniform", drawn_uniformly, uniform},

      {"moments", node("Moments"), {"x", "axes", "shift", "keepdims"}},
      {"norm", node("Norm"), {"tensor", "ord", "axis", "keepdims"}},
      {"reduce_all", node("All"), tensorflow_reducing},
      {"reduce_any", node("Any"), tensorflow_reducing},
      {"reduce_logsumexp", node("Logsumexp"), tensorflow_reducing},
      {"reduce_max", node("Max"), tensorflow_reducing},
      {"reduce_mean", node("Mean"), tensorflow_reducing},
      {"reduce_min", node("Min"), tensorflow_reducing},
      {"reduce_prod", node("Prod"), tensorflow_reducing},
      {"reduce_std", node("Std"), tensorflow_reducing},
      {"reduce_sum", node("Sum"), tensorflow_reducing},
      {"reduce_variance", node("Var"), tensorflow_reducing},
      {"repeat", node("Repeat"), {"input", "repeats", "axis"}},
      {"tensordot", node("Tensordot"), {"a", attribute("b", "x2"), "axes"}},
      {"transpose", node("Transpose"), {"a", attribute("perm", "axes")}},
      {"unstack", node("Unstack"), {"value", "num", "axis"}},
  };
  return functions;
}

}  // namespace forerun::import::keras
