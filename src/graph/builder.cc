#include "graph/builder.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/run.h"
#include "core/stack_memory.h"
#include "graph/extract.h"
#include "graph/known_elements.h"
#include "graph/ops/control.h"
#include "graph/ops/movement.h"
#include "graph/strings.h"

namespace forerun {
namespace {

// Constants of up to this many elements are computed as they are made. Larger ones wait, so that a
// chain of changes to a layer's weights runs once, just before they are packed.
constexpr int64_t small_count = 4096;

constexpr ValueId most_values = 1 << 21;

std::vector<ValueId> ids_of(const Values& values) {
  std::vector<ValueId> ids;
  ids.reserve(values.size());
  for (const Value value : values) ids.push_back(value.id());
  return ids;
}

bool is_ready(const op::Deferred& deferred, const Values& operands) {
  for (size_t index = 0; index < operands.size(); ++index) {
    const Value value = operands[index];
    if (!value) continue;
    const bool known = index >= deferred.first_parameter      ? value.is_constant()
                       : deferred.need == op::Deferred::ranks ? value.has_rank()
                                                              : value.type().is_static();
    if (!known) return false;
  }
  return true;
}

bool is_small(const Type& type) { return type.is_static() && type.shape->count() <= small_count; }

// Whether a constant waits behind so many nodes that it had better be computed now. Otherwise each
// reader of a long chain would compute all of it again.
bool ends_long_chain(Value constant) {
  constexpr size_t most_waiting = 64;
  if (constant.producer() == nullptr || !constant.type().is_static()) return false;
  Values waiting{constant};
  for (size_t next = 0; next < waiting.size(); ++next) {
    const Value value = waiting[next];
    for (size_t index = 0; index < value.producer()->inputs.size(); ++index) {
      const Value operand = value.operand(index);
      if (operand.producer() == nullptr || std::ranges::count(waiting, operand) > 0) continue;
      if (waiting.size() == most_waiting) return true;
      waiting.push_back(operand);
    }
  }
  return false;
}

Tensor tensor_of(const Ints& elements, const Type& type) {
  if (type.dtype == DType::int64) return Tensor::of<int64_t>(*type.shape, elements);
  return Tensor::of<int32_t>(*type.shape, std::vector<int32_t>(elements.begin(), elements.end()));
}

// The results of a hosted op that is a pure function, on constants.
Values run_now(Builder& builder, const Op& op, const Values& operands) {
  std::vector<Tensor> tensors;
  for (const Value operand : operands) tensors.push_back(operand ? operand.tensor() : Tensor());
  Run run;
  Values results;
  for (const Tensor& result : op.run(tensors, run)) {
    results.push_back(builder.constant(result.contiguous()));
  }
  return results;
}

// The nodes that lead from `inputs` to `outputs`. `table(size)` makes one as `extract` takes it.
Graph extract_needed(auto& values, auto& nodes, const std::vector<ValueId>& inputs,
                     const std::vector<ValueId>& outputs, const auto& table) {
  if (std::count(outputs.begin(), outputs.end(), no_value) > 0) invalid("an output is missing");
  auto is_given = table(values.size()), is_needed = table(nodes.size());
  for (const ValueId input : inputs) is_given[input] = 1;
  std::vector<int32_t> order;
  const auto need = [&](ValueId value) {
    const int32_t producer = value == no_value ? -1 : values[value].producer;
    if (producer >= 0 && is_given[value] == 0 && std::exchange(is_needed[producer], 1) == 0) {
      order.push_back(producer);
    }
  };
  std::for_each(outputs.begin(), outputs.end(), need);
  for (size_t next = 0; next < order.size();) {
    for (const ValueId input : nodes[order[next++]].inputs) need(input);
  }
  std::sort(order.begin(), order.end());
  return extract(values, nodes, order, inputs, outputs, table(values.size()));
}

}  // namespace

Builder& Value::builder() const {
  if (!*this) invalid("a required operand is missing");
  return *builder_;
}

const ValueInfo& Value::info() const { return builder().values_[id_]; }

const Shape& Value::shape() const {
  if (!has_rank()) unsupported("the rank of an operand must be known, and the file leaves it open");
  return *type().shape;
}

Tensor Value::tensor() const {
  if (!info().is_constant) unsupported("an operand that must be constant is computed at run time");
  return info().literal.allocated() ? info().literal : builder_->evaluate(id_);
}

std::optional<double> Value::number() const {
  if (!is_constant() || shape().count() != 1) return std::nullopt;
  return to_number(tensor());
}

const Node* Value::producer() const {
  return *this && info().producer >= 0 ? &builder_->nodes_[info().producer] : nullptr;
}

Values Value::operands() const {
  Values all;
  for (size_t index = 0; index < producer()->inputs.size(); ++index) all.push_back(operand(index));
  return all;
}

Value Value::operand(size_t index) const {
  const ValueId id = producer()->input(index);
  return id == no_value ? Value() : Value(*builder_, id);
}

Value Builder::define(ValueInfo&& info) {
  if (mark() == most_values) {
    fail(Error::Kind::limit, "the graph has more than {} tensors", most_values);
  }
  values_.push_back(std::move(info));
  return {*this, mark() - 1};
}

Value Builder::input(const Type& type) {
  if (type.shape && std::any_of(type.shape->begin(), type.shape->end(),
                                [](int64_t extent) { return extent < Shape::free; })) {
    invalid("an input has the shape {}", *type.shape);
  }
  return define({type});
}

Value Builder::constant(const Tensor& tensor) {
  return define({.type = Type::of(tensor), .literal = tensor, .is_constant = true});
}

Values Builder::add(const Op& op, const Values& given, Bodies bodies) {
  Values operands = given;
  StackMemory<256> memory;
  auto infos = memory.vector<const ValueInfo*>(operands.size());
  bool all_constant = op.folding() != Folding::never;
  bool fold_now = op.folding() == Folding::eager;
  for (size_t index = 0; index < operands.size(); ++index) {
    Value& operand = operands[index];
    if (!operand) continue;
    if (operand.is_constant() && !operand.info().literal.allocated() &&
        (op.is_parameter(index) || ends_long_chain(operand))) {
      operand = constant(operand.tensor());
    }
    infos[index] = &operand.info();
    all_constant = all_constant && operand.is_constant();
    fold_now = fold_now && operand.info().literal.allocated();
  }
  if (const auto* deferred = op.as<op::Deferred>(); deferred && is_ready(*deferred, operands)) {
    return deferred->expand(operands);
  }

  if (involves_strings(op, operands)) return add_on_strings(*this, op, operands);

  const Operands in(infos);
  const Types types = op.infer(in);
  if (op.is<op::Check>() && operands[1].number().value_or(0) != 0) return {operands[0]};
  if (op.hosted()) {
    if (all_constant) return run_now(*this, op, operands);
    fold_now = false;
  }
  if (fold_now && op.is_one_of<op::Reshape, op::Squeeze, op::Unsqueeze>()) {
    return {constant(infos[0]->literal.view(*types[0].shape))};
  }
  Ints elements = types.size() == 1 ? known_elements(op, in, types[0]) : Ints();
  const bool all_known = std::count(elements.begin(), elements.end(), unknown_element) == 0;
  if (all_known && (!elements.empty() || (op.is<op::ShapeOf>() && types[0].is_static()))) {
    return {constant(tensor_of(elements, types[0]))};
  }

  Values results;
  results.reserve(types.size());
  for (const Type& type : types) {
    fold_now = is_small(type) && fold_now;  // This also checks that the size does not overflow.
    results.push_back(define({.type = type,
                              .is_constant = all_constant,
                              .elements = elements,
                              .producer = static_cast<int32_t>(nodes_.size())}));
  }
  nodes_.push_back({op, ids_of(operands), ids_of(results), layer_, std::move(bodies)});
  if (fold_now) {
    const std::vector<Tensor> tensors = evaluator_(finish({}, results));
    for (size_t index = 0; index < results.size(); ++index) {
      values_[results[index].id()] = {types[index], tensors[index], true};
    }
    nodes_.pop_back();
  }
  return results;
}

Tensor Builder::evaluate(ValueId value) const {
  return evaluator_(finish({}, {Value(const_cast<Builder&>(*this), value)}))[0];
}

// Constants are computed through this, so its time must not grow with the size of the builder.
Graph Builder::finish(const Values& inputs, const Values& outputs) const& {
  std::array<std::byte, 2048> buffer;
  std::pmr::monotonic_buffer_resource memory(buffer.data(), buffer.size());
  const auto table = [&](size_t /*size*/) {
    return std::pmr::unordered_map<int32_t, int32_t>(&memory);
  };
  return extract_needed(values_, nodes_, ids_of(inputs), ids_of(outputs), table);
}

Graph Builder::finish(const Values& inputs, const Values& outputs) && {
  const auto table = [](size_t size) { return std::vector<int32_t>(size); };
  return extract_needed(values_, nodes_, ids_of(inputs), ids_of(outputs), table);
}

Values Builder::captures(ValueId mark, const Values& outputs) {
  Values found;
  std::unordered_set<ValueId> seen;
  for (std::vector<ValueId> pending = ids_of(outputs); !pending.empty();) {
    const ValueId value = pending.back();
    pending.pop_back();
    if (value == no_value || values_[value].is_constant || !seen.insert(value).second) continue;
    if (value < mark) {
      found.emplace_back(*this, value);
    } else if (const int32_t producer = values_[value].producer; producer >= 0) {
      pending.insert(pending.end(), nodes_[producer].inputs.begin(), nodes_[producer].inputs.end());
    }
  }
  return found;
}

}  // namespace forerun
