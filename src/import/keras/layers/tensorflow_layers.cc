// The layers in which Keras 2 wraps TensorFlow's operators and functions.
#include "import/common/base64.h"
#include "import/keras/functions/function.h"
#include "import/tensorflow/operators.h"

namespace forerun::import::keras {
namespace {

// Protobuf writes 64-bit integers as strings.
int64_t integer_from(const Config& value) {
  return value.is(Config::string) ? Config::parse(value.text()).integer() : value.integer();
}

// "DT_INT32" is int32.
DType type_from(const Config& value) {
  std::string name = value.text().substr(value.text().find('_') + 1);
  for (char& letter : name) letter = static_cast<char>(letter | 0x20);  // To lower case.
  return name == "half" ? DType::float32 : number_type(Config::of_text(name));
}

// Nothing for the kinds that no lowering reads, such as shapes.
std::optional<Attributes::Content> attribute_from(const Config& value) {
  if (value.has("b")) return int64_t{value["b"].flag()};
  if (value.has("i")) return integer_from(value["i"]);
  if (value.has("f")) return value["f"].number();
  if (value.has("s")) return decode_base64(value["s"].text());
  if (value.has("type")) return type_from(value["type"]);
  if (!value.has("list")) return std::nullopt;
  if (const Config& floats = value["list"]["f"]) {
    std::vector<double> numbers;
    for (const Config& number : floats.items()) numbers.push_back(number.number());
    return numbers;
  }
  Ints integers;
  for (const Config& number : value["list"]["i"].items()) integers.push_back(integer_from(number));
  return integers;
}

// TensorFlowOpLayer: a NodeDef in protobuf's JSON form, with its constant operands beside it.
Results tensorflow_operator(Call& call) {
  const Config& node = call.config.at("node_def");
  const std::string& type = node.at("op").text();
  if (!tensorflow::has_operator(type)) unsupported("the operator {} is not supported", type);
  std::vector<Attributes::Entry> attributes;
  for (const Config& entry : node["attr"].items()) {
    if (auto value = attribute_from(entry)) attributes.push_back({entry.key(), std::move(*value)});
  }

  // The constants are listed by their place among the operands, and have lost their types.
  const Config& constants = call.config["constants"];
  const bool wide = node["attr"]["T"]["type"].equals("DT_INT64");
  Values operands;
  auto tensor = call.inputs().begin();
  for (size_t place = 0; place < constants.size() + call.inputs().size(); ++place) {
    if (const Config& constant = constants[std::to_string(place)]) {
      const Value value = call.value(constant);
      const DType dtype = is_float(value.dtype())             ? call.float_type()
                          : wide && is_integer(value.dtype()) ? DType::int64
                                                              : value.dtype();
      operands.push_back(dtype == value.dtype() ? value : call.value(constant, dtype));
    } else if (tensor != call.inputs().end()) {
      operands.push_back((tensor++)->value);
    } else {
      constants.expected("a dictionary by the places of operands");
    }
  }
  if (operands.empty()) invalid("the operator has no operands");
  const Attributes all(attributes);
  for (const Config& entry : node["attr"].items()) {
    // Most types only repeat the operands', and a name with an underscore is a note.
    if (entry.has("type") || entry.key().starts_with('_')) all.ignore(entry.key());
  }
  return tensorflow::lower_node(type, all, operands);
}

// TFOpLambda and SlicingOpLambda: a call of one of TensorFlow's Python functions, by name.
Results tensorflow_function(Call& call) {
  return call_function(call, "tf." + call.config.at("function").text(), {call.argument(0, "")},
                       call.keywords(), call.tensors());
}

}  // namespace

LayerKinds tensorflow_layers() {
  static constexpr LayerKind kinds[] = {
      {"SlicingOpLambda", tensorflow_function},
      {"TensorFlowOpLayer", tensorflow_operator},
      {"TFOpLambda", tensorflow_function},
  };
  return kinds;
}

}  // namespace forerun::import::keras
