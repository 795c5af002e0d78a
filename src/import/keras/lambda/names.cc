// The modules, constants and attributes that a Lambda's code may name, and its calls of them.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "import/keras/functions/function.h"
#include "import/keras/lambda/python.h"

namespace forerun::import::keras {
namespace {

using Name = std::string_view;
using Renaming = std::pair<Name, Name>;

// clang-format off
// What people import under each name.
constexpr Renaming usual_globals[] = {
    {"K", "keras.backend"}, {"KB", "keras.backend"}, {"backend", "keras.backend"},
    {"keras", "keras"}, {"tf_keras", "keras"}, {"ops", "keras.ops"},
    {"activations", "keras.activations"}, {"applications", "keras.applications"},
    {"tf", "tf"}, {"ktf", "tf"}, {"tensorflow", "tf"}, {"nn", "tf.nn"},
    {"np", "np"}, {"numpy", "np"}, {"math", "np"},
};

constexpr Name built_ins[] = {"abs", "float", "int", "len", "list", "max", "min", "pow", "range",
                              "slice", "sum", "tuple"};

constexpr Name applications[] = {
    "convnext", "densenet", "efficientnet", "efficientnet_v2", "imagenet_utils",
    "inception_resnet_v2", "inception_v3", "mobilenet", "mobilenet_v2", "mobilenet_v3", "nasnet",
    "resnet", "resnet50", "resnet_v2", "vgg16", "vgg19", "xception"};

// Other ways to the same module, applied in this order. Some know Keras itself as K.
constexpr Renaming detours[] = {
    {"tensorflow", "tf"}, {"numpy", "np"}, {"math", "np"}, {"tf_keras", "keras"},
    {"tf.compat.v2", "tf"}, {"tf.compat.v1.keras", "keras"}, {"tf.python.keras", "keras"},
    {"tf.keras", "keras"}, {"keras.src", "keras"}, {"keras.backend.tf", "tf"},
    {"keras.backend.tensorflow_backend", "keras.backend"},
    {"keras.backend.backend", "keras.backend"},
    {"keras.backend.activations", "keras.activations"},
    {"keras.backend.applications", "keras.applications"}, {"keras.backend.ops", "keras.ops"},
    {"keras.activations.activations", "keras.activations"},
};

constexpr Name type_names[] = {"bool", "double", "float16", "float32", "float64", "int8", "int16",
                               "int32", "int64", "uint8", "uint16"};

// Theano's tensors have these for methods.
constexpr Renaming tensor_methods[] = {
    {"astype", "keras.backend.cast"}, {"get_shape", "keras.ops.shape"},
    {"max", "keras.backend.max"}, {"mean", "keras.backend.mean"}, {"min", "keras.backend.min"},
    {"sum", "keras.backend.sum"},
};
// clang-format on

bool is_among(std::span<const Name> names, Name name) {
  return std::ranges::find(names, name) != names.end();
}

Config reference_to(Name path) {
  Config reference = tagged("__name__");
  reference.set("path", Config::of_text(path));
  return reference;
}

Config method_of(const Config& object, Name path) {
  Config method = reference_to(path);
  method.set("self", object);
  return method;
}

std::optional<Config> constant_named(Name path) {
  const size_t dot = path.rfind('.');
  const Name module = path.substr(0, dot), name = path.substr(dot + 1);
  if (module.ends_with("image.ResizeMethod")) {
    return Config::of_text(lower_case(name.substr(0, name.find('_'))));
  }
  if (module != "np" && module != "tf" && module != "tf.dtypes" && module != "tf.compat.v1")
    return {};
  if (is_among(type_names, name)) return Config::of_text(name == "double" ? "float64" : name);
  if (name == "newaxis") return Config();
  if (name == "pi") return Config::of_number(std::numbers::pi);
  if (name == "e") return Config::of_number(std::numbers::e);
  if (name == "inf") return Config::of_number(HUGE_VAL);
  return std::nullopt;
}

}  // namespace

Config Python::of(Value value) {
  tensors_.push_back({value});
  return Config(Config::tensor, std::ssize(tensors_) - 1);
}

const Masked& Python::tensor(const Config& value) const {
  if (!value.is(Config::tensor)) unsupported("found {}, expected a tensor", type_of(value));
  return tensors_[value.tensor_index()];
}

std::vector<Config> Python::items_of(const Config& value) {
  if (value.is(Config::list)) return value.items();
  constexpr int64_t most_slices = 1024;
  const Value x = tensor(value).value;
  if (x.extent(0) == Shape::free || x.extent(0) > most_slices) {
    unsupported("its function goes through the slices of {}", x.type());
  }
  std::vector<Config> slices;
  for (int64_t index = 0; index < x.extent(0); ++index) slices.push_back(of(pick(x, 0, index)));
  return slices;
}

Config Python::global(Name name) const {
  if (name == "True" || name == "False") return Config::of_flag(name == "True");
  if (name == "None") return {};
  if (name == "Ellipsis") return tagged("__ellipsis__");
  if (is_among(built_ins, name)) return reference_to(name);
  if (is_among(applications, name)) return named(fmt::format("keras.applications.{}", name));
  const auto* usual = std::ranges::find(usual_globals, name, &Renaming::first);
  if (usual == std::end(usual_globals)) {
    unsupported(R"(its function uses "{}", which is not in the file)", name);
  }
  return named(std::string(usual->second));
}

Config Python::named(std::string path) const {
  for (const auto& [from, to] : detours) {
    if ((path + '.').starts_with(fmt::format("{}.", from))) path.replace(0, from.size(), to);
  }
  return constant_named(path).value_or(reference_to(path));
}

Config Python::attribute(const Config& object, Name name) {
  if (object["class_name"].equals("__name__") && !object.has("self")) {
    return named(fmt::format("{}.{}", object["path"].text(), name));
  }
  // A shape is a list here, an extent a number and a type its name.
  if (object.is(Config::list) && name == "as_list") return method_of(object, "list");
  if (object.is(Config::list) && (name == "rank" || name == "ndims")) {
    return call_named("len", {object}, {});
  }
  if (object.is(Config::whole) && name == "value") return object;
  if (object.is(Config::string) && (name == "base_dtype" || name == "name")) return object;
  if (object.is(Config::tensor)) {
    if (name == "shape" || name == "_keras_shape") return shape_of_tensor(tensor(object).value);
    if (name == "dtype" || name == "ndim") {
      return call_named(fmt::format("keras.ops.{}", name), {object}, {});
    }
    if (name == "T") return call_named("tf.transpose", {object}, {});
    const auto* method = std::ranges::find(tensor_methods, name, &Renaming::first);
    if (method != std::end(tensor_methods)) return method_of(object, method->second);
  }
  unsupported(R"(its function uses "{}" of {})", name, type_of(object));
}

Config Python::call(const Config& callee, std::vector<Config> positional, const Config& keywords) {
  const Config& kind = callee["class_name"];
  if (kind.equals("__name__")) {
    if (callee.has("self")) positional.insert(positional.begin(), callee["self"]);
    return call_named(callee["path"].text(), std::move(positional), keywords);
  }
  if (kind.equals("function")) {  // Keras 3 stores all but lambdas by name.
    const Name module = callee["module"].text("builtins"), name = callee.at("config").text();
    const std::string path =
        fmt::format("{}.{}", module.starts_with("tensorflow.") ? "tf" : module, name);
    if (!path.starts_with("tf") && !path.starts_with("keras.")) {
      unsupported(R"(the file has only the name of its function "{}")", name);
    }
    return call(named(path), std::move(positional), keywords);
  }
  if (kind.equals("__lambda__")) {
    constexpr int deepest = 16;
    if (++depth_ > deepest) unsupported("its function calls itself");
    Config result = interpret(*this, callee, std::move(positional), keywords);
    --depth_;
    return result;
  }
  if (callee.is(Config::string) && positional.size() == 1 && is_number(positional[0])) {
    return call_named(is_float(number_type(callee)) ? "float" : "int", positional, keywords);
  }
  unsupported("its function calls {}", type_of(callee));
}

// Three functions changed their meaning under the same name with TensorFlow 2.
std::string Python::path_in_its_version(std::string path) const {
  if (path == "keras.activations.hard_sigmoid" && !layer_.config["in_keras_3"].flag()) {
    return "keras.backend.hard_sigmoid";
  }
  const int64_t version = layer_.config["tensorflow_version"].integer(0);
  if (version == 2 ||
      (path != "tf.image.resize" && path != "tf.nn.dropout" && path != "tf.where")) {
    return path;
  }
  if (version == 0 && path != "tf.where") {
    unsupported("{} differs between TensorFlow 1 and 2, and the file may be of either", path);
  }
  return path.insert(3, "compat.v1.");
}

Config Python::call_named(std::string path, std::vector<Config> positional, Config keywords) {
  if (keywords.size() == 0) {
    if (std::optional<Config> result = call_built_in(path, positional)) return std::move(*result);
  }
  if (path == "np.array" || path == "np.asarray") path = "tf.constant";
  path = path_in_its_version(std::move(path));
  if (path.ends_with(".preprocess_input") && positional.size() < 2 && !keywords["data_format"]) {
    keywords.set("data_format", layer_.config["default_data_format"]);
  }
  const Values values = call_function(layer_, path, std::move(positional), keywords, tensors_);
  if (values.size() == 1 && !gives_list(path)) return of(values[0]);
  Config list(Config::list);
  for (const Value value : values) list.items().push_back(of(value));
  return list;
}

}  // namespace forerun::import::keras
