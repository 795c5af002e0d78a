// The messages of the Open Inference Protocol, with its extensions for binary tensors and
// sequences.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "forerun/model.h"
#include "serve/message.h"

namespace forerun::serve {

struct WantedOutput {
  size_t index;
  std::string name;  // As the client called it.
  bool binary;
};

// The requests of one client to a stateful model.
struct Sequence {
  std::string id;
  bool starts = false;
  bool ends = false;
};

struct Inference {
  std::optional<std::string> id;
  std::vector<Tensor> inputs;  // In the model's order.
  std::vector<WantedOutput> outputs;
  std::optional<Sequence> sequence;
};

// "FP32", "BYTES"
std::string_view protocol_name(DType dtype);

inline constexpr const char* json_length_header = "Inference-Header-Content-Length";

// How much of the body is JSON. Binary tensors follow that.
size_t json_size(const Request& request);

// Throws a usage error for all that the protocol or the model does not allow.
Inference read_inference(const Request& request, const Model& model);

Response inference_response(const std::string& model_name, const Inference& inference,
                            std::span<const Tensor> outputs);
Response metadata_response(const std::string& model_name, const Model& model);

}  // namespace forerun::serve
