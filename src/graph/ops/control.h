// Ops that steer a run. They are built with the functions of graph/control_flow.h.
#pragma once

#include <functional>

#include "forerun/error.h"
#include "graph/op.h"

namespace forerun {
class Value;
}

namespace forerun::op {

// (condition, captures...) Runs the first body if the condition holds and the second if not. Both
// take the captures.
struct If {
  static constexpr std::string_view name = "If";
  static constexpr std::string_view fields = "results";
  static constexpr bool hosted = true;
  Types results;
  Types infer(const Operands& in) const;
};

// (variables..., captures...) Both bodies take all of these. While the first gives true, the second
// gives the variables' next values. The results are their last ones.
struct While {
  static constexpr std::string_view name = "While";
  static constexpr std::string_view fields = "results";
  static constexpr bool hosted = true;
  Types results;
  Types infer(const Operands& in) const;
};

// A list is a tensor whose first axis counts its items, and is read with Gather.

// (length) A list of that length whose items take their shape from the first that is set.
struct ListReserve {
  static constexpr std::string_view name = "ListReserve";
  static constexpr std::string_view fields = "dtype";
  DType dtype = DType::float32;
  Types infer(const Operands& in) const;
  std::vector<Tensor> run(std::span<const Tensor> in) const;
};

// (list, index, item) The list with one item set, in place if nothing else holds the list. An index
// past the end extends it with zeros, in amortised constant time.
struct ListSet {
  static constexpr std::string_view name = "ListSet";
  Types infer(const Operands& in) const;
  static std::vector<Tensor> run(std::span<const Tensor> in);
};

// (x, condition) x, if the condition holds. If not, the run fails with the message. As the
// condition is a parameter, binding settles it, and a check on shapes costs a run nothing.
struct Check {
  static constexpr std::string_view name = "Check";
  static constexpr std::string_view fields = "message kind";
  static constexpr size_t first_parameter = 1;
  static constexpr Folding folding = Folding::never;
  std::string message;
  Error::Kind kind = Error::Kind::usage;
  Types infer(const Operands& in) const;
};

// (operands...) Code from outside the engine, whose results may have any shape.
struct Custom {
  static constexpr std::string_view name = "Custom";
  Types results;
  std::function<std::vector<Tensor>(std::span<const Tensor>)> compute;
  Types infer(const Operands& /*in*/) const { return results; }
  std::vector<Tensor> run(std::span<const Tensor> in, Run& run) const;
};

// (operands..., parameters...) Nodes that can be made only when more is known. Binding makes them.
struct Deferred {
  static constexpr std::string_view name = "Deferred";
  static constexpr Folding folding = Folding::never;
  enum Need : uint8_t { ranks, shapes };
  using Expansion = std::function<std::vector<Value>(const std::vector<Value>&)>;

  Need need = ranks;
  size_t first_parameter = SIZE_MAX;
  Types results;
  Expansion expand;
  Types infer(const Operands& /*in*/) const { return results; }
};

// (operands...) Stands for a layer that could not be imported, or for one downstream of such a
// layer. A model loads only if its outputs need none of these.
struct Refused {
  static constexpr std::string_view name = "Refused";
  static constexpr Folding folding = Folding::never;
  size_t result_count = 1;
  std::optional<Error> cause;
  bool unknown_kind = false;  // The importer has no such layer at all.
  Types infer(const Operands& /*in*/) const { return Types(result_count); }
};

}  // namespace forerun::op
