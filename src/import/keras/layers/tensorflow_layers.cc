// TensorFlowOpLayer: a NodeDef in protobuf's JSON form, with its constant operands beside it.
#include "import/keras/layers/tensorflow_layers.h"

namespace forerun::import::keras {
namespace {

std::string from_base64(const Config& encoded) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  uint32_t bits = 0;
  int bit_count = 0;
  for (const char digit : encoded.text()) {
    if (digit == '=') break;
    if (digits.find(digit) == std::string_view::npos) encoded.expected("base64");
    bits = bits << 6 | static_cast<uint32_t>(digits.find(digit));
    bit_count += 6;
    if (bit_count >= 8) bytes += static_cast<char>(bits >> (bit_count -= 8));
  }
  return bytes;
}

// Protobuf writes 64-bit integers as strings.
int64_t integer_from(const Config& value) {
  return value.is(Config::string) ? Config::parse(value.text()).integer() : value.integer();
}

// "DT_INT32" is int32.
DType type_from(const Config& value) {
  std::string name = value.text().substr(value.text().find('_') + 1);
  for (char& letter : name) letter = static_cast<char>(letter | 0x20);  // To lower case.
  return name == "half" || name == "double" ? DType::float32 : number_type(Config::of_text(name));
}

// Nothing for the kinds that no lowering reads, such as shapes.
std::optional<Attributes::Content> attribute_from(const Config& value) {
  if (value.has("b")) return int64_t{value["b"].flag()};
  if (value.has("i")) return integer_from(value["i"]);
  if (value.has("f")) return value["f"].number();
  if (value.has("s")) return from_base64(value["s"]);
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
      operands.push_back(wide && is_integer(value.dtype()) ? call.value(constant, DType::int64)
                                                           : value);
    } else if (tensor != call.inputs().end()) {
      operands.push_back((tensor++)->value);
    } else {
      constants.expected("a dictionary by the places of operands");
    }
  }
  if (operands.empty()) invalid("the operator has no operands");
  return tensorflow::lower_operator(type, Attributes(attributes), operands);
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
