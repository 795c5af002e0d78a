// Lowers the ops that combine the elements along some axes.
#include "backends/gpu/ops/reduction.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "backends/gpu/lowering.h"
#include "backends/gpu/ops/elementwise.h"
#include "graph/ops/reduction.h"

namespace forerun::gpu {
namespace {

// The most elements, or quads, of a row that one thread of a reduction takes.
constexpr int64_t longest_share = 128;

// Element k of row r is at starts(r) + steps(k). A team of threads shares each row.
struct Rows {
  IndexMap starts;
  IndexMap steps;
  int width = 1;
  int threads = 0;  // In a group.
  int team = 0;

  // Neighbouring threads read neighbouring elements: of one row if they can, else of several.
  bool team_is_adjacent() const { return steps.inner_stride() == 1; }
  int64_t groups(int64_t rows) const { return divide_up(rows, threads / team); }
};

Rows share_rows(const Planner& planner, const IndexMap& starts, const IndexMap& steps, int width) {
  Rows rows{starts, steps, width, planner.threads()};
  // With rows enough to fill the device, longer shares save barriers.
  const bool is_plenty = starts.count() >= 64 * planner.traits().cores;
  const int64_t wanted = divide_up(steps.count() / width, is_plenty ? 8 : 2);
  const int most = rows.team_is_adjacent() ? rows.threads : rows.threads / (is_plenty ? 32 : 8);
  rows.team = static_cast<int>(std::min<uint64_t>(std::bit_ceil<uint64_t>(wanted), most));
  return rows;
}

// The names that every kernel over rows uses. `$enter` declares the thread's `row`, whether that is
// `real`, and its place in the team, `member`.
Names row_names(Kernel& kernel, const Rows& rows, int64_t count, DType dtype) {
  kernel.share(type_name(dtype), "partial", rows.threads);
  const int teams = rows.threads / rows.team;
  const Names names{
      {"team", kernel.uniform(rows.team)},
      {"teams", kernel.uniform(teams)},
      {"gap", kernel.uniform(rows.team_is_adjacent() ? 1 : teams)},
      {"member_shift",
       kernel.uniform(rows.team_is_adjacent() ? 0 : std::countr_zero<unsigned>(teams))},
      {"row_shift",
       kernel.uniform(rows.team_is_adjacent() ? std::countr_zero<unsigned>(rows.team) : 0)},
      {"rows", kernel.uniform(count)}};
  const std::string enter = substitute(R"(
    int member = (THREAD >> $member_shift) & ($team - 1);
    int row = GROUP * $teams + ((THREAD >> $row_shift) & ($teams - 1));
    bool real = row < $rows;
    row = min(row, $rows - 1);)",
                                       names);
  return names + Names{{"enter", enter},
                       {"S", type_name(dtype)},
                       {"T", type_name(dtype, rows.width)},
                       {"width", rows.width},
                       {"length", kernel.uniform(rows.steps.count())},
                       {"start_of", kernel.index_function(rows.starts)},
                       {"step_of", kernel.index_function(rows.steps)}};
}

// Defines S (S own, int member), which gives every member the team's values combined.
std::string define_across(Kernel& kernel, const Names& names, Function::Kind kind, DType dtype) {
  return kernel.define(R"($S $self($S own, int member) {
    partial[THREAD] = own;
    SYNC;
    for (int apart = $team / 2; apart > 0; apart /= 2) {
      if (member < apart) {
        $S a = partial[THREAD], b = partial[THREAD + apart * $gap];
        partial[THREAD] = $combined;
      }
      SYNC;
    }
    own = partial[THREAD - member * $gap];
    SYNC;
    return own;
  })",
                       names + Names{{"combined", function_text({kind}, dtype, {"a", "b"})}});
}

