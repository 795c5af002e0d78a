#include "backends/denormals.h"

#include <algorithm>
#include <bit>

#include "graph/ops/elementwise.h"
#include "graph/ops/products.h"
#include "graph/ops/spatial.h"

namespace forerun {
namespace {

// By their bits, since a comparison may take them for zero.
bool is_denormal(float x) { return (std::bit_cast<uint32_t>(x) << 1) - 1 < (1U << 24) - 1; }
bool is_denormal(double x) { return (std::bit_cast<uint64_t>(x) << 1) - 1 < (1ULL << 53) - 1; }

template <class T>
bool is_all_denormal(const Tensor& literal) {
  const std::span<const T> values = literal.values<T>();
  return std::all_of(values.begin(), values.end(), [](T x) { return is_denormal(x); });
}

bool is_denormal(const Tensor& literal) {
  if (!literal.allocated() || literal.count() == 0) return false;
  if (literal.dtype() == DType::float64) return is_all_denormal<double>(literal);
  return literal.dtype() == DType::float32 && is_all_denormal<float>(literal);
}

bool has_denormal_bound(const Function& function) {
  return is_denormal(function.alpha) || is_denormal(function.beta);
}

bool has_denormal_bound(const Op& op) {
  if (const auto* map = op.as<op::Map>()) return has_denormal_bound(map->function);
  if (const auto* conv = op.as<op::Conv>()) return has_denormal_bound(conv->activation);
  if (const auto* product = op.as<op::MatMul>()) return has_denormal_bound(product->activation);
  const auto* chain = op.as<op::MapChain>();
  return chain != nullptr &&
         std::any_of(chain->formula.begin(), chain->formula.end(),
                     [](const Term& term) { return has_denormal_bound(term.function); });
}

}  // namespace

bool names_denormal(const Graph& graph, const Node& node) {
  return has_denormal_bound(node.op) ||
         std::any_of(node.inputs.begin(), node.inputs.end(), [&](ValueId input) {
           return input != no_value && is_denormal(graph.values[input].literal);
         });
}

}  // namespace forerun
