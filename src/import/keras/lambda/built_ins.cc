// The functions of Python, NumPy and Keras that work on plain values, or that describe a tensor.
#include <algorithm>
#include <cmath>

#include "import/keras/lambda/python.h"

namespace forerun::import::keras {
namespace {

using Name = std::string_view;

constexpr std::pair<Name, double (*)(double)> number_functions[] = {
    {"float", [](double x) { return x; }},
    {"np.cos", [](double x) { return std::cos(x); }},
    {"np.exp", [](double x) { return std::exp(x); }},
    {"np.log", [](double x) { return std::log(x); }},
    {"np.log10", [](double x) { return std::log10(x); }},
    {"np.log2", [](double x) { return std::log2(x); }},
    {"np.sin", [](double x) { return std::sin(x); }},
    {"np.sqrt", [](double x) { return std::sqrt(x); }},
};

std::optional<Config> apply_to_number(Name path, const Config& number) {
  if (path == "int") {
    return Config(Config::whole, Config::of_number(std::trunc(number.number())).integer());
  }
  for (const auto& [name, function] : number_functions) {
    if (name == path) return Config::of_number(function(number.number()));
  }
  return std::nullopt;
}

Config range_of(const Config& arguments) {
  constexpr size_t longest = 1 << 16;
  const Ints bounds = arguments.integers();
  const int64_t step = bounds.size() == 3 ? bounds[2] : 1;
  if (bounds.empty() || bounds.size() > 3 || step == 0) arguments.expected("the bounds of a range");
  const int64_t stop = bounds[bounds.size() == 1 ? 0 : 1];
  Config range(Config::list);
  for (int64_t at = bounds.size() == 1 ? 0 : bounds[0]; step > 0 ? at < stop : at > stop;
       at += step) {
    if (range.size() == longest) unsupported("its function has a range of over {}", longest);
    range.items().emplace_back(Config::whole, at);
  }
  return range;
}

}  // namespace

// An extent that the file leaves free is a tensor.
Config Python::shape_of_tensor(Value x) {
  Config shape(Config::list);
  for (int axis = 0; axis < x.rank(); ++axis) {
    shape.items().push_back(x.extent(axis) != Shape::free
                                ? Config(Config::whole, x.extent(axis))
                                : of(cast(squeeze(extent_of(x, axis), {0}), DType::int32)));
  }
  return shape;
}

std::optional<Config> Python::describe_tensor(Name path, const Config& argument) {
  const Value x = tensor(argument).value;
  if (path == "keras.backend.int_shape" || path == "keras.ops.shape") return shape_of_tensor(x);
  if (path == "keras.backend.ndim" || path == "keras.ops.ndim")
    return Config(Config::whole, x.rank());
  if (path == "keras.backend.dtype" || path == "keras.ops.dtype") {
    return Config::of_text(to_string(x.dtype()));
  }
  if (path == "len") return shape_of_tensor(x).item(0);
  if (path == "abs") return call_named("tf.abs", {argument}, {});
  if (path == "int" && x.rank() == 0 && is_integer(x.dtype())) return argument;  // An extent.
  return std::nullopt;
}

std::optional<Config> Python::call_built_in(Name path, const std::vector<Config>& arguments) {
  const Config all = Config::of_list(arguments);
  const Config& first = all.item(0);
  if (arguments.empty()) {
    if (path == "keras.backend.epsilon" || path == "keras.config.epsilon") {
      return Config::of_number(1e-7);
    }
    if (path == "keras.backend.floatx") return Config::of_text(to_string(layer_.float_type()));
    if (path == "keras.backend.image_data_format") return layer_.config["default_data_format"];
    return std::nullopt;
  }
  if (path == "range") return range_of(all);
  if (path == "slice") {
    return arguments.size() == 1 ? slice_of({}, first, {})
                                 : slice_of(first, all.item(1), all.item(2));
  }
  if (path == "pow" && arguments.size() == 2) return apply(Operator::power, first, all.item(1));
  if (path == "min" || path == "max") {
    const std::vector<Config> items = arguments.size() == 1 ? items_of(first) : arguments;
    const double sign = path == "min" ? 1 : -1;
    if (items.empty() || !std::ranges::all_of(items, is_number)) return std::nullopt;
    return *std::ranges::min_element(items, {}, [&](const Config& x) { return sign * x.number(); });
  }
  if (arguments.size() > 1) return std::nullopt;

  if (path == "list" || path == "tuple") return Config::of_list(items_of(first));
  if (first.is(Config::tensor)) return describe_tensor(path, first);
  if (is_number(first)) {
    if (path == "abs") return first.number() < 0 ? negate(first) : first;
    return apply_to_number(path, first);
  }
  if (!first.is(Config::list)) return std::nullopt;
  if (path == "len") return Config(Config::whole, std::ssize(first.items()));
  if (path != "sum" && path != "np.prod") return std::nullopt;
  Config total(Config::whole, path == "sum" ? 0 : 1);
  for (const Config& item : first.items()) {
    total = apply(path == "sum" ? Operator::add : Operator::multiply, total, item);
  }
  return total;
}

}  // namespace forerun::import::keras
