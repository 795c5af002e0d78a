#include "import/onnx/operators.h"

#include <map>

namespace forerun::import::onnx {
namespace {

struct Domain {
  int64_t last_opset;
  OperatorTable<Operator> operators;
};

const std::map<std::string_view, Domain>& domains() {
  static const std::map<std::string_view, Domain> all = {
      {"", {29, {attention_operators(),   control_operators(),      convolution_operators(),
                 elementwise_operators(), experimental_operators(), indexing_operators(),
                 loss_operators(),        movement_operators(),     normalization_operators(),
                 pooling_operators(),     product_operators(),      quantization_operators(),
                 random_operators(),      recurrent_operators(),    reduction_operators(),
                 resize_operators(),      sampling_operators(),     sequence_operators(),
                 signal_operators(),      text_operators()}}},
      {"com.microsoft",
       {1,
        {microsoft_attention_operators(), microsoft_block_operators(),
         microsoft_decoder_operators(), microsoft_expert_operators(), microsoft_fused_operators(),
         microsoft_quantized_operators(), microsoft_text_operators()}}},
      {"ai.onnx.ml",
       {5, {classical_operators(), encoder_operators(), svm_operators(), tree_operators()}}},
  };
  return all;
}

}  // namespace

const Operator* find_operator(std::string_view domain, std::string_view name) {
  const auto within = domains().find(domain);
  return within != domains().end() ? within->second.operators.find(name) : nullptr;
}

const Operator& in_opset(std::string_view domain, std::string_view name, int64_t version) {
  if (const int64_t last = domains().at(domain).last_opset; version < 1 || version > last) {
    unsupported("opset {} is not supported; opsets 1 to {} are", version, last);
  }
  if (domain.empty() && version < 7) {
    for (const Operator& early : early_operators()) {
      if (early.name == name) return early;
    }
  }
  return *find_operator(domain, name);
}

Results lower_as(std::string_view name, const Call& call) {
  const Operator& op = *find_operator("", name);
  call.ignore(op.ignored);
  return call.when(op.needs, op.lower);
}

std::string qualified_name(std::string_view domain, std::string_view name) {
  return fmt::format("{}{}{}", domain, domain.empty() ? "" : ".", name);
}

std::vector<std::string> operator_names() {
  std::vector<std::string> names;
  for (const auto& [domain, contents] : domains()) {
    contents.operators.append_names(names, qualified_name(domain, ""));
  }
  return names;
}

}  // namespace forerun::import::onnx
