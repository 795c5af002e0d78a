// What the function that lowers one ONNX node is given, and the row that names that function.
#pragma once

#include <initializer_list>
#include <span>
#include <string_view>

#include "import/common/operator_table.h"
#include "import/onnx/file.h"

namespace forerun::import::onnx {

class Call;
class Scope;

using Lowering = Results (*)(const Call&);

// Not a need: lets the operator have `Wrapped` operands.
inline constexpr Needs opens_wrapped = first_own_need;

// Where the lowering waits, all its results have the number type of operand 0.
using Operator = OperatorRow<const Call>;
using Operators = std::span<const Operator>;

// A node: its attributes and its operands.
class Call : public Attributes {
 public:
  Call(Scope& scope, const NodeDef& node, int64_t version, Values inputs, AttributeDefs attributes);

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

  using Attributes::integers;
  // A list that is an attribute in early opsets and a constant operand in later ones.
  Ints integers(std::string_view name, size_t operand) const;

  // Whether the lowering has waited for binding, after which it can add no hosted op.
  bool has_waited() const { return scope_ == nullptr; }
  // These four are not for a lowering that waits.
  Value tensor(std::string_view name) const;
  // As `Translator::label`.
  void label(Value value, std::vector<std::string> labels) const;
  const GraphDef& body(std::string_view name) const;
  // Adds the nodes of a subgraph on the given inputs, and gives its outputs.
  Values run(std::string_view name, const Values& inputs) const;

  // Gives all results of the node by its row. Throws if an attribute goes unread.
  Values lower(const Operator& row) const;
  // Calls `lower` once `needs` are met. `dtypes` are those of the results, where not operand 0's.
  Results when(Needs needs, LoweringOf<const Call> lower, std::vector<DType> dtypes = {}) const;

 private:
  // Throws if `results` lacks one that the node asks for, and fills up the others.
  Values complete(Values results) const;

  Builder* builder_;
  Scope* scope_;  // Null once the import is over.
  int64_t version_;
  Values inputs_;
  std::vector<bool> wanted_;
};

}  // namespace forerun::import::onnx
