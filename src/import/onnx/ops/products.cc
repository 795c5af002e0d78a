// Matrix products.
#include "graph/ops/products.h"
#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/common/ops/einsum.h"
#include "import/common/ops/linear_algebra.h"
#include "import/onnx/operators.h"

namespace forerun::import::onnx {
namespace {

Results lower_matmul(const Call& node) { return matmul(node[0], node[1]); }

Results lower_gemm(const Call& node) {
  const op::MatMul product{node.integer("transA", 0) != 0, node.integer("transB", 0) != 0};
  const float alpha = node.real("alpha", 1);
  const float beta = node.real("beta", 1);
  if (!is_float(node[0].dtype()) && (alpha != 1 || (beta != 1 && beta != 0))) {
    unsupported("alpha and beta other than 1 are not supported for {}", node[0].dtype());
  }
  Value y = apply(product, {node[0], node[1]});
  const Value c = node[2] && beta != 0 ? (beta == 1 ? node[2] : node[2] * beta) : Value();
  if (alpha != 1) {
    y = y * alpha;
  } else if (c && y.has_rank() && y.extent(-1) != Shape::free &&
             c.type().shape == Shape{y.extent(-1)}) {
    return apply(product, {node[0], node[1], c});
  }
  return c ? y + c : y;
}

Results lower_einsum(const Call& node) { return einsum(node.text("equation"), node.inputs()); }

// Every row meets every group and the chosen results are kept, as gathering a matrix for each row
// would take far more memory.
Results lower_grouped_matmul(const Call& node) {
  Value all = apply(op::MatMul{.transpose_b = node.integer("transB", 0) != 0}, {node[0], node[1]});
  if (node[3]) all = all + unsqueeze(node[3], {1});
  return apply(op::Gather{.axis = 1, .batch_axes = 1, .allow_negative = false},
               {transpose(all, {1, 0, 2}), node[2]});
}

Results lower_determinant(const Call& node) {
  return reduce(Reduction::product, determinant_factors(node[0]), {-1});
}

}  // namespace

Operators product_operators() {
  static constexpr Operator table[] = {
      {"Det", lower_determinant}, {"Einsum", lower_einsum},
      {"Gemm", lower_gemm},       {"GroupedMatMul", lower_grouped_matmul},
      {"MatMul", lower_matmul},
  };
  return table;
}

}  // namespace forerun::import::onnx
