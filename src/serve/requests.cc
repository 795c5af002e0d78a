#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>

#include "core/fail.h"
#include "io/bytes.h"
#include "serve/protocol.h"

namespace forerun::serve {
namespace {

using Json = nlohmann::json;
using Cells = std::vector<const Json*>;

// A parser's tree of nothing but brackets would take fifty times the memory of its text.
void check_depth(std::string_view json) {
  constexpr int deepest = Shape::max_rank + 8;
  int depth = 0;
  bool quoted = false;
  for (size_t at = 0; at < json.size(); ++at) {
    const char letter = json[at];
    if (letter == '\\') ++at;
    if (letter == '"') quoted = !quoted;
    if (quoted) continue;
    if (letter == ']' || letter == '}') --depth;
    if ((letter == '[' || letter == '{') && ++depth > deepest)
      misuse("the JSON is nested too deeply");
  }
}

// Null where it is absent.
const Json* find(const Json& object, const char* key, Json::value_t type) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return nullptr;
  if (found->type() != type) {
    misuse("\"{}\" is of the type {}, expected {}", key, found->type_name(),
           type == Json::value_t::number_unsigned ? "a count" : Json(type).type_name());
  }
  return &*found;
}

const Json& required(const Json& object, const char* key, Json::value_t type) {
  const Json* found = find(object, key, type);
  if (found == nullptr) misuse("\"{}\" is missing", key);
  return *found;
}

const Json& parameters_of(const Json& object) {
  static const Json none;
  const Json* parameters = find(object, "parameters", Json::value_t::object);
  for (const char* key : {"classification", "shared_memory_region"}) {
    if (parameters && parameters->contains(key))
      misuse("the parameter \"{}\" is not supported", key);
  }
  return parameters ? *parameters : none;
}

bool flag(const Json& parameters, const char* key, bool otherwise = false) {
  const Json* found = find(parameters, key, Json::value_t::boolean);
  return found ? found->get<bool>() : otherwise;
}

DType read_type(const std::string& name) {
  for (size_t code = 0; code < std::size(dtype_traits); ++code) {
    if (protocol_name(static_cast<DType>(code)) == name) return static_cast<DType>(code);
  }
  misuse("the datatype \"{}\" is unknown", name);
}

Shape read_shape(const Json& extents) {
  Shape shape;
  for (const Json& extent : extents) {
    if (!extent.is_number_unsigned() || extent.get<uint64_t>() > INT32_MAX) {
      misuse("the shape holds {}, expected a count", extent.dump());
    }
    shape.push_back(extent.get<int64_t>());
  }
  return shape;
}

void flatten(const Json& data, Cells& cells) {
  for (const Json& cell : data) cell.is_array() ? flatten(cell, cells) : cells.push_back(&cell);
}

bool read_cell(const Json& cell, DType /*dtype*/, std::string& text) {
  if (cell.is_string()) text = cell.get_ref<const std::string&>();
  return cell.is_string();
}

bool read_cell(const Json& cell, DType /*dtype*/, double& number) {
  if (cell.is_number()) {
    number = cell.get<double>();
    return true;
  }
  number = cell == "Infinity" ? HUGE_VAL : cell == "-Infinity" ? -HUGE_VAL : NAN;
  return !std::isnan(number) || cell == "NaN";
}

// It holds the bits of any integer that fits `dtype`.
bool read_cell(const Json& cell, DType dtype, uint64_t& bits) {
  if (!cell.is_number_integer() && !cell.is_boolean()) return false;
  bits = cell.is_boolean() ? uint64_t{cell.get<bool>()} : cell.get<uint64_t>();
  const bool is_signed = dtype_kind(dtype) == DTypeKind::signed_integer;
  const uint64_t most =
      dtype == DType::boolean ? 1 : UINT64_MAX >> (64 - 8 * size_of(dtype) + (is_signed ? 1 : 0));
  const bool negative = cell.type() == Json::value_t::number_integer && cell.get<int64_t>() < 0;
  return negative ? is_signed && ~bits <= most : bits <= most;
}

template <class T>
Tensor read_cells(const Cells& cells, DType dtype, const Shape& shape) {
  Tensor tensor(dtype_of<T>, shape);
  const std::span values = tensor.values<T>();
  for (size_t index = 0; index < cells.size(); ++index) {
    if (read_cell(*cells[index], dtype, values[index])) continue;
    misuse("element {} is {:.60}, expected {}", index, cells[index]->dump(), protocol_name(dtype));
  }
  return tensor.dtype() == dtype ? tensor : tensor.cast(dtype);
}

Tensor from_json(const Json& data, DType dtype, const Shape& shape) {
  Cells cells;
  flatten(data, cells);
  if (std::ssize(cells) != shape.count()) {
    misuse("it has {} elements, and its shape {} takes {}", cells.size(), shape, shape.count());
  }
  const auto read = dtype == DType::string ? read_cells<std::string>
                    : is_float(dtype)      ? read_cells<double>
                                           : read_cells<uint64_t>;
  return read(cells, dtype, shape);
}

std::string_view take(std::string_view& bytes, uint64_t count) {
  if (count > bytes.size()) misuse("its binary data is cut short");
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

Tensor from_binary(std::string_view bytes, DType dtype, const Shape& shape) {
  const size_t least = dtype == DType::string ? sizeof(uint32_t) : size_of(dtype);
  const auto count = static_cast<size_t>(shape.count());
  if (dtype == DType::string ? bytes.size() / least < count : bytes.size() != count * least) {
    misuse("{} bytes do not make {} {}", bytes.size(), protocol_name(dtype), shape);
  }
  if (dtype != DType::string) {
    const Tensor tensor = tensor_over(dtype, shape, std::as_bytes(std::span(bytes)));
    return tensor.owns_storage() ? tensor : tensor.clone();
  }
  Tensor tensor(dtype, shape);
  for (std::string& text : tensor.values<std::string>()) {
    uint32_t size = 0;
    std::memcpy(&size, take(bytes, sizeof size).data(), sizeof size);
    text = take(bytes, size);
  }
  if (!bytes.empty()) misuse("its binary data holds more strings than its shape {}", shape);
  return tensor;
}

// Takes its part off the front of `binary`.
NamedTensor read_input(const Json& input, std::string_view& binary) {
  const auto name = required(input, "name", Json::value_t::string).get<std::string>();
  try {
    const DType dtype =
        read_type(required(input, "datatype", Json::value_t::string).get<std::string>());
    const Shape shape = read_shape(required(input, "shape", Json::value_t::array));
    const Json* size =
        find(parameters_of(input), "binary_data_size", Json::value_t::number_unsigned);
    return {name, size ? from_binary(take(binary, size->get<uint64_t>()), dtype, shape)
                       : from_json(required(input, "data", Json::value_t::array), dtype, shape)};
  } catch (const Error& error) {
    misuse("input \"{}\": {}", name, error.what());
  }
}

std::vector<WantedOutput> read_outputs(const Json& root, const Model& model) {
  const bool binary = flag(parameters_of(root), "binary_data_output");
  std::vector<WantedOutput> outputs;
  const Json* listed = find(root, "outputs", Json::value_t::array);
  if (listed == nullptr || listed->empty()) {
    for (const TensorInfo& output : model.outputs())
      outputs.push_back({outputs.size(), output.name, binary});
    return outputs;
  }
  if (listed->size() > model.outputs().size())
    misuse("it asks for more outputs than the model has");
  for (const Json& output : *listed) {
    const auto name = required(output, "name", Json::value_t::string).get<std::string>();
    outputs.push_back(
        {model.output_index(name), name, flag(parameters_of(output), "binary_data", binary)});
  }
  return outputs;
}

// An id of 0 or "" stands for no sequence.
std::optional<Sequence> read_sequence(const Json& parameters) {
  constexpr size_t longest_id = 256;
  const auto id = parameters.find("sequence_id");
  if (id == parameters.end() || *id == 0 || *id == Json("")) return std::nullopt;
  if ((!id->is_string() && !id->is_number_unsigned()) || id->dump().size() > longest_id) {
    misuse("\"sequence_id\" must be a count, or a string of up to {} bytes", longest_id - 2);
  }
  return Sequence{id->dump(), flag(parameters, "sequence_start"), flag(parameters, "sequence_end")};
}

}  // namespace

size_t json_size(const Request& request) {
  const std::string_view text = request.header(json_length_header);
  size_t size = request.body.size();
  const auto [end, error] = std::from_chars(text.begin(), text.end(), size);
  if (!text.empty() && (error != std::errc() || end != text.end() || size > request.body.size())) {
    misuse("{} is \"{}\", and the body has {} bytes", json_length_header, text,
           request.body.size());
  }
  return size;
}

Inference read_inference(const Request& request, const Model& model) {
  std::string_view binary = request.body;
  const std::string_view text = take(binary, json_size(request));
  check_depth(text);
  Json root;
  try {
    root = Json::parse(text);
  } catch (const Json::exception& error) {
    misuse("the request is not JSON: {}", error.what());
  }

  std::vector<NamedTensor> inputs;
  for (const Json& input : required(root, "inputs", Json::value_t::array)) {
    if (inputs.size() > model.inputs().size() + model.ignored_inputs().size()) break;
    inputs.push_back(read_input(input, binary));
  }
  Inference inference{.inputs = model.arrange(inputs),
                      .outputs = read_outputs(root, model),
                      .sequence = read_sequence(parameters_of(root))};
  if (!binary.empty()) misuse("{} bytes of binary data belong to no input", binary.size());
  if (const Json* id = find(root, "id", Json::value_t::string))
    inference.id = id->get<std::string>();
  return inference;
}

}  // namespace forerun::serve