// Defines float (T x, float given), which joins the values that `scalar` has for the lanes of x.
std::string define_fold(Kernel& kernel, int width, std::string_view scalar, Function::Kind join) {
  std::string one =
      kernel.define("float $self(float x, float given) { return $scalar; }", {{"scalar", scalar}});
  if (width == 1) return one;
  const std::string pair =
      kernel.define("float $self(float a, float b) { return $joined; }",
                    {{"joined", function_text({join}, DType::float32, {"a", "b"})}});
  return kernel.define(R"(float $self(vec4 x, float given) {
    return $pair($pair($one(x.x, given), $one(x.y, given)), $pair($one(x.z, given), $one(x.w, given)));
  })",
                       {{"one", one}, {"pair", pair}});
}

// A sum or a maximum over a row.
struct Statistic {
  Function::Kind kind;
  std::string_view term;  // What is combined: a formula of the element `x` and of `given`.
  std::string settled;    // What is kept: a formula of the outcome and of the row's `size`.
};

// Takes two statistics of each row, `first` and then `second`, which is given `first`. Each element
// becomes `result`, a formula of `x`, `first` and `second`.
ExpressionRef normalize(Planner& planner, const ExpressionRef& x, int64_t length, int64_t inner,
                        const Statistic& first, const Statistic& second,
                        const std::string& result) {
  const IndexMap starts({x->count / (length * inner), inner}, {length * inner, 1});
  const Rows rows =
      share_rows(planner, starts, {{length}, {inner}}, inner == 1 ? width_for(length) : 1);
  const auto main = [=](Kernel& kernel, const Sink& sink) {
    const Names names = row_names(kernel, rows, starts.count(), DType::float32) +
                        Names{{"x", kernel.reader(x, rows.width)}};
    const auto define_statistic = [&](const Statistic& statistic) {
      return kernel.define(
          R"(float $self(int start, int member, float given) {
            float a = $neutral;
            for (int k = member * $width; k < $length; k += $team * $width) {
              float b = $fold($x(start + $step_of(k)), given);
              a = $combined;
            }
            return $across(a, member);
          })",
          names + Names{{"neutral", statistic.kind == Function::add ? "0.0f" : "-INFINITE"},
                        {"fold", define_fold(kernel, rows.width, statistic.term, statistic.kind)},
                        {"combined", function_text({statistic.kind}, DType::float32, {"a", "b"})},
                        {"across", define_across(kernel, names, statistic.kind, DType::float32)}});
    };
    const std::string one =
        kernel.define("float $self(float x, float first, float second) { return $result; }",
                      {{"result", result}});
    kernel.set_main(
        R"($enter
        int start = $start_of(row);
        float size = float($length), first = $first(start, member, 0.0f);
        first = $settled_first;
        float second = $second(start, member, first);
        second = $settled_second;
        for (int k = member * $width; real && k < $length; k += $team * $width) {
          int i = start + $step_of(k);
          $T x = $x(i);
          $store(i, $finish(i, $results));
        })",
        names +
            Names{{"first", define_statistic(first)},
                  {"second", define_statistic(second)},
                  {"settled_first", first.settled},
                  {"settled_second", second.settled},
                  {"results", rows.width == 4 ? lanes_text("vec4", one + "(x.$lane, first, second)")
                                              : one + "(x, first, second)"},
                  {"finish", sink.finish},
                  {"store", sink.store}},
        rows.threads, rows.groups(starts.count()));
  };
  return planner.make({.count = x->count,
                       .operands = {planner.once(x)},
                       .width = rows.width,
                       .heavy = true,
                       .main = main});
}

