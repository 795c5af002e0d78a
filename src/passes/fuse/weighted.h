// One view of the ops that have weights, a bias and an epilogue: Conv, ConvTranspose and MatMul.
#pragma once

#include <optional>

#include "graph/builder.h"
#include "graph/ops/products.h"
#include "graph/ops/spatial.h"

namespace forerun::passes {

struct Weighted {
  Value result;
  Value weights;
  Value bias;
  Value residual;
  Function activation;

  // The float32 node that computes `value`, if it is one of the three.
  static std::optional<Weighted> of(Value value) {
    const Node* node = value.producer();
    if (node == nullptr || value.dtype() != DType::float32) return std::nullopt;
    Weighted found{value, value.operand(1), value.operand(2), value.operand(3)};
    if (const auto* conv = node->op.as<op::Conv>()) {
      found.activation = conv->activation;
    } else if (const auto* product = node->op.as<op::MatMul>()) {
      found.activation = product->activation;
    } else if (const auto* transposed = node->op.as<op::ConvTranspose>()) {
      found.activation = transposed->activation;
      found.residual = {};
    } else {
      return std::nullopt;
    }
    return found;
  }

  bool is_linear() const { return !residual && activation.kind == Function::identity; }
  bool takes_residual() const { return is_linear() && result.op<op::ConvTranspose>() == nullptr; }

  // The node again, under its own layer's name, with the fields as they are now.
  Value rebuild() const {
    Builder& builder = result.builder();
    builder.set_layer(result.producer()->layer);
    const auto build = [&](auto op, Value last) {
      op.activation = activation;
      return apply(op, {result.operand(0), weights, bias, last});
    };
    if (const auto* conv = result.op<op::Conv>()) return build(*conv, residual);
    if (const auto* product = result.op<op::MatMul>()) return build(*product, residual);
    return build(*result.op<op::ConvTranspose>(), result.operand(3));
  }
};

}  // namespace forerun::passes
