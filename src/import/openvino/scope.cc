#include "import/openvino/scope.h"

#include <algorithm>

#include "graph/arithmetic.h"
#include "import/common/custom.h"
#include "import/openvino/means.h"
#include "import/openvino/operators.h"

namespace forerun::import::openvino {
namespace {

// The body of a loop is translated several times, so a small file could ask for any amount of work.
constexpr int64_t most_layers = 1'000'000;

// Attributes that the specification requires of current layers, and for which the lowerings have a
// default that is meant for legacy files.
void check_required(const IrLayer& layer) {
  constexpr std::pair<std::string_view, const char*> required[] = {{"concat", "axis"},
                                                                   {"elu", "alpha"},
                                                                   {"lrn", "bias"},
                                                                   {"mvn", "eps"},
                                                                   {"mvn", "normalize_variance"},
                                                                   {"onehot", "axis"},
                                                                   {"priorboxclustered", "offset"},
                                                                   {"regionyolo", "axis"},
                                                                   {"regionyolo", "do_softmax"},
                                                                   {"regionyolo", "end_axis"},
                                                                   {"softmax", "axis"},
                                                                   {"topk", "axis"},
                                                                   {"topk", "mode"}};
  for (const auto& [key, name] : required) {
    if (layer.key == key && text_of(layer.data, name).empty())
      invalid(R"(attribute "{}" is missing)", name);
  }
}

// OpenVINO's name for an output that has none in the file.
std::string default_name(const IrLayer& layer, size_t output) {
  return layer.outputs.size() == 1 ? layer.name : fmt::format("{}.{}", layer.name, output);
}

// Of several names, the layer's own, or else the first in the alphabet, as OpenVINO has it.
std::string tensor_name(const IrLayer& layer, size_t output) {
  const std::vector<std::string>& names = layer.outputs[output].names;
  if (names.empty()) return default_name(layer, output);
  const bool own = std::find(names.begin(), names.end(), layer.name) != names.end();
  return own && layer.is_parameter() ? layer.name : *std::min_element(names.begin(), names.end());
}

CustomLayer describe(const Call& call) {
  CustomLayer custom{.attributes = custom_attributes(call)};
  for (const pugi::xml_node blob : call.blobs()) {
    if (!blob.attribute("size").empty()) {
      custom.weights.emplace_back(blob.name(), call.blob(blob.name()).tensor());
    }
  }
  for (size_t index = 0; index < call.layer().outputs.size(); ++index) {
    const Shape& stated = call.declared(index);
    custom.outputs.push_back(
        {"", call.declared_type(index),
         call.is_reshaped() ? Shape::filled(stated.rank(), Shape::free) : stated});
  }
  return custom;
}

// A legacy network has no booleans, and a port that states its precision is stored in it.
Value as_legacy_result(const Call& call, size_t index, Value result) {
  const bool stated = !call.layer().outputs[index].precision.empty();
  return stated || result.dtype() == DType::boolean ? cast(result, call.declared_type(index))
                                                    : result;
}

// OpenVINO gives the outputs of these files one of two types, whatever their layers compute.
Value as_version_10_output(Value result) {
  if (Translator::is_refused(result)) return result;
  const bool is_wide_integer = is_integer(result.dtype()) && size_of(result.dtype()) >= 4;
  return cast(result, is_wide_integer ? DType::int32 : DType::float32);
}

}  // namespace

Scope::Scope(Session& session, const Network& network)
    : session_(session), network_(network), values_(network.layers.size()) {
  session.layer_count += 1 + std::ssize(network.layers);
  if (session.layer_count > most_layers) {
    fail(Error::Kind::limit, "the bodies expand to more than {} layers", most_layers);
  }
}

void Scope::translate(size_t index) {
  const IrLayer& layer = network_.layers[index];
  Values operands;
  for (const Port& port : layer.inputs) operands.push_back(value(*port.source));
  const Call call(*this, layer, operands);
  Translator& translator = session_.translator;
  const CustomOperator* custom = find_custom(translator.options(), {layer.kind});
  const Operator* known = find_operator(layer);
  const size_t count = layer.outputs.size();
  if (custom == nullptr && known == nullptr) {
    values_[index] = translator.unknown_layer(layer, operands, count);
    return;
  }
  values_[index] = translator.layer(layer, operands, std::max<size_t>(count, 1), [&] {
    if (custom != nullptr) {
      return apply_custom(*custom, describe(call), call.builder(), operands, count);
    }
    if (!network_.legacy) check_required(layer);
    Values results = known->lower(call);
    call.refuse_unread(*known);
    for (size_t output = 0; output < count; ++output) {
      if (output >= results.size()) {
        results.push_back(translator.layer(layer, {}, 1, [&]() -> Values {
          unsupported("its output {} is not supported", output);
        })[0]);
      } else if (network_.legacy && !Translator::is_refused(results[output])) {
        results[output] = as_legacy_result(call, output, results[output]);
      }
    }
    return results;
  });
}

std::vector<size_t> Scope::needed_for(const std::vector<Endpoint>& wanted) const {
  std::vector<bool> needed(values_.size());
  for (const Endpoint endpoint : wanted) needed[endpoint.layer] = true;
  std::vector<size_t> layers;
  for (auto at = network_.order.rbegin(); at != network_.order.rend(); ++at) {
    if (!needed[*at] || !values_[*at].empty()) continue;
    layers.push_back(*at);
    for (const Port& port : network_.layers[*at].inputs) needed[port.source->layer] = true;
  }
  std::reverse(layers.begin(), layers.end());
  return layers;
}

bool Scope::can_compute(const std::vector<Endpoint>& wanted) const {
  const std::vector<size_t> layers = needed_for(wanted);
  return std::none_of(layers.begin(), layers.end(),
                      [&](size_t index) { return network_.layers[index].is_parameter(); });
}

Values Scope::compute(const std::vector<Endpoint>& wanted) {
  for (const size_t index : needed_for(wanted)) {
    const IrLayer& layer = network_.layers[index];
    if (layer.is_parameter()) invalid("the port map gives no value to {}", layer);
    translate(index);
  }
  Values results;
  for (const Endpoint endpoint : wanted) results.push_back(value(endpoint));
  return results;
}

Value Scope::declare_input(const IrLayer& layer) {
  const std::string name = tensor_name(layer, 0);
  const Value input = session_.translator.try_input(name, [&] {
    const Call call(*this, layer, {});
    const DType dtype =
        call.has("element_type") ? computed_type(call.text("element_type")) : call.declared_type(0);
    return TensorInfo{name, dtype, call.shape(), {}, all_names(layer, 0)};
  });
  // Legacy layers take a picture of small integers as floats.
  return network_.legacy && size_of(input.dtype()) < 4 ? cast(input, DType::float32) : input;
}

// A tensor also goes by its layer's name, unless that is the name of some tensor.
std::vector<std::string> Scope::all_names(const IrLayer& layer, size_t output) const {
  std::vector<std::string> names = layer.outputs[output].names;
  for (const std::string& name : {default_name(layer, output), output == 0 ? layer.name : ""}) {
    if (!name.empty() && !tensor_names_.contains(name)) names.push_back(name);
  }
  return names;
}

void Scope::declare_names(size_t index) {
  const IrLayer& layer = network_.layers[index];
  for (size_t output = 0; output < layer.outputs.size(); ++output) {
    Value& value = values_[index][output];
    for (const std::string& name : all_names(layer, output)) {
      value = session_.translator.name(name, value);
    }
  }
}

void Scope::declare_outputs(int64_t version) {
  const auto declare = [&](Endpoint endpoint, std::vector<std::string> names = {}) {
    const IrLayer& producer = network_.layers[endpoint.layer];
    const std::string name =
        names.empty() ? tensor_name(producer, endpoint.output) : std::ranges::min(names);
    std::ranges::copy(all_names(producer, endpoint.output), std::back_inserter(names));
    session_.translator.output(
        name, version == 10 ? as_version_10_output(value(endpoint)) : value(endpoint), {}, names);
  };
  for (size_t index = 0; index < network_.layers.size(); ++index) {
    const IrLayer& layer = network_.layers[index];
    if (layer.key == "result") {
      declare(*layer.inputs[0].source, layer.inputs[0].names);
    } else if (network_.legacy && !layer.is_parameter()) {
      for (size_t output = 0; output < layer.outputs.size(); ++output) {
        if (!layer.outputs[output].is_read) declare({index, output});
      }
    }
  }
}

// A variable gets its next value even if that is refused, so that its readers report it.
void Scope::assign_variables() {
  for (const size_t index : network_.order) {
    const IrLayer& layer = network_.layers[index];
    const auto written = session_.variables.find(written_variable(layer));
    if (written == session_.variables.end() || values_[index].empty()) continue;
    const Value next = values_[index][0], read = written->second.at_start;
    session_.translator.state(
        written->second.state) = session_.translator.layer(layer, {next}, 1, [&] {
      if (next.dtype() != read.dtype() || (next.has_rank() && !read.shape().admits(next.shape()))) {
        invalid("it assigns {} to a variable of {}", next.type(), read.type());
      }
      // The extents that the variable fixes must also hold in a run.
      Ints shape(read.shape().begin(), read.shape().end());
      std::replace(shape.begin(), shape.end(), Shape::free, int64_t{0});
      return Values{reshape(next, shape)};
    })[0];
  }
}

void Scope::preprocess(pugi::xml_node element) {
  Values& input = values_[preprocessed_input(element, network_)];
  input = session_.translator.layer({"pre-process", "Subtract"}, input, 1, [&] {
    return Values{subtract_means(element, session_.weights, input[0])};
  });
}

void Scope::translate_model(int64_t version, pugi::xml_node preprocessing) {
  for (const IrLayer& layer : network_.layers) {
    for (const Port& port : layer.outputs)
      tensor_names_.insert(port.names.begin(), port.names.end());
  }
  for (size_t index = 0; index < network_.layers.size(); ++index) {
    if (!network_.layers[index].is_parameter()) continue;
    feed(index, declare_input(network_.layers[index]));
    declare_names(index);
  }
  if (!preprocessing.empty()) preprocess(preprocessing);
  for (const size_t index : network_.order) {
    const IrLayer& layer = network_.layers[index];
    if (layer.is_parameter() || layer.key == "result") continue;
    translate(index);
    declare_names(index);
  }
  assign_variables();
  declare_outputs(version);
}

}  // namespace forerun::import::openvino
