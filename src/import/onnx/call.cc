#include "import/onnx/call.h"

#include <algorithm>

#include "graph/arithmetic.h"
#include "graph/control_flow.h"
#include "import/onnx/scope.h"

namespace forerun::import::onnx {
namespace {

bool must_be_constant(Needs needs, size_t operand) {
  return operand < 8 && (needs & constant(static_cast<int>(operand))) != 0;
}

}  // namespace

Call::Call(Scope& scope, const NodeDef& node, int64_t version, Values inputs, Attributes attributes)
    : builder_(&scope.builder()),
      scope_(&scope),
      version_(version),
      inputs_(std::move(inputs)),
      attributes_(std::move(attributes)) {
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

const Attribute* Call::find(std::string_view name) const {
  for (const Attribute& attribute : attributes_) {
    if (attribute.name == name) return &attribute;
  }
  return nullptr;
}

const Attribute* Call::find(std::string_view name, Attribute::Kind kind, bool required) const {
  const Attribute* attribute = find(name);
  if (attribute == nullptr && required) invalid("the attribute {} is missing", name);
  if (attribute != nullptr && attribute->kind != kind) {
    invalid("the attribute {} has type {}, expected {}", name, attribute->kind, int{kind});
  }
  return attribute;
}

int64_t Call::integer(std::string_view name, std::optional<int64_t> fallback) const {
  const Attribute* attribute = find(name, Attribute::integer, !fallback);
  return attribute != nullptr ? attribute->integer_values[0] : *fallback;
}

bool Call::flag(std::string_view name, bool fallback) const {
  // ONNX Runtime takes other numbers for true in some operators, and for false in others.
  const int64_t value = integer(name, fallback ? 1 : 0);
  if (value != 0 && value != 1) invalid("the attribute {} is {}, expected 0 or 1", name, value);
  return value == 1;
}

float Call::real(std::string_view name, std::optional<float> fallback) const {
  const Attribute* attribute = find(name, Attribute::real, !fallback);
  return attribute != nullptr ? attribute->real_values[0] : *fallback;
}

std::string Call::text(std::string_view name, std::optional<std::string_view> fallback) const {
  const Attribute* attribute = find(name, Attribute::text, !fallback);
  return attribute != nullptr ? attribute->text_values[0] : std::string(*fallback);
}

int Call::choice(std::string_view name, std::initializer_list<std::string_view> options) const {
  const std::string value = text(name, *options.begin());
  const auto* found = std::find(options.begin(), options.end(), value);
  if (found == options.end()) unsupported("{} \"{}\" is not supported", name, value);
  return static_cast<int>(found - options.begin());
}

Ints Call::integers(std::string_view name) const {
  const Attribute* attribute = find(name, Attribute::integers, false);
  return attribute != nullptr ? attribute->integer_values : Ints();
}

std::vector<float> Call::reals(std::string_view name) const {
  const Attribute* attribute = find(name, Attribute::reals, false);
  return attribute != nullptr ? attribute->real_values : std::vector<float>();
}

std::vector<std::string> Call::texts(std::string_view name) const {
  const Attribute* attribute = find(name, Attribute::texts, false);
  return attribute != nullptr ? attribute->text_values : std::vector<std::string>();
}

Ints Call::integers(std::string_view name, size_t operand) const {
  return (*this)[operand] ? (*this)[operand].integers() : integers(name);
}

Value Call::tensor(std::string_view name) const {
  if (const Attribute* attribute = find(name); attribute && attribute->kind == Attribute::sparse) {
    return scope_->tensors().sparse(Proto(attribute->tensor_message));
  }
  return scope_->tensors().dense(Proto(find(name, Attribute::tensor, true)->tensor_message));
}

Values Call::run(std::string_view name, const Values& inputs) const {
  return scope_->run_subgraph(*find(name, Attribute::graph, true)->body, inputs);
}

bool Call::is_met(Needs needs) const {
  for (size_t index = 0; index < inputs_.size(); ++index) {
    const Value input = inputs_[index];
    if (!input || input.is_constant()) continue;
    if (must_be_constant(needs, index) || ((needs & ranks) != 0 && !input.has_rank()) ||
        ((needs & shapes) != 0 && !input.type().is_static())) {
      return false;
    }
  }
  return true;
}

Results Call::when(Needs needs, Lowering lower, std::vector<DType> dtypes) const {
  if (is_met(needs)) return lower(*this);

  // Each input is in one of the two lists, at its own index.
  const size_t count = inputs_.size();
  Values operands(count);
  Values parameters(count);
  for (size_t index = 0; index < count; ++index) {
    (must_be_constant(needs, index) ? parameters : operands)[index] = inputs_[index];
  }
  dtypes.resize(std::max<size_t>(output_count(), 1), inputs_[0].dtype());
  Types types;
  for (const DType dtype : dtypes) types.push_back({dtype});
  if ((needs & keeps_rank) != 0 && inputs_[0].has_rank()) {
    types[0].shape = Shape::filled(inputs_[0].rank(), Shape::free);
  }
  Call detached = with({});
  detached.scope_ = nullptr;
  const auto expand = [detached, lower, count, dtypes](const Values& in) {
    Call call = detached;
    for (size_t index = 0; index < count; ++index) {
      call.inputs_.push_back(in[index] ? in[index] : in[count + index]);
    }
    call.builder_ = &call[0].builder();
    Values results = call.complete(lower(call));
    for (size_t index = 0; index < results.size(); ++index) {
      if (!call.wants(index)) results[index] = call.builder().scalar(dtypes[index], 0);
    }
    return results;
  };
  return defer(operands, parameters, types, expand,
               (needs & shapes) != 0 ? op::Deferred::shapes : op::Deferred::ranks);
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
