// Reads formulas out of a graph, whichever way an exporter has bracketed them.
#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "graph/ops/elementwise.h"
#include "graph/rewrite.h"

namespace forerun::passes {

// Whether the graph has any of these ops, without which a pass need not rebuild it.
template <class... Ops>
bool contains(const Graph& graph) {
  return std::any_of(graph.nodes.begin(), graph.nodes.end(),
                     [](const Node& node) { return node.op.is_one_of<Ops...>(); });
}
bool contains(const Graph& graph, Function::Kind kind);

bool only_reshapes(const Op& op);

// The function of the Map that computes `value`, or identity if no Map does.
Function function_of(Value value);
inline bool is_map(Value value, Function::Kind kind) { return function_of(value).kind == kind; }

// The value of a literal with one element that does not raise the rank of `other`.
std::optional<double> plain_number(Value value, Value other);

// Whether two coefficients are the same but for the digits that people write.
bool is_about(double a, double b);

// scale * x + offset
struct Affine {
  Value x;
  double scale = 1;
  double offset = 0;
};

// `value` as one sum or product of another value and a number, if it is one.
std::optional<Affine> affine_step(Value value);
// The same over as many steps as have no other reader.
Affine as_affine(const Site& site, Value value);

// coefficient * factors[0] * factors[1] * ...
struct Product {
  double coefficient = 1;
  Values factors;

  // Takes a factor out, if it is there.
  bool remove(Value factor);
  // `first` times all of this.
  Value times(Value first) const;
};

// Takes `value` apart, and within it the products that have no other reader.
Product as_product(const Site& site, Value value);

// The coefficients of `value` as a polynomial in x, lowest first, if it is one of degree 3 or less.
using Cubic = std::array<double, 4>;
std::optional<Cubic> as_cubic(Value value, Value x);

// Applies `rule` to the result of each float32 node for which `may_match` holds. It gives a better
// value, or nothing.
Graph rewrite_results(const Graph& graph, Evaluator evaluator, bool (*may_match)(const Op&),
                      FunctionRef<Value(const Site&, Value)> rule);

}  // namespace forerun::passes
