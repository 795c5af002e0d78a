// What the function that lowers one ONNX node is given, and the row that names that function.
#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "graph/builder.h"
#include "import/onnx/file.h"

namespace forerun::import::onnx {

class Call;
class Scope;

// The results of a node. Optional ones that the node does not ask for may be left out.
struct Results : Values {
  Results(Value value) : Values{value} {}                // NOLINT(google-explicit-constructor)
  Results(Values values) : Values(std::move(values)) {}  // NOLINT(google-explicit-constructor)
  Results(std::initializer_list<Value> values) : Values(values) {}
};

using Lowering = Results (*)(const Call&);

// What a lowering must know of its operands. If the file does not tell, it waits for binding.
enum Needs : uint16_t {
  nothing = 0,
  // Bits 0 to 7 are those of `constant`.
  ranks = 1 << 8,
  shapes = 1 << 9,
  // Not a need: says that result 0 has the rank of operand 0, for the sake of the nodes after it.
  keeps_rank = 1 << 10,
  // Not a need: lets the operator have `Wrapped` operands.
  opens_wrapped = 1 << 11,
};

constexpr Needs constant(int operand) { return static_cast<Needs>(1 << operand); }
constexpr Needs operator|(Needs a, Needs b) {
  return static_cast<Needs>(unsigned{a} | unsigned{b});
}

struct Operator {
  std::string_view name;
  Lowering lower;
  std::string_view attributes;  // Those that it understands, with spaces between them.
  // Where the lowering waits, all its results have the number type of operand 0.
  Needs needs = nothing;
};

using Operators = std::span<const Operator>;

// A node with its operands. Asking for an attribute without a default, if it is missing, or for one
// of another kind, throws.
class Call {
 public:
  Call(Scope& scope, const NodeDef& node, int64_t version, Values inputs, Attributes attributes);

  Builder& builder() const { return *builder_; }
  // The opset of the node's domain.
  int64_t version() const { return version_; }
  const Values& inputs() const { return inputs_; }
  Value operator[](size_t index) const { return index < inputs_.size() ? inputs_[index] : Value(); }
  size_t output_count() const { return wanted_.size(); }
  bool wants(size_t output) const { return output < wanted_.size() && wanted_[output]; }
  // The same node on other operands, for an operator that is another one with more around it.
  Call with(Values inputs) const;
  // Refuses the node if it has any of these optional operands.
  void refuse_inputs(std::initializer_list<size_t> indices) const;

  bool has(std::string_view name) const { return find(name) != nullptr; }
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  bool flag(std::string_view name, bool fallback = false) const;
  float real(std::string_view name, std::optional<float> fallback = {}) const;
  std::string text(std::string_view name, std::optional<std::string_view> fallback = {}) const;
  // The place of a text among `options`, of which the first is the default.
  int choice(std::string_view name, std::initializer_list<std::string_view> options) const;
  // A list that is missing is empty.
  Ints integers(std::string_view name) const;
  std::vector<float> reals(std::string_view name) const;
  std::vector<std::string> texts(std::string_view name) const;
  // A list that is an attribute in early opsets and a constant operand in later ones.
  Ints integers(std::string_view name, size_t operand) const;

  // These two are not for a lowering that waits.
  Value tensor(std::string_view name) const;
  // Adds the nodes of a subgraph on the given inputs, and gives its outputs.
  Values run(std::string_view name, const Values& inputs) const;

  // Calls `lower` once `needs` are met. `dtypes` are those of the results, where not operand 0's.
  Results when(Needs needs, Lowering lower, std::vector<DType> dtypes = {}) const;
  // Throws if `results` lacks one that the node asks for, and fills up the others.
  Values complete(Values results) const;

 private:
  const Attribute* find(std::string_view name) const;
  const Attribute* find(std::string_view name, Attribute::Kind kind, bool required) const;
  bool is_met(Needs needs) const;

  Builder* builder_;
  Scope* scope_;  // Null once the import is over.
  int64_t version_;
  Values inputs_;
  std::vector<bool> wanted_;
  Attributes attributes_;
};

}  // namespace forerun::import::onnx
