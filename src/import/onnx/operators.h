// The ONNX operators that Forerun knows. Each file of ops/ has a table of them.
#pragma once

#include <string>
#include <vector>

#include "import/onnx/call.h"

namespace forerun::import::onnx {

// The default domain.
Operators attention_operators();
Operators control_operators();
Operators convolution_operators();
Operators elementwise_operators();
Operators experimental_operators();
Operators indexing_operators();
Operators loss_operators();
Operators movement_operators();
Operators normalization_operators();
Operators pooling_operators();
Operators product_operators();
Operators quantization_operators();
Operators random_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators resize_operators();
Operators sampling_operators();
Operators sequence_operators();
Operators signal_operators();
Operators text_operators();
// Those of the default domain that meant something else before opset 7.
Operators early_operators();
// com.microsoft
Operators microsoft_attention_operators();
Operators microsoft_block_operators();
Operators microsoft_decoder_operators();
Operators microsoft_expert_operators();
Operators microsoft_fused_operators();
Operators microsoft_quantized_operators();
Operators microsoft_text_operators();
// ai.onnx.ml
Operators classical_operators();
Operators encoder_operators();
Operators svm_operators();
Operators tree_operators();

// Null if there is none.
const Operator* find_operator(std::string_view domain, std::string_view name);
// The row of a known operator in a file which imports `version` of the domain. Throws, as
// unsupported, on a version that Forerun does not know.
const Operator& in_opset(std::string_view domain, std::string_view name, int64_t version);
// Lowers a node as the operator of that name in the default domain.
Results lower_as(std::string_view name, const Call& call);

// "Conv", "com.microsoft.QGemm"
std::string qualified_name(std::string_view domain, std::string_view name);
std::vector<std::string> operator_names();

}  // namespace forerun::import::onnx
