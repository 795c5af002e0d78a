#include "import/onnx/call.h"

#include <algorithm>

#include "import/onnx/scope.h"

namespace forerun::import::onnx {

Call::Call(Scope& scope, const NodeDef& node, int64_t version, Values inputs,
           AttributeDefs attributes)
    : Attributes(std::move(attributes)),
      builder_(&scope.builder()),
      scope_(&scope),
      version_(version),
      inputs_(std::move(inputs)) {
  for (const std::string_view name : node.outputs) wanted_.push_back(!name.empty());
}

Call Call::with(Values inputs) const {
  Call other = *this;
  other.inputs_ = std::move(inputs);
  return other;
}

void Call::refuse_inputs(std::initializer_list<size_t> indices) const {
  for (const size_t index : indices) {
    if ((*this)[index]) unsupported("the optional input {} is not supported", index);
  }
}

Ints Call::integers(std::string_view name, size_t operand) const {
  return (*this)[operand] ? (*this)[operand].integers() : integers(name);
}

Value Call::tensor(std::string_view name) const {
  const auto* tensor = object<TensorDef>(name);
  if (tensor == nullptr) invalid(R"(attribute "{}" must hold a tensor)", name);
  return scope_->tensors().read(*tensor);
}

void Call::label(Value value, std::vector<std::string> labels) const {
  scope_->translator().label(value, std::move(labels));
}

const GraphDef& Call::body(std::string_view name) const {
  const Body* body = object<Body>(name);
  if (body == nullptr) invalid(R"(attribute "{}" must hold a graph)", name);
  return **body;
}

Values Call::run(std::string_view name, const Values& inputs) const {
  return scope_->run_subgraph(body(name), inputs);
}

Values Call::lower(const Operator& row) const {
  // Hints of early opsets, and what the format keeps for the private notes of tools. The operators
  // that have `is_test` refuse a 0.
  ignore("consumed_inputs is_test output_sequence __*");
  ignore(row.ignored);
  const Values results = complete(when(row.needs, row.lower));
  refuse_unread();
  return results;
}

Results Call::when(Needs needs, LoweringOf<const Call> lower, std::vector<DType> dtypes) const {
  if (is_met(needs, inputs_)) return lower(*this);
  postpone_refusal();
  dtypes.resize(std::max<size_t>(output_count(), 1), inputs_[0].dtype());
  Call detached = with({});
  detached.scope_ = nullptr;
  return lower_on_binding(needs, inputs_, dtypes, [detached, lower, dtypes](const Values& in) {
    Call call = detached.with(in);
    call.builder_ = &in[0].builder();
    Values results = call.complete(lower(call));
    call.refuse_unread();
    for (size_t index = 0; index < results.size(); ++index) {
      if (!call.wants(index)) results[index] = call.builder().scalar(dtypes[index], 0);
    }
    return results;
  });
}

Values Call::complete(Values results) const {
  results.resize(output_count());
  for (size_t index = 0; index < results.size(); ++index) {
    if (wants(index) && !results[index])
      unsupported("the optional output {} is not supported", index);
  }
  return results;
}

}  // namespace forerun::import::onnx
