// The Lambda layer, whose function is read as data and translated into ops.
#include "import/keras/lambda/python.h"

namespace forerun::import::keras {
namespace {

Config masks_of(Python& python, const Config& inputs) {
  if (!inputs.is(Config::list) && !inputs.is(Config::tensor)) return {};
  if (inputs.is(Config::tensor)) {
    const Value mask = python.tensor(inputs).mask;
    return mask ? python.of(mask) : Config();
  }
  Config masks(Config::list);
  for (const Config& input : inputs.items()) masks.items().push_back(masks_of(python, input));
  return masks;
}

// `key` is that of a function in the config. It gets what is `offered` if it has such parameters.
Config call_stored(Python& python, const Config& config, const std::string& key,
                   std::vector<Config> positional, const Config& keywords, const Config& offered) {
  const Config& function = config.at(key);
  if (config[key + "_type"].equals("function")) {
    unsupported("the file has only the name of its function {}", function);
  }
  if (function["class_name"].equals("function")) {
    return python.call(function, std::move(positional), keywords);
  }
  return interpret(python, function, std::move(positional), keywords, offered);
}

Results translate(Call& call) {
  Python python(call);
  const Config& inputs = call.as_called();
  Config offered(Config::dict), arguments(Config::dict);
  offered.set("training", Config::of_flag(call.training));
  offered.set("mask", masks_of(python, inputs));
  if (call.config["arguments"]) arguments = call.config["arguments"];
  Config result = call_stored(python, call.config, "function", {inputs}, arguments, offered);

  if (result.is(Config::tensor)) result = Config::of_list({result});
  if (!result.is(Config::list) || result.size() == 0) {
    unsupported("its function gives {}, expected tensors", type_of(result));
  }
  // A tensor that is handed on as it is keeps its mask, except where Keras copies it.
  Results results;
  for (const Config& item : result.items()) results.push_back(python.tensor(item));
  if (!call.config["mask"]) {
    if (!call.config["copies_outputs"].flag()) return results;
    return values_of(results);
  }
  Config masks = call_stored(python, call.config, "mask", {inputs, offered["mask"]}, {}, {});
  if (!masks.is(Config::list)) masks = Config::of_list({masks});
  for (size_t index = 0; index < results.size(); ++index) {
    const Config& mask = masks.item(index);
    results[index].mask = mask ? cast(python.tensor(mask).value, DType::boolean) : Value();
  }
  return results;
}

Results lambda(Call& call) {
  try {
    return translate(call);
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::limit) throw;
    // Whatever went wrong, Python may well run the function.
    unsupported("{}; {}, or pass an extension with the layer's name (--extension LIB)",
                error.what(), export_advice);
  }
}

}  // namespace

LayerKinds lambda_layers() {
  static constexpr LayerKind kinds[] = {
      {"Lambda", lambda, 0, weights_of<0>, "function", "module output_shape* mask_*"},
  };
  return kinds;
}

}  // namespace forerun::import::keras
