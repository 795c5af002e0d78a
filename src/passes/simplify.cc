#include "passes/simplify.h"

#include <algorithm>
#include <cmath>

#include "core/threads/workers.h"
#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/spatial.h"
#include "passes/layout/axis_order.h"
#include "passes/match.h"

namespace forerun::passes {
namespace {

Value merged_clamp(Value x, float low, float high) {
  const Function inner = function_of(x);
  if (inner.kind != Function::clamp || inner.alpha > inner.beta || low > high) {
    return clamp(x, low, high);
  }
  return clamp(x.operand(0), std::clamp(inner.alpha, low, high), std::clamp(inner.beta, low, high));
}

// x `kind` number, where that has a simpler form.
Value with_number(Function::Kind kind, Value x, double number) {
  const bool adds = kind == Function::add || kind == Function::subtract;
  const bool scales = kind == Function::multiply || kind == Function::divide;
  if (adds ? number == 0 : (scales || kind == Function::power) && number == 1) return x;
  if (x.dtype() != DType::float32 || !std::isfinite(number)) return {};
  const auto bound = static_cast<float>(number);
  if (kind == Function::maximum) return merged_clamp(x, bound, INFINITY);
  if (kind == Function::minimum) return merged_clamp(x, -INFINITY, bound);
  if (kind == Function::prelu) return map({Function::leaky_relu, bound}, x);
  if (kind != Function::power) return {};
  if (number == 2) return x * x;
  if (number == 3) return x * x * x;
  return number == 0.5 ? map(Function::sqrt, x) : Value();
}

Value simplify_map(const Function& function, const Site& site) {
  const DenormalMode mode(DenormalMode::keep);  // Binding is part of a run, and 1e-45 is not 0.
  if (function.kind == Function::identity) return site[0];
  if (function.kind == Function::clamp) return merged_clamp(site[0], function.alpha, function.beta);
  if (function.arity() != 2) return {};
  if (const std::optional<double> number = plain_number(site[1], site[0])) {
    return with_number(function.kind, site[0], *number);
  }
  const bool commutes = function.kind == Function::add || function.kind == Function::multiply ||
                        function.kind == Function::minimum || function.kind == Function::maximum;
  const std::optional<double> number = commutes ? plain_number(site[0], site[1]) : std::nullopt;
  return number ? with_number(function.kind, site[1], *number) : Value();
}

Value simplify_transpose(const op::Transpose& outer, Value x) {
  const auto* inner = x.op<op::Transpose>();
  if (inner == nullptr) return transpose(x, outer.order);
  return transpose(x.operand(0), compose_orders(inner->order, outer.order));
}

// Whether a node whose result has the static type of its first operand gives just that operand.
bool is_idle_if_shape_holds(const Op& op) {
  if (const auto* slice = op.as<op::Slice>()) {
    return std::all_of(slice->steps.begin(), slice->steps.end(), [](int64_t s) { return s > 0; });
  }
  return only_reshapes(op) || op.is_one_of<op::Broadcast, op::Tile, op::Pad, op::Concat>();
}

// A pooling window that covers the whole picture is a reduction, which has the better kernel.
Value simplify_pool(const op::Pool& pool, Value x) {
  if (!x.has_rank() || x.dtype() != DType::float32) return {};
  for (const WindowAxis& axis : pool.geometry(x.shape())) {
    if (axis.output != 1 || axis.taps != axis.input || axis.pad_before + axis.pad_after != 0 ||
        axis.dilation != 1) {
      return {};
    }
  }
  Ints axes;
  for (int axis = 1; axis < x.rank() - 1; ++axis) axes.push_back(axis);
  return reduce(pool.kind == op::Pool::max ? Reduction::max : Reduction::mean, x, axes, true);
}

Value simpler(const Site& site) {
  if (const auto* map = site.op<op::Map>()) return simplify_map(map->function, site);
  if (const auto* order = site.op<op::Transpose>()) return simplify_transpose(*order, site[0]);
  if (const auto* conversion = site.op<op::Cast>()) return cast(site[0], conversion->to);
  if (const auto* pool = site.op<op::Pool>()) return simplify_pool(*pool, site[0]);
  if (!is_idle_if_shape_holds(site.node.op)) return {};

  const Value result = site.copy()[0];
  if (!result.type().is_static()) return result;
  Value x = site[0];
  if (only_reshapes(site.node.op) && x.producer() != nullptr && only_reshapes(x.producer()->op)) {
    x = x.operand(0);
  }
  if (x.type() == result.type()) return x;
  if (x == site[0]) return result;
  return reshape(x, site.builder.integers({result.shape().begin(), result.shape().end()}));
}

}  // namespace

Values simplify_node(const Site& site) {
  const Value value = simpler(site);
  return value ? Values{value} : Values();
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): all passes have this signature.
Graph simplify(Graph graph, Evaluator evaluator) {
  return rewrite(graph, evaluator, [](const Site& site) { return simplify_node(site); });
}

}  // namespace forerun::passes
