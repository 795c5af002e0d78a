// Mixtures of experts. Each token's experts are picked with a Gather, which a back end fuses into
// the product.
#include <cmath>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/products.h"
#include "import/onnx/microsoft/blocks.h"
#include "import/onnx/operators.h"

namespace forerun::import::onnx {
namespace {

struct Layers {
  Value weights;  // [experts, outputs, inputs]
  Value biases;   // [experts, outputs]?

  // x is [tokens, 1 or chosen, 1, inputs].
  Value operator()(Value x, Value chosen) const {
    const Value y =
        apply(op::MatMul{.transpose_b = true}, {x, gather(cast(weights, DType::float32), chosen)});
    return biases ? y + unsqueeze(gather(cast(biases, DType::float32), chosen), {2}) : y;
  }
};

// `linear` is the third layer's result, if there is one.
Value activate(const Call& node, Value x, Value linear) {
  constexpr int swiglu = 4;
  const int kind = node.choice("activation_type", {"relu", "gelu", "silu", "identity", "swiglu"});
  if (kind != swiglu) {
    const Function functions[] = {Function::relu(), {Function::gelu_tanh}, {Function::swish}, {}};
    return linear ? map(functions[kind], x) * linear : map(functions[kind], x);
  }
  Values halves{x, linear};
  if (const int64_t fusion = node.integer("swiglu_fusion", 0); !linear) {
    halves =
        fusion == 2 ? split(x, 3, 2) : Values{slice(x, 3, 0, to_end, 2), slice(x, 3, 1, to_end, 2)};
  }
  const float limit = node.real("swiglu_limit", INFINITY);
  const Value gate = clamp(halves[0], -INFINITY, limit);
  return gate * sigmoid(gate * node.real("activation_alpha", 1)) *
         (clamp(halves[1], -limit, limit) + node.real("activation_beta", 0));
}

Value mix(const Call& node, const Layers& up, const Layers& down, const Layers& third,
          bool normalizes) {
  if (node.flag("use_sparse_mixer") || node.flag("swiglu_limit_after_activation")) {
    unsupported("use_sparse_mixer and swiglu_limit_after_activation are not supported");
  }
  Builder& builder = node.builder();
  const Value x =
      reshape(cast(node[0], DType::float32), builder.integers({-1, 1, 1, up.weights.extent(2)}));
  const Values best = builder.add(op::TopK{}, {softmax(cast(node[1], DType::float32)),
                                               builder.integers({node.integer("k", 1)})});
  const Value shares = normalizes ? best[0] / reduce(Reduction::sum, best[0], {1}, true) : best[0];
  const Value hidden = activate(node, up(x, best[1]), third.weights ? third(x, best[1]) : Value());
  const Value y = reduce(Reduction::sum, down(hidden, best[1]) * unsqueeze(shares, {2, 3}), {1});
  return cast(reshape(y, shape_of(node[0])), node[0].dtype());
}

Results lower_moe(const Call& node) {
  return mix(node, {node[2], node[3]}, {node[4], node[5]}, {node[6], node[7]},
             node.flag("normalize_routing_weights"));
}

// Each layer is (bytes, scales, biases), and the zero points of all three come last.
Results lower_quantized_moe(const Call& node) {
  node.refuse_inputs({14, 15, 16});
  node.choice("quant_type", {"int"});
  if (node.integer("weights_prepacked", -1) > 0) {
    unsupported("weights that are packed for CUDA are not supported; export the model for the CPU");
  }
  const auto layers = [&](size_t index) -> Layers {
    const Value bytes = node[2 + 3 * index], zero_points = node[11 + index];
    const int64_t bits = node.integer(fmt::format("fc{}_expert_weight_bits", index + 1),
                                      node.integer("expert_weight_bits", 4));
    if (!bytes) return {};
    const Value scales = node[3 + 3 * index];
    if (bits < 1 || (zero_points && scales.rank() == 2 && bits != 8)) {
      unsupported("experts of {} bits with these zero points are not supported", bits);
    }
    const Shape shape{bytes.extent(0), bytes.extent(1),
                      checked_multiply(bytes.extent(2), 8) / bits};
    const int64_t block = scales.rank() == 3 ? node.integer("block_size") : shape[2];
    const PackedBlocks blocks{bytes, scales, zero_points,
                              bits,  block,  node.integer("accuracy_level", 0) == 4};
    return {blocks.dequantized(shape), node[4 + 3 * index]};
  };
  // On a CPU, ONNX Runtime always makes the shares of the chosen experts add up to 1.
  node.ignore("normalize_routing_weights");
  return mix(node, layers(0), layers(1), layers(2), true);
}

}  // namespace

Operators microsoft_expert_operators() {
  static constexpr Operator table[] = {
      {"MoE", lower_moe, "activation_alpha activation_beta swiglu_fusion swiglu_limit"},
      {"QMoE", lower_quantized_moe,
       "activation_alpha activation_beta block_size swiglu_fusion swiglu_limit"},
  };
  return table;
}

}  // namespace forerun::import::onnx