// Combines each row with add, multiply, minimum or maximum. Long rows are cut into parts, whose
// results are the rows of another reduction.
ExpressionRef reduce(Planner& planner, const ExpressionRef& x, const IndexMap& starts,
                     const IndexMap& steps, Function::Kind kind) {
  const Rows rows = share_rows(planner, starts, steps, 1);
  const int64_t count = starts.count(), share = divide_up(steps.count(), rows.team);
  const int64_t for_idle_cores =
      std::min(2 * planner.traits().cores / rows.groups(count), share / 16);
  const int64_t parts = std::max(divide_up(share, longest_share), for_idle_cores);
  const DType dtype = x->dtype;
  const auto main = [=](Kernel& kernel, const Sink& sink) {
    const Names names = row_names(kernel, rows, parts * count, dtype);
    std::string_view neutral = kind == Function::add ? "$S(0)" : "$S(1)";
    if (kind == Function::minimum || kind == Function::maximum) neutral = "$x(start)";
    const Names reader{{"x", kernel.reader(x)}};
    kernel.set_main(
        R"($enter
        int part = row, start = $start_of(peel(part, $count));
        $S a = $neutral;
        for (int k = part * $team + member; k < $length; k += $parts * $team) {
          $S b = $x(start + $step_of(k));
          a = $combined;
        }
        a = $across(a, member);
        if (real && member == 0) $store(row, $finish(row, a));)",
        names + reader +
            Names{{"neutral", substitute(neutral, names + reader)},
                  {"count", kernel.extent(count)},
                  {"parts", kernel.uniform(parts)},
                  {"combined", function_text({kind}, dtype, {"a", "b"})},
                  {"across", define_across(kernel, names, kind, dtype)},
                  {"finish", sink.finish},
                  {"store", sink.store}},
        rows.threads, rows.groups(parts * count));
  };
  ExpressionRef result = planner.make({.dtype = dtype,
                                       .count = parts * count,
                                       .operands = {planner.once(x)},
                                       .heavy = true,
                                       .main = main});
  if (parts == 1) return result;
  planner.stored_as(result, is_float(dtype) ? dtype : DType::int32);
  return reduce(planner, result, IndexMap::identity(count), {{parts}, {count}}, kind);
}

ExpressionRef reduce_axes(Planner& planner, const ExpressionRef& x, const Shape& shape,
                          unsigned axes, Function::Kind kind) {
  const Strides strides = row_major_strides(shape);
  IndexMap starts, steps;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    ((axes >> axis & 1) != 0 ? steps : starts).append(shape[axis], strides[axis]);
  }
  return steps.count() == 1 ? x : reduce(planner, x, starts, steps, kind);
}

// Sums and products of int64 may leave 32 bits, and so may the sum that a mean of integers needs.
bool supports(const op::Reduce& op, const BoundNode& node) {
  if (op.reduction == Reduction::min || op.reduction == Reduction::max) return true;
  const DType dtype = node.input_dtype(0);
  return is_float(dtype) || (dtype != DType::int64 && op.reduction != Reduction::mean);
}

ExpressionRef lower(const op::Reduce& op, const Lowering& node) {
  constexpr Function::Kind kinds[] = {Function::add, Function::add, Function::multiply,
                                      Function::minimum, Function::maximum};
  const Shape& shape = node.input_shape(0);
  ExpressionRef result =
      reduce_axes(node.planner, node.input(0), shape, axis_mask(op.axes, shape.rank()),
                  kinds[static_cast<int>(op.reduction)]);
  if (op.reduction != Reduction::mean) return result;
  const int64_t length = shape.count() / result->count;
  return apply_function(
      node.planner, {Function::divide},
      {result, Planner::number(DType::float32, result->count, static_cast<double>(length))});
}

// Finds the extreme of each row, and then the first or the last place that has it.
ExpressionRef lower(const op::ArgReduce& op, const Lowering& node) {
  Planner& planner = node.planner;
  const Shape& shape = node.input_shape(0);
  const int axis = normalize_axis(op.axis, shape.rank());
  const ExpressionRef x = planner.stored(node.input(0));
  Shape kept = shape;
  kept[axis] = 1;
  const ExpressionRef extreme = reduce_axes(planner, x, shape, 1U << axis,
                                            op.largest ? Function::maximum : Function::minimum);
  Strides along = Shape::filled(shape.rank(), 0);
  along[axis] = 1;
  const ExpressionRef places =
      planner.make({.dtype = DType::int64,
                    .count = x->count,
                    .element = [map = IndexMap(shape, along)](Kernel& kernel, int /*width*/) {
                      return kernel.index_function(map);
                    }});
  const std::string body =
      fmt::format("return a0 == a1{} ? a2 : {};", is_float(x->dtype) ? " || is_nan(a0)" : "",
                  op.last_of_equals ? 0 : std::numeric_limits<int32_t>::max());
  const ExpressionRef candidates =
      planner.formula(DType::int64, {x, planner.broadcast(extreme, kept, shape), places}, body);
  return reduce_axes(planner, candidates, shape, 1U << axis,
                     op.last_of_equals ? Function::maximum : Function::minimum);
}

