#include "import/onnx/operators.h"

#include <algorithm>
#include <map>

namespace forerun::import::onnx {
namespace {

struct Domain {
  int64_t last_opset;
  std::map<std::string_view, const Operator*> operators;

  Domain(int64_t last, std::initializer_list<Operators> tables) : last_opset(last) {
    for (const Operators table : tables) {
      for (const Operator& op : table) operators.emplace(op.name, &op);
    }
  }
};

const std::map<std::string_view, Domain>& domains() {
  static const std::map<std::string_view, Domain> all = {
      {"",
       {29,
        {attention_operators(), control_operators(), convolution_operators(),
         elementwise_operators(), experimental_operators(), indexing_operators(),
         movement_operators(), normalization_operators(), pooling_operators(), product_operators(),
         quantization_operators(), random_operators(), recurrent_operators(), reduction_operators(),
         resize_operators(), sampling_operators(), sequence_operators(), signal_operators()}}},
      {"com.microsoft",
       {1,
        {microsoft_attention_operators(), microsoft_fused_operators(),
         microsoft_quantized_operators()}}},
      {"ai.onnx.ml", {5, {classical_operators(), tree_operators()}}},
  };
  return all;
}

bool lists(std::string_view words, std::string_view word) {
  while (!words.empty()) {
    const size_t length = std::min(words.find(' '), words.size());
    if (words.substr(0, length) == word) return true;
    words.remove_prefix(std::min(length + 1, words.size()));
  }
  return false;
}

}  // namespace

const Operator* find_operator(std::string_view domain, std::string_view name) {
  const auto within = domains().find(domain);
  if (within == domains().end()) return nullptr;
  const auto found = within->second.operators.find(name);
  return found != within->second.operators.end() ? found->second : nullptr;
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
  const Operator& op = *domains().at("").operators.at(name);
  return call.when(op.needs, op.lower);
}

std::string qualified_name(std::string_view domain, std::string_view name) {
  return fmt::format("{}{}{}", domain, domain.empty() ? "" : ".", name);
}

std::vector<std::string> operator_names() {
  std::vector<std::string> names;
  for (const auto& [domain, contents] : domains()) {
    for (const auto& entry : contents.operators)
      names.push_back(qualified_name(domain, entry.first));
  }
  return names;
}

void check_attributes(const Operator& op, const Attributes& attributes) {
  // Hints in early opsets. The operators that have `is_test` refuse a 0.
  constexpr std::string_view idle = "consumed_inputs is_test output_sequence";
  for (const Attribute& attribute : attributes) {
    if (lists(idle, attribute.name)) continue;
    // The format keeps names that start with two underscores for the private notes of tools.
    if (!lists(op.attributes, attribute.name) && !attribute.name.starts_with("__")) {
      unsupported("the attribute {} is not supported", attribute.name);
    }
  }
}

}  // namespace forerun::import::onnx
