// Sums, extremes, moments and norms.

#include <algorithm>
#include <cmath>
#include "import/common/ops/log_sum_exp.h"
#include "import/torch/ops/lowering.h"

namespace forerun::import::torch {
namespace {

Value over_axes(Call& call, Reduction reduction, Value x) {
  return reduce(reduction, x, listed_axes(call, "dim", x), call.flag("keepdim"));
}

Value summand(Call& call) { return cast(call[0], call.dtype("dtype", sum_dtype(call[0].dtype()))); }

template <Reduction reduction>
Value total(Call& call) {
  return over_axes(call, reduction, summand(call));
}

template <Reduction reduction>
Value extreme(Call& call) {
  return over_axes(call, reduction, call[0]);
}

template <Reduction reduction>
Value truth(Call& call) {
  const Value x = call.operand(0, DType::boolean);
  const Value result =
      call.has("dim") && call.integers("dim").empty() ? x : over_axes(call, reduction, x);
  return call[0].dtype() == DType::uint8 ? cast(result, DType::uint8) : result;
}

template <bool largest>
Value place_of_extreme(Call& call) {
  Value x = call[0];
  if (x.dtype() == DType::boolean) x = cast(x, DType::uint8);
  if (call.has("dim") && x.rank() > 0)
    return apply(op::ArgReduce{largest, call.axis("dim"), call.flag("keepdim")}, {x});
  const Value place = apply(op::ArgReduce{largest}, {reshape(x, Ints{-1})});
  return call.flag("keepdim") ? unsqueeze(place, axes_between(0, x.rank())) : place;
}

// It is (self), (self, other) or (self, dim, keepdim).
template <bool largest>
Result lower_extreme(Call& call) {
  if (call.item(1).is(Item::tensor)) {
    const Values in = call.promoted({call.item(0), call.item(1)});
    return largest ? maximum(in[0], in[1]) : minimum(in[0], in[1]);
  }
  const Value values = extreme < largest ? Reduction::max : Reduction::min > (call);
  return call.has("dim") ? Result(Values{values, place_of_extreme<largest>(call)}) : values;
}

// It is (self, unbiased) or (self, dim, unbiased or correction, keepdim).
template <bool takes_root, bool gives_mean>
Result lower_variance(Call& given) {
  Call call = given.item(1).is(Item::boolean) ? given.as("self unbiased") : given;
  const Value x = call[0];
  const Ints axes = listed_axes(call, "dim", x);
  const Value deviations = x - reduce(Reduction::mean, x, axes, true);
  Value variance = over_axes(call, Reduction::mean, deviations * deviations);
  if (const double correction = call.number("correction", call.number("unbiased", 1));
      correction != 0) {
    const Value extents = gather(shape_of(x), call.builder().integers(axes));
    const Value count = cast(reduce_all(Reduction::product, extents), DType::float64);
    variance = variance * cast(count / maximum(count - correction, 0), x.dtype());
  }
  const Value spread = takes_root ? map(Function::sqrt, variance) : variance;
  return gives_mean ? Result(Values{spread, over_axes(call, Reduction::mean, x)}) : spread;
}

Value lower_norm(Call& call) {
  const Value x = call.item(0).is(Item::complex) ? complex_magnitude(call) : summand(call);
  return vector_norm(x, call.number("p", 2), listed_axes(call, "dim", x), call.flag("keepdim"));
}

// Over two axes an order means a norm of the matrix, and only Frobenius's is that of a vector.
Value lower_linalg_norm(Call& call) {
  if (call.item("p").is(Item::text)) {
    call.choice("p", {"fro"});
    Call plain = call.with(1, Item());
    return lower_norm(plain);
  }
  if (call.has("p") && listed_axes(call, "dim", call[0]).size() > 1)
    unsupported("this norm of a matrix is not supported");
  return lower_norm(call);
}

template <Reduction reduction>
Value running(Call& call) {
  const Value x = summand(call);
  return x.rank() == 0 ? x : apply(op::Accumulate{reduction, call.axis("dim")}, {x});
}

template <bool logarithm>
Value lower_softmax(Call& call) {
  const DType dtype =
      call.flag("half_to_float") ? DType::float32 : call.dtype("dtype", call[0].dtype());
  const Value x = cast(call[0], dtype);
  if (x.rank() == 0) return full_like(x, logarithm ? 0 : 1);
  return apply(op::Softmax{call.axis("dim"), logarithm}, {x});
}

Value lower_safe_softmax(Call& call) {
  const Value weights = lower_softmax<false>(call);
  return select(not_equal(weights, weights), 0, weights);
}

Value lower_diff(Call& call) {
  const int axis = call.axis("dim", -1);
  Values parts = call.promoted({call.item("prepend"), call.item(0), call.item("append")});
  std::erase(parts, Value());
  Value x = concat(parts, axis);
  for (int64_t order =
           std::min(call.integer("n", 1), x.extent(axis) == Shape::free ? to_end : x.extent(axis));
       order > 0; --order) {
    const Function::Kind kind =
        x.dtype() == DType::boolean ? Function::not_equal : Function::subtract;
    x = map(kind, slice(x, axis, 1, to_end), slice(x, axis, 0, -1));
  }
  return x;
}

// (self, target, reduction), where that is none, the mean or the sum.
template <bool squares>
Value lower_loss(Call& call) {
  const Values in = call.promoted({call.item(0), call.item(1)});
  const Value gaps = in[0] - in[1], losses = squares ? gaps * gaps : map(Function::abs, gaps);
  const int64_t reduction = call.integer("reduction", 1);
  return reduction == 0 ? losses
                        : reduce_all(reduction == 1 ? Reduction::mean : Reduction::sum, losses);
}

Value lower_trace(Call& call) {
  const Value x = summand(call);
  return reduce_all(Reduction::sum,
                    select(equal(unsqueeze(positions(x, 0), {1}), positions(x, 1)), x, 0));
}

constexpr std::string_view variance_parameters = "self dim unbiased keepdim correction";

}  // namespace

Operators reduction_operators() {
  static constexpr Operator table[] = {
      {"_log_softmax", lower_softmax<true>, "self dim half_to_float"},
      {"_safe_softmax", lower_safe_softmax, "self dim dtype"},
      {"_softmax", lower_softmax<false>, "self dim half_to_float"},
      {"all", truth<Reduction::min>, "self dim keepdim"},
      {"amax", extreme<Reduction::max>, "self dim keepdim"},
      {"amin", extreme<Reduction::min>, "self dim keepdim"},
      {"aminmax",
       [](Call& call) {
         return Values{extreme<Reduction::min>(call), extreme<Reduction::max>(call)};
       },
       "self dim keepdim"},
      {"any", truth<Reduction::max>, "self dim keepdim"},
      {"argmax", place_of_extreme<true>, "self dim keepdim"},
      {"argmin", place_of_extreme<false>, "self dim keepdim"},
      {"count_nonzero",
       [](Call& call) {
         return over_axes(call, Reduction::sum, cast(not_equal(call[0], 0), DType::int64));
       },
       "self dim"},
      {"cumprod", running<Reduction::product>, "self dim dtype"},
      {"cumsum", running<Reduction::sum>, "self dim dtype"},
      {"diff", lower_diff, "self n dim prepend append"},
      {"frobenius_norm", lower_norm, "self dim keepdim"},
      {"l1_loss", lower_loss<false>, "self target reduction"},
      {"linalg_norm", lower_linalg_norm, "self p dim keepdim dtype"},
      {"linalg_vector_norm", lower_norm, "self p dim keepdim dtype"},
      {"log_softmax", lower_softmax<true>, "self dim dtype"},
      {"logsumexp",
       [](Call& call) {
         return log_sum_exp(to_float(call[0]), listed_axes(call, "dim", call[0]),
                            call.flag("keepdim"));
       },
       "self dim keepdim"},
      {"max", lower_extreme<true>, "self dim keepdim"},
      {"mean", total<Reduction::mean>, "self dim keepdim dtype", linear},
      {"min", lower_extreme<false>, "self dim keepdim"},
      {"mse_loss", lower_loss<true>, "self target reduction"},
      {"nansum",
       [](Call& call) {
         const Value x = summand(call);
         return over_axes(call, Reduction::sum, select(equal(x, x), x, 0));
       },
       "self dim keepdim dtype"},
      {"norm", lower_norm, "self p dim keepdim dtype"},
      {"prod", total<Reduction::product>, "self dim keepdim dtype"},
      {"softmax", lower_softmax<false>, "self dim dtype"},
      {"std", lower_variance<true, false>, variance_parameters},
      {"std_mean", lower_variance<true, true>, variance_parameters},
      {"sum", total<Reduction::sum>, "self dim keepdim dtype", linear},
      {"trace", lower_trace},
      {"var", lower_variance<false, false>, variance_parameters},
      {"var_mean", lower_variance<false, true>, variance_parameters},
  };
  return table;
}

Value vector_norm(Value x, double order, const Ints& axes, bool keep_axes) {
  const auto over = [&](Reduction reduction, Value terms) {
    return reduce(reduction, terms, axes, keep_axes);
  };
  if (order == 2) return map(Function::sqrt, over(Reduction::sum, x * x));
  if (order == 0) return over(Reduction::sum, cast(not_equal(x, 0), x.dtype()));
  const Value sizes = map(Function::abs, x);
  if (std::isinf(order)) return over(order > 0 ? Reduction::max : Reduction::min, sizes);
  return power(over(Reduction::sum, power(sizes, order)), 1 / order);
}

}  // namespace forerun::import::torch
