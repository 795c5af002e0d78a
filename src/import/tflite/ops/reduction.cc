// TFLite's operators that combine the elements along an axis: sums, norms, products, transforms.

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/control_flow.h"
#include "graph/ops/products.h"
#include "import/common/ops/fourier.h"
#include "import/common/ops/local_response.h"
#include "import/tensorflow/operators.h"
#include "import/tflite/operators.h"
#include "import/tflite/ops/fixed_point.h"

namespace forerun::import::tflite {
namespace {

template <Reduction reduction>
Values reduce_axes(Operator& op) {
  const bool keep_axes = op.options<schema::Reduce>().keep_axes();
  const Value result = defer({op.real(0)}, {op.raw(1)}, [keep_axes](const Values& in) {
    // An axis may be named twice.
    unsigned mask = 0;
    for (const int64_t axis : in[1].integers()) {
      if (in[0].rank() > 0) mask |= 1U << normalize_axis(axis, in[0].rank());
    }
    Ints axes;
    for (int axis = 0; axis < in[0].rank(); ++axis) {
      if ((mask >> axis & 1) != 0) axes.push_back(axis);
    }
    return reduce(reduction, in[0], axes, keep_axes);
  });
  return {op.nearest_even(result)};
}

template <bool largest>
Values find_extreme(Operator& op) {
  return tensorflow::lower_operator(largest ? "ArgMax" : "ArgMin", {}, {op.raw(0), op.raw(1)});
}

Values running_sum(Operator& op) {
  const auto& options = op.options<schema::Cumsum>();
  const op::Accumulate sum{Reduction::sum, op.integer(1), options.exclusive(), options.reverse()};
  return {apply(sum, {op.real(0)})};
}

Values scaled_softmax(Operator& op) {
  const float beta = op.options<schema::Softmax>().beta();
  return {softmax(beta == 1 ? op.real(0) : op.real(0) * beta)};
}

Values normalize_l2(Operator& op) {
  const Value x = op.real(0);
  const Value norm = map(Function::sqrt, reduce(Reduction::sum, x * x, {-1}, true));
  return {activate(op.options<schema::L2Norm>().activation(), x / maximum(norm, 1e-6))};
}

Values normalize_locally(Operator& op) {
  const auto& options = op.options<schema::LocalResponse>();
  return {normalize_local_response(
      op.real(0),
      {{-1}, options.radius(), options.radius(), options.bias(), options.alpha(), options.beta()})};
}

Values fully_connected(Operator& op) {
  const auto& options = op.options<schema::Dense>();
  if (options.weights_format() != 0) unsupported("weights format {}", options.weights_format());
  const Value weights = op.weights(1);
  if (weights.rank() != 2) invalid("the weights are {}, expected a matrix", weights.type());
  Value x = op.real(0);
  const bool is_matrix = x.has_rank() && x.rank() == 2 && x.extent(1) == weights.extent(1);
  if (!options.keep_axes() && !is_matrix) {
    x = reshape(x, concat({op.builder().integers({-1}), extent_of(weights, 1)}, 0));
  }
  const Value bias = op.bias(2);
  const Value product = apply(op::MatMul{.transpose_b = true},
                              {x, weights, bias && bias.rank() != 1 ? merge_axes(bias, 0) : bias});
  return {activate(options.activation(), product)};
}

Values batch_matmul(Operator& op) {
  const auto& options = op.options<schema::MatMul>();
  const op::MatMul product{options.transpose_a(), options.transpose_b()};
  // XNNPACK takes the products whose second factor is symmetric.
  if (const auto fixed = FixedPoint::of(op, {0, 1});
      fixed && op.subgraph().grid(op.input(1)).zero_point.number() != 0) {
    const Value sums = apply(product, {fixed->steps(0), fixed->steps(1)});
    return {fixed->result(
        rescale_twice(sums, double{fixed->scale(0)} * fixed->scale(1) / fixed->result_scale()))};
  }
  return {op.nearest_even(apply(product, {op.real(0), op.weights(1)}))};
}

Values real_fourier_2d(Operator& op) {
  const Ints lengths = op.raw(1).integers();
  if (lengths.size() != 2) invalid("the lengths are {}, expected two", list_text(lengths));
  const auto swap_axes = [](const Complex& x) {
    return Complex{move_axis(x.real, -1, -2), move_axis(x.imaginary, -1, -2)};
  };
  Complex x = fourier({op.real(0)}, lengths[1], lengths[1] / 2 + 1);
  if (lengths[0] != 1 || x.real.extent(-2) != 1) {
    x = swap_axes(fourier(swap_axes(x), lengths[0], lengths[0]));
  }
  return {x.real, x.imaginary};
}

Complex complex_operand(Operator& op) {
  const Complex x{op.subgraph().raw(op.input(0)), op.subgraph().imaginary(op.input(0))};
  if (!x.imaginary) invalid("the input is {}, expected complex64", x.real.type());
  return x;
}

Values magnitude(Operator& op) {
  const auto [real, imaginary] = complex_operand(op);
  return {map(Function::sqrt, real * real + imaginary * imaginary)};
}

}  // namespace

std::span<const Row> reduction_operators() {
  static constexpr Row table[] = {
      {"ARG_MAX", find_extreme<true>},
      {"ARG_MIN", find_extreme<false>},
      {"BATCH_MATMUL", batch_matmul},
      {"COMPLEX_ABS", magnitude},
      {"CUMSUM", running_sum},
      {"FULLY_CONNECTED", fully_connected},
      {"IMAG", [](Operator& op) { return Values{complex_operand(op).imaginary}; }},
      {"L2_NORMALIZATION", normalize_l2},
      {"LOCAL_RESPONSE_NORMALIZATION", normalize_locally},
      {"LOG_SOFTMAX",
       [](Operator& op) { return Values{apply(op::Softmax{.logarithm = true}, {op.real(0)})}; }},
      {"MEAN", reduce_axes<Reduction::mean>},
      {"REAL", [](Operator& op) { return Values{complex_operand(op).real}; }},
      {"REDUCE_ALL", reduce_axes<Reduction::min>},
      {"REDUCE_ANY", reduce_axes<Reduction::max>},
      {"REDUCE_MAX", reduce_axes<Reduction::max>},
      {"REDUCE_MIN", reduce_axes<Reduction::min>},
      {"REDUCE_PROD", reduce_axes<Reduction::product>},
      {"RFFT2D", real_fourier_2d},
      {"SOFTMAX", scaled_softmax},
      {"SUM", reduce_axes<Reduction::sum>},
  };
  return table;
}

}  // namespace forerun::import::tflite
