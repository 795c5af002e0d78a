#include "import/common/ops/linear_algebra.h"

#include <cmath>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/control_flow.h"
#include "import/common/ops/lookup.h"

namespace forerun::import {
namespace {

// The matrices as [batch, rows, columns].
Value as_batch(Value x) {
  if (!is_float(x.dtype())) invalid("the matrices are {}, expected a float type", x.dtype());
  const Value count = reduce(Reduction::product, extents_of(x, 0, -2), {0}, true);
  return reshape(x, concat({count, extents_of(x, -2)}, 0));
}

// Calls `step` with each row's number as an int64 [1], and with what it gave for the row before.
Values for_each_row(Values state, FunctionRef<Values(Value, const Values&)> step) {
  const Value count = extent_of(state[0], 1);
  state.push_back(count.builder().integers({0}));
  return while_loop(
      state, [&](const Values& now) { return less(now.back(), count); },
      [&](const Values& now) {
        Values next = step(now.back(), now);
        next.push_back(now.back() + 1);
        return next;
      });
}

// Gauss and Jordan's elimination of [a b], with partial pivoting. Gives [1 x], and the pivots with
// their signs turned where rows were swapped.
Values eliminate(Value matrices) {
  const Value rows = count_up(extent_of(matrices, 1));
  return for_each_row({matrices, pick(matrices, 2, 0)}, [&](Value k, const Values& now) {
    const Value sizes = map(Function::abs, squeeze(gather(now[0], k, 2), {2}));
    const Value best = apply(op::ArgReduce{.keep_axis = true}, {select(less(rows, k), -1, sizes)});
    const Value is_own = equal(rows, k);
    const Value order = select(is_own, best, select(equal(rows, best), k, rows));
    const Value swapped = apply(op::Gather{.axis = 1, .batch_axes = 1}, {now[0], order});
    const Value row = gather(swapped, k, 1);
    const Value pivot = gather(row, k, 2);
    const Value scaled = row / select(equal(pivot, 0), 1, pivot);
    const Value factor = squeeze(pivot, {2});
    return Values{select(unsqueeze(is_own, {1}), scaled, swapped - gather(swapped, k, 2) * scaled),
                  select(is_own, select(equal(best, k), factor, -factor), now[1])};
  });
}

}  // namespace

Value solve(Value a, Value b) {
  const Values done = eliminate(concat({as_batch(a), as_batch(b)}, 2));
  const Value x = slice(done[0], 2, extent_of(a, -1), a.builder().integers({to_end}));
  return check(reshape(x, shape_of(b)), reduce(Reduction::min, not_equal(done[1], 0), {0, 1}),
               "the matrix is not invertible");
}

Value invert(Value a) {
  const Value rows = count_up(extent_of(a, -1));
  return solve(a, broadcast(cast(equal(unsqueeze(rows, {1}), rows), a.dtype()), shape_of(a)));
}

Value determinant_factors(Value a) {
  return reshape(eliminate(as_batch(a))[1], extents_of(a, 0, -1));
}

// Each turn finishes one column in place, and takes its outer product off the columns after it.
Value cholesky(Value a) {
  const Value columns = count_up(extent_of(a, -1));
  const Value rows = unsqueeze(columns, {1});
  const Value factor = for_each_row({as_batch(a)}, [&](Value k, const Values& now) {
    const Value column = gather(now[0], k, 2);
    const Value finished =
        select(less(rows, k), 0, column / map(Function::sqrt, gather(column, k, 1)));
    return Values{
        select(equal(columns, k), finished, now[0] - finished * transpose(finished, {0, 2, 1}))};
  })[0];
  const Value failed = reduce(Reduction::max, not_equal(factor, factor), {1, 2}, true);
  return reshape(select(less(rows, columns), 0, select(failed, NAN, factor)), shape_of(a));
}

}  // namespace forerun::import