bool supports(const op::Softmax& op, const BoundNode& node) {
  const Shape& shape = node.input_shape(0);
  return shape[normalize_axis(op.axis, shape.rank())] <= longest_row(node.traits);
}

// d - log(the sum of exp(d)), where d = x - max x. The 1 that the peak adds is kept out of that
// sum, as the others may be too small to show beside it.
ExpressionRef log_softmax(Planner& planner, const ExpressionRef& x, const Shape& shape, int axis) {
  Shape kept = shape;
  kept[axis] = 1;
  const auto along = [&](const ExpressionRef& terms, Function::Kind kind) {
    return reduce_axes(planner, terms, shape, 1U << axis, kind);
  };
  const auto of = [&](Expressions operands, const std::string& value) {
    return planner.formula(DType::float32, std::move(operands), "return " + value + ";");
  };
  const ExpressionRef peak = along(planner.stored(x), Function::maximum);
  const ExpressionRef d = planner.often(of({x, planner.broadcast(peak, kept, shape)}, "a0 - a1"));
  const ExpressionRef ties = along(of({d}, "a0 == 0.0f ? 1.0f : 0.0f"), Function::add);
  const ExpressionRef rest = along(of({d}, "a0 == 0.0f ? 0.0f : c_exp(a0)"), Function::add);
  const ExpressionRef total = of({ties, rest}, "c_log1p(max(a0 - 1.0f, 0.0f) + a1)");
  return of({d, planner.broadcast(total, kept, shape)}, "a0 - a1");
}

ExpressionRef lower(const op::Softmax& op, const Lowering& node) {
  const Shape& shape = node.input_shape(0);
  const int axis = normalize_axis(op.axis, shape.rank());
  if (op.logarithm) return log_softmax(node.planner, node.input(0), shape, axis);
  return softmax(node.planner, node.input(0), shape[axis], shape.count(axis + 1, shape.rank()));
}

bool supports(const op::LayerNorm& /*op*/, const BoundNode& node) {
  return node.input_shape(0).back() <= longest_row(node.traits);
}

ExpressionRef lower(const op::LayerNorm& op, const Lowering& node) {
  const Statistic mean{Function::add, "x", op.center ? "first / size" : "0.0f"};
  const Statistic scale{Function::add, "(x - given) * (x - given)",
                        "inversesqrt(second / size + " + float_text(op.epsilon) + ")"};
  ExpressionRef x = normalize(node.planner, node.input(0), node.input_shape(0).back(), 1, mean,
                              scale, "(x - first) * second");
  if (node.has_input(1)) {
    x = apply_function(node.planner, {Function::multiply}, {x, node.broadcast_input(1)});
  }
  if (node.has_input(2))
    x = apply_function(node.planner, {Function::add}, {x, node.broadcast_input(2)});
  return x;
}

}  // namespace

// The smallest team of a long row has 4 threads, and each passes over its share three times.
int64_t longest_row(const Traits& traits) { return traits.most_iterations; }

ExpressionRef softmax(Planner& planner, const ExpressionRef& x, int64_t length, int64_t inner) {
  const Statistic peak{Function::maximum, "x", "first"};
  const Statistic total{Function::add, "c_exp(x - given)", "1.0f / second"};
  return normalize(planner, x, length, inner, peak, total, "c_exp(x - first) * second");
}

LoweringTable reduction_lowerings() {
  static constexpr LoweringRow rows[] = {
      row<op::ArgReduce, lower>, row<op::LayerNorm, lower, supports>,
      row<op::Reduce, lower, supports>, row<op::Softmax, lower, supports>};
  return rows;
}

}  // namespace forerun::gpu
