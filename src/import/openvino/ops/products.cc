// Matrix products.
#include "graph/ops/products.h"

#include <limits>

#include "import/common/ops/einsum.h"
#include "import/common/ops/linear_algebra.h"
#include "import/common/ops/lookup.h"
#include "import/openvino/operators.h"

namespace forerun::import::openvino {
namespace {

// A vector is never transposed.
Value product(const Call& call) {
  const auto transposes = [&](const char* name, Value operand) {
    return call.flag(name) && (!operand.has_rank() || operand.rank() > 1);
  };
  return apply(op::MatMul{transposes("transpose_a", call[0]), transposes("transpose_b", call[1])},
               {call[0], call[1]});
}

Value scaled_product(const Call& call) {
  const Value scaled = product(call) * call.real("alpha", 1);
  return call.optional(2) ? scaled + call[2] * call.real("beta", 1) : scaled;
}

// The trailing axes that the weights cover are flattened.
Value fully_connected(const Call& call) {
  const int64_t outputs = call.integer("out-size");
  if (outputs < 1) invalid("its out-size is {}", outputs);
  const Value weights = reshape(call.optional(1) ? call[1] : call.weights(), {outputs, -1});
  const Value bias = call.optional(2) ? reshape(call[2], Ints{-1}) : call.blob("biases");
  const Value x = call[0];
  const bool by_rows = x.rank() == 3 && call.declared().rank() == 3;
  const Value result =
      apply(op::MatMul{.transpose_b = true}, {by_rows ? x : merge_axes(x, 1), weights, bias});
  return unsqueeze(result, axes_from(result.rank(), call.declared().rank()));
}

// Spelt in plain ops, from which a pass recovers the fused one.
Value attention(const Call& call) {
  const Value query = call[0], key = call[1];
  const DType dtype = query.dtype();
  const Value scale =
      call.optional(4) ? call[4] : map(Function::rsqrt, cast(extent_of(query, -1), dtype));
  Value scores = apply(op::MatMul{.transpose_b = true}, {query, key}) * scale;
  Value mask = call.optional(3);
  if (call.flag("causal")) {
    mask = less_equal(count_up(extent_of(key, -2)), unsqueeze(count_up(extent_of(query, -2)), {1}));
  }
  if (mask && mask.dtype() == DType::boolean) {
    mask = select(mask, call.builder().scalar(dtype, 0), -std::numeric_limits<double>::infinity());
  }
  if (mask) scores = scores + mask;
  if (!call.optional(5)) return matmul(softmax(scores), call[2]);
  // A sink is one more score in each row, whose share is dropped.
  const Value sink = broadcast(call[5], shape_of(slice(scores, -1, 0, 1)));
  return matmul(slice(softmax(concat({scores, sink}, -1)), -1, 0, -1), call[2]);
}

Value inverse(const Call& call) {
  return invert(call.flag("adjoint") ? move_axis(call[0], -1, -2) : call[0]);
}

}  // namespace

Operators product_operators() {
  static constexpr Operator table[] = {
      {"Einsum", [](const Call& call) { return einsum(call.text("equation"), call.operands()); }},
      {"FullyConnected", fully_connected},
      {"Gemm", scaled_product, "beta"},
      {"InnerProduct", fully_connected},
      {"Inverse", inverse},
      {"MatMul", product},
      {"ScaledDotProductAttention", attention},
  };
  return table;
}

}  // namespace forerun::import::openvino
