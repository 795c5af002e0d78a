// The fused operators that TensorFlow's graph optimiser writes, taken apart again.

#include <algorithm>

#include "graph/arithmetic.h"
#include "import/tensorflow/call.h"

namespace forerun::import::tensorflow {
namespace {

struct Part {
  std::string_view name;
  size_t operand_count = 0;  // Beside the result so far.
};

// These are operators in their own right.
constexpr Part parts[] = {
    {"Add", 1},    {"AddV2", 1}, {"BiasAdd", 1}, {"Elu"},     {"FusedBatchNorm", 4},
    {"LeakyRelu"}, {"Relu"},     {"Relu6"},      {"Sigmoid"}, {"Tanh"}};

// Operands 0 and 1 are those of the product, and the rest belong to the parts in turn.
Value fused(std::string_view product, const Call& in) {
  Attributes attributes = in.attributes;
  attributes["is_training"] = int64_t{0};
  attributes["alpha"] = double{in.real("leakyrelu_alpha", 0.2F)};
  Value y = lower_operator(product, attributes, in.range(0, 2))[0];
  size_t next = 2;
  const std::string listed = in.text("fused_ops");
  for (std::string_view rest = listed; !rest.empty();) {
    const std::string_view name = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(name.size() + 1, rest.size()));
    if (name == "GeluExact" || name == "GeluApproximate") {
      y = map(name == "GeluExact" ? Function::gelu : Function::gelu_tanh, y);
      continue;
    }
    const Part* part = std::ranges::find(parts, name, &Part::name);
    if (part == std::end(parts)) unsupported("a fused {} is not supported", name);
    Values operands{y};
    while (operands.size() <= part->operand_count) operands.push_back(in[next++]);
    y = lower_operator(name, attributes, operands)[0];
  }
  return y;
}

constexpr Operator operators[] = {
    {"_FusedConv2D", [](const Call& in) { return fused("Conv2D", in); }},
    {"_FusedDepthwiseConv2dNative",
     [](const Call& in) { return fused("DepthwiseConv2dNative", in); }},
    {"_FusedMatMul", [](const Call& in) { return fused("MatMul", in); }},
};

}  // namespace

Operators fused_operators() { return operators; }

}  // namespace forerun::import::tensorflow
