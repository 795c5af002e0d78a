// Builds a graph node by node, and knows each value's type as it goes.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/fail.h"
#include "core/numbers.h"
#include "graph/graph.h"
#include "graph/stable_list.h"

namespace forerun {

class Builder;

// A value in a graph that is being built. The default one stands for an operand that is left out.
class Value {
 public:
  Value() = default;
  Value(Builder& builder, ValueId id) : builder_(&builder), id_(id) {}

  explicit operator bool() const { return id_ != no_value; }
  bool operator==(const Value&) const = default;

  Builder& builder() const;
  ValueId id() const { return id_; }
  const ValueInfo& info() const;

  const Type& type() const { return info().type; }
  DType dtype() const { return type().dtype; }
  bool has_rank() const { return type().shape.has_value(); }
  // These two throw where the rank is open. See `defer` in graph/control_flow.h.
  const Shape& shape() const;
  int rank() const { return shape().rank(); }
  // The extent of an axis, which may count from the back, or `Shape::free`.
  int64_t extent(int64_t axis) const { return type().extent(axis); }

  bool is_constant() const { return *this && info().is_constant; }
  // These compute a constant. They throw, as unsupported, on any other value.
  Tensor tensor() const;
  Ints integers() const { return to_integers(tensor()); }
  // The value of a constant that has one element.
  std::optional<double> number() const;

  // The node that computes the value, or null; its op if that is a T; and its operands.
  const Node* producer() const;
  template <class T>
  const T* op() const {
    const Node* node = producer();
    return node != nullptr ? node->op.as<T>() : nullptr;
  }
  Value operand(size_t index) const;
  std::vector<Value> operands() const;

 private:
  Builder* builder_ = nullptr;
  ValueId id_ = no_value;
};

using Values = std::vector<Value>;

// Nodes that no output needs are dropped at the end, so building one that goes unused is harmless.
// References to nodes and to types stay valid for as long as the builder lives.
class Builder {
 public:
  explicit Builder(Evaluator evaluator) : evaluator_(evaluator) {}
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  Value input(const Type& type);
  // The tensor must be contiguous. It is shared, and may lie in a mapped file.
  Value constant(const Tensor& tensor);
  Value scalar(DType dtype, double value) { return constant(scalar_tensor(dtype, value)); }
  Value integers(const Ints& values) { return constant(integer_tensor(values)); }

  // Adds a node, after checking its operands. Small constant results are computed at once.
  Values add(const Op& op, const Values& operands, Bodies bodies = {});

  // The layer that the nodes added from now on belong to.
  void set_layer(std::shared_ptr<const Layer> layer) { layer_ = std::move(layer); }
  const std::shared_ptr<const Layer>& layer() const { return layer_; }

  // The graph that computes `outputs` from `inputs`, which may be any values.
  Graph finish(const Values& inputs, const Values& outputs) const&;
  // The same from a builder that is done, which gives up its nodes.
  Graph finish(const Values& inputs, const Values& outputs) &&;

  // Values made after this call have an id of at least its result.
  ValueId mark() const { return static_cast<ValueId>(values_.size()); }
  // The values, constants aside, from before `mark` that are read in computing `outputs`.
  Values captures(ValueId mark, const Values& outputs);

  Evaluator evaluator() const { return evaluator_; }
  // How many subgraphs are being built, one within the other.
  int nesting = 0;

 private:
  friend class Value;

  Value define(ValueInfo&& info);
  Tensor evaluate(ValueId value) const;

  Evaluator evaluator_;
  StableList<ValueInfo> values_;
  StableList<Node> nodes_;
  std::shared_ptr<const Layer> layer_;
};

// Adds a node to the builder of its first operand, and gives its first result. It is an object so
// that argument-dependent lookup does not find std::apply.
inline constexpr auto apply = [](const Op& op, const Values& operands) {
  if (operands.empty()) invalid("{} has no operands", op.name());
  return operands[0].builder().add(op, operands)[0];
};

}  // namespace forerun
