#include <array>

#include "core/fail.h"
#include "io/value_text.h"
#include "serve/protocol.h"

namespace forerun::serve {
namespace {

// Without its closing brace. A free extent is -1.
std::string open_description(const std::string& name, DType dtype, const Shape& shape) {
  std::string extents;
  for (const int64_t extent : shape)
    extents += fmt::format("{}{}", extents.empty() ? "" : ",", extent);
  return fmt::format(R"({{"name":{},"datatype":"{}","shape":[{}])", io::json_string(name),
                     protocol_name(dtype), extents);
}

// The protocol cannot say that a rank is open.
std::string describe(const std::vector<TensorInfo>& tensors) {
  std::string json;
  for (const TensorInfo& tensor : tensors) {
    if (!json.empty()) json += ',';
    json += open_description(tensor.name, tensor.dtype, tensor.shape.value_or(Shape{Shape::free}));
    json += '}';
  }
  return json;
}

// A string has its length before it, in four bytes.
void append_binary(std::string& bytes, const Tensor& tensor) {
  const Tensor dense = tensor.contiguous();
  if (dense.dtype() != DType::string) {
    bytes.append(static_cast<const char*>(dense.data()), dense.byte_count());
    return;
  }
  for (const std::string& text : dense.values<std::string>()) {
    const auto size = static_cast<uint32_t>(text.size());
    bytes.append(reinterpret_cast<const char*>(&size), sizeof size).append(text);
  }
}

}  // namespace

std::string_view protocol_name(DType dtype) {
  static constexpr std::array<std::string_view, std::size(dtype_traits)> names = {
      "FP16",  "FP32",   "FP64",   "INT8",   "INT16", "INT32", "INT64",
      "UINT8", "UINT16", "UINT32", "UINT64", "BOOL",  "BF16",  "BYTES"};
  return names[static_cast<size_t>(dtype)];
}

Response inference_response(const std::string& model_name, const Inference& inference,
                            std::span<const Tensor> outputs) {
  std::string json =
      fmt::format(R"({{"model_name":{},"model_version":"1",)", io::json_string(model_name));
  if (inference.id) json += R"("id":)" + io::json_string(*inference.id) + ",";
  json += R"("outputs":[)";
  std::string binary;
  bool has_binary = false;
  for (const WantedOutput& wanted : inference.outputs) {
    const Tensor& tensor = outputs[wanted.index];
    if (json.back() == '}') json += ',';
    json += open_description(wanted.name, tensor.dtype(), tensor.shape());
    if (wanted.binary) {
      const size_t before = binary.size();
      append_binary(binary, tensor);
      json += fmt::format(R"(,"parameters":{{"binary_data_size":{}}})", binary.size() - before);
      has_binary = true;
    } else {
      json += R"(,"data":)";
      io::append_json(json, tensor, io::Nesting::flat);
    }
    json += '}';
  }
  json += "]}";
  if (!has_binary) return {.body = std::move(json)};
  return {.body = json + binary,
          .content_type = "application/octet-stream",
          .headers = {{json_length_header, std::to_string(json.size())}}};
}

Response metadata_response(const std::string& model_name, const Model& model) {
  return {.body = fmt::format(
              R"({{"name":{},"versions":["1"],"platform":{},"inputs":[{}],"outputs":[{}]}})",
              io::json_string(model_name), io::json_string(model.format()),
              describe(model.inputs()), describe(model.outputs()))};
}

}  // namespace forerun::serve
