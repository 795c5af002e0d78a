#include "import/keras/functions/function.h"

#include <algorithm>

namespace forerun::import::keras {
namespace {

using Name = std::string_view;

// The names that TensorFlow 1 and Keras 1 had for arguments.
constexpr std::pair<Name, Name> old_keywords[] = {
    {"dim", "axis"},          {"dimension", "axis"},     {"reduction_indices", "axis"},
    {"squeeze_dims", "axis"}, {"keep_dims", "keepdims"},
};

bool remove_prefix(Name& text, Name prefix) {
  const bool found = text.starts_with(prefix);
  if (found) text.remove_prefix(prefix.size());
  return found;
}

std::optional<PythonFunction> find_in(std::initializer_list<PythonFunctions> parts, Name name) {
  for (const PythonFunctions part : parts) {
    const auto found = std::ranges::find(part, name, &PythonFunction::name);
    if (found != part.end()) return *found;
  }
  return std::nullopt;
}

// "compat.v1.nn.softmax" is "softmax". Other modules have other functions under the same names.
std::optional<PythonFunction> find_tensorflow_function(Name name) {
  for (const Name module : {"compat.v1.", "__operators__.", "math.", "nn.", "linalg.", "dtypes."}) {
    remove_prefix(name, module);
  }
  return find_in({tensorflow_operator_functions(), tensorflow_composed_functions(),
                  tensorflow_picture_functions(), tensorflow_signal_functions()},
                 name);
}

// The functions of `keras.ops` that work on each element are named after their nodes.
std::optional<PythonFunction> find_operation_function(Name name) {
  for (const Name module : {"numpy.", "nn.", "math.", "linalg.", "core."}) {
    remove_prefix(name, module);
  }
  if (const auto listed = find_in({operation_functions()}, name)) return listed;
  for (const LayerKind& kind : elementwise_operations()) {
    if (snake_case(std::string(kind.name)) == name) return {{name, node(kind.name), {"x1", "x2"}}};
  }
  return std::nullopt;
}

std::optional<PythonFunction> find_function(Name path) {
  if (remove_prefix(path, "tf.")) return find_tensorflow_function(path);
  if (remove_prefix(path, "keras.backend.")) return find_in({backend_functions()}, path);
  if (remove_prefix(path, "keras.ops.")) return find_operation_function(path);
  if (remove_prefix(path, "keras.")) return find_in({application_functions()}, path);
  return std::nullopt;
}

// The arguments by the names of their parameters.
Config bind_arguments(const PythonFunction& function, std::vector<Config> positional,
                      const Config& keywords) {
  if (positional.size() > function.parameters.size()) {
    unsupported("it is given {} arguments by position, and at most {} are supported",
                positional.size(), function.parameters.size());
  }
  Config bound(Config::dict);
  for (const Config& given : keywords.items()) bound.set(given.key(), given);
  for (const auto& [old_name, name] : old_keywords) {
    if (bound[old_name]) bound.rename(old_name, name);
  }
  for (size_t place = 0; const Parameter& parameter : function.parameters) {
    if (place < positional.size()) bound.set(parameter.name, std::move(positional[place++]));
    if (parameter.fallback && !bound.has(parameter.name)) {
      bound.set(parameter.name, Config(Config::whole, *parameter.fallback));
    }
  }
  return bound;
}

Values lower(const Call& caller, Name path, const PythonFunction& function, Config bound,
             std::vector<Masked> tensors) {
  const Target& target = function.target;
  if (target.kind == Target::function) {
    std::vector<Config> ordered;
    for (const Parameter& parameter : function.parameters) {
      ordered.push_back(bound.take(parameter.name));
    }
    return call_function(caller, target.name, std::move(ordered), bound, tensors);
  }
  const Name first = function.parameters.begin()->name;
  if (!bound.has(first)) invalid(R"(the argument "{}" is missing)", first);
  Arguments arguments;
  Config& head = arguments.positional.items().emplace_back(bound.take(first));
  // Most nodes want a tensor there, and Python makes one of a number or a list.
  const bool takes_list = first == "xs" || target.name == "Stack";
  if (target.kind == Target::node && !head.is(Config::tensor) && !bound.has("x2") && !takes_list) {
    tensors.push_back({caller.other(caller.layer, arguments, tensors).value(head)});
    head = Config(Config::tensor, std::ssize(tensors) - 1);
  }

  SavedLayer layer{.name = std::string(path), .class_name = std::string(target.name)};
  if (target.kind == Target::node) {
    layer.kind = find_operation(target.name);
    layer.is_operation = !path.starts_with("tf.");
    for (const Parameter& parameter : function.parameters) {
      if (parameter.other_name != nullptr) bound.rename(parameter.name, parameter.other_name);
    }
  }
  layer.config = std::move(bound);
  layer.config.record_reads([](Name key) { return key == "name" || key == "seed"; });
  Call call = caller.other(layer, arguments, std::move(tensors));
  if (target.kind == Target::node) return values_of(call.lower());
  Values results = target.kind == Target::raw ? lower_raw(call, function) : target.lower(call);
  layer.config.refuse_unread();
  return results;
}

}  // namespace

Values call_function(const Call& caller, Name path, std::vector<Config> positional,
                     const Config& keywords, const std::vector<Masked>& tensors) {
  const std::optional<PythonFunction> function = find_function(path);
  if (!function) unsupported("the function {} is not supported", path);
  try {
    return lower(caller, path, *function,
                 bind_arguments(*function, std::move(positional), keywords), tensors);
  } catch (const Error& error) {
    if (function->target.kind == Target::function) throw;
    throw error.within(std::string(path));
  }
}

bool gives_list(Name path) { return path.ends_with(".split") || path.ends_with(".unstack"); }

std::string in_capitals(Name word) {
  std::string capitals(word);
  for (char& letter : capitals) letter = static_cast<char>(letter & ~0x20);
  return capitals;
}

}  // namespace forerun::import::keras
