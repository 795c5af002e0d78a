// The fused operators that TensorFlow's graph optimiser and TensorFlow.js write, taken apart again.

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
    {"Add", 1},    {"AddV2", 1}, {"BiasAdd", 1}, {"Elu"},   {"FusedBatchNorm", 4},
    {"LeakyRelu"}, {"Prelu", 1}, {"Relu"},       {"Relu6"}, {"Sigmoid"},
    {"Tanh"}};

// Operands 0 and 1 are those of the product, and the rest belong to the parts in turn.
Value fused(std::string_view product, const Call& in) {
  in.ignore("num_args num_host_args");
  in.one_of("filter_format", {"HWIO"});
  const Attributes attributes{{"alpha", in.number("leakyrelu_alpha", 0.2)},
                              {"data_format", in.text("data_format", "NHWC")},
                              {"epsilon", in.number("epsilon", 1e-4)},
                              {"is_training", 0}};
  Value y = lower_operator(product, in, in.range(0, 2))[0];
  size_t next = 2;
  for (const std::string& name : in.texts("fused_ops")) {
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

Value fused_depthwise(const Call& in) { return fused("DepthwiseConv2dNative", in); }

}  // namespace

Operators fused_operators() {
  static constexpr Operator operators[] = {
      {"FusedDepthwiseConv2dNative", fused_depthwise},
      {"_FusedConv2D", [](const Call& in) { return fused("Conv2D", in); }},
      {"_FusedDepthwiseConv2dNative", fused_depthwise},
      {"_FusedMatMul", [](const Call& in) { return fused("MatMul", in); }},
  };
  return operators;
}

}  // namespace forerun::import::tensorflow
