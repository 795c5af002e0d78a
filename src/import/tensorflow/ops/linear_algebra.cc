// The operators of tf.linalg that solve and factor square matrices.
#include "import/common/ops/linear_algebra.h"

#include "graph/control_flow.h"
#include "import/tensorflow/call.h"

namespace forerun::import::tensorflow {
namespace {

Value oriented(const Call& in, Value matrices) {
  if (!in.flag("adjoint")) return matrices;
  return defer({matrices}, {}, [](const Values& known) { return move_axis(known[0], -1, -2); });
}

// The batches of the two operands broadcast.
Value solve_triangular(const Call& in) {
  Builder& builder = in.builder();
  const bool lower = in.flag("lower", true);
  const Values band{in[0], builder.integers({lower ? -1 : 0}), builder.integers({lower ? 0 : -1})};
  const auto widened = [&](Value x, Value other) {
    return broadcast(x, concat({extents_of(other, 0, -2), builder.integers({1, 1})}, 0));
  };
  const Value triangle = oriented(in, lower_operator("MatrixBandPart", {}, band)[0]);
  return solve(widened(triangle, in[1]), widened(in[1], in[0]));
}

Values log_determinant(const Call& in) {
  const Value factors = determinant_factors(in[0]);
  return {reduce(Reduction::product, map(Function::sign, factors), {-1}),
          reduce(Reduction::sum, map(Function::log, map(Function::abs, factors)), {-1})};
}

Value cross_product(const Call& in) {
  const auto rolled = [&](Value x, const Ints& order) {
    return gather(x, in.builder().integers(order), -1);
  };
  return rolled(in[0], {1, 2, 0}) * rolled(in[1], {2, 0, 1}) -
         rolled(in[0], {2, 0, 1}) * rolled(in[1], {1, 2, 0});
}

}  // namespace

Operators linear_algebra_operators() {
  static constexpr Operator operators[] = {
      {"Cholesky", [](const Call& in) { return cholesky(in[0]); }},
      {"Cross", cross_product},
      {"LogMatrixDeterminant", log_determinant},
      {"MatrixDeterminant",
       [](const Call& in) { return reduce(Reduction::product, determinant_factors(in[0]), {-1}); }},
      {"MatrixInverse", [](const Call& in) { return invert(oriented(in, in[0])); }},
      {"MatrixSolve", [](const Call& in) { return solve(oriented(in, in[0]), in[1]); }},
      {"MatrixTriangularSolve", solve_triangular},
  };
  return operators;
}

}  // namespace forerun::import::tensorflow
