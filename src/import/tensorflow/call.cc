#include "import/tensorflow/call.h"

#include <algorithm>
#include <unordered_map>

#include "graph/control_flow.h"

namespace forerun::import::tensorflow {
namespace {

template <class T>
T attribute(const Attributes& attributes, std::string_view name, const std::optional<T>& fallback) {
  const auto found = attributes.find(name);
  if (found == attributes.end()) {
    if (!fallback) invalid("the attribute {} is missing", name);
    return *fallback;
  }
  if (const T* value = std::get_if<T>(&found->second)) return *value;
  if (const auto* text = std::get_if<std::string>(&found->second)) {
    unsupported("{} is {}, which is not supported", name, *text);
  }
  invalid("the attribute {} holds the wrong kind of value", name);
}

using Table = std::unordered_map<std::string_view, const Operator*>;

const Table& table() {
  static const Table all = [] {
    Table rows;
    for (const Operators part :
         {array_operators(), audio_operators(), detection_operators(), elementwise_operators(),
          fused_operators(), indexing_operators(), list_operators(), neural_operators(),
          quantization_operators(), recurrent_operators(), reduction_operators(),
          resize_operators(), sparse_operators(), ragged_operators(), string_operators()}) {
      for (const Operator& row : part) rows.emplace(row.type, &row);
    }
    return rows;
  }();
  return all;
}

Value lower_when_known(const Operator& row, const Call& call) {
  const Needs needs = row.needs;
  const auto is_parameter = [needs](size_t index) {
    return index < 32 && (needs.constants >> index & 1) != 0;
  };
  Values tensors;
  Values parameters;
  bool known = true;
  for (size_t index = 0; index < call.size(); ++index) {
    const Value value = call[index];
    (is_parameter(index) ? parameters : tensors).push_back(value);
    known &= is_parameter(index) ? value.is_constant()
             : needs.shapes      ? value.type().is_static()
                                 : !needs.ranks || value.has_rank();
  }
  if (known || tensors.empty()) return row.one(call);

  const auto expand = [=, lower = row.one, attributes = call.attributes,
                       count = tensors.size()](const Values& in) {
    Values operands;
    for (size_t tensor = 0, parameter = count; operands.size() < in.size();) {
      operands.push_back(in[is_parameter(operands.size()) ? parameter++ : tensor++]);
    }
    return lower({attributes, operands});
  };
  return defer(tensors, parameters, expand,
               needs.shapes ? op::Deferred::shapes : op::Deferred::ranks);
}

}  // namespace

Value Call::operator[](size_t index) const {
  if (index >= size()) invalid("it has {} inputs, which is too few", size());
  return operands[index];
}

Values Call::range(size_t first, size_t end) const {
  if (first >= end || end > size()) invalid("it has {} inputs, which is too few", size());
  return {operands.data() + first, operands.data() + end};
}

int64_t Call::integer(std::string_view name, std::optional<int64_t> fallback) const {
  return attribute(attributes, name, fallback);
}

bool Call::flag(std::string_view name, bool fallback) const {
  return integer(name, fallback ? 1 : 0) != 0;
}

float Call::real(std::string_view name, std::optional<float> fallback) const {
  return static_cast<float>(attribute<double>(attributes, name, fallback));
}

DType Call::dtype(std::string_view name, std::optional<DType> fallback) const {
  return attribute(attributes, name, fallback);
}

std::string Call::text(std::string_view name) const {
  return attribute<std::string>(attributes, name, {});
}

Ints Call::integers(std::string_view name) const {
  return attribute<Ints>(attributes, name, Ints{});
}

std::vector<double> Call::reals(std::string_view name) const {
  return attribute<std::vector<double>>(attributes, name, std::vector<double>{});
}

std::string_view Call::choice(std::string_view name,
                              std::initializer_list<std::string_view> choices) const {
  const auto text = attribute<std::string>(attributes, name, std::string(*choices.begin()));
  const auto* found = std::find(choices.begin(), choices.end(), text);
  if (found == choices.end()) unsupported("{} is \"{}\", which is not supported", name, text);
  return *found;
}

Value refine(Value x, const Ints& shape) {
  Values extents;
  bool adds = !x.has_rank();
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const bool known = shape[axis] >= 0;
    adds |= known && x.extent(axis) == Shape::free;
    extents.push_back(known ? x.builder().integers({shape[axis]}) : extent_of(x, axis));
  }
  return adds && !extents.empty() ? reshape(x, concat(extents, 0)) : x;
}

std::vector<std::string> operator_types() {
  std::vector<std::string> types;
  for (const auto& [type, row] : table()) types.emplace_back(type);
  return types;
}

bool has_operator(std::string_view type) { return table().contains(type); }

Values lower_operator(std::string_view type, const Attributes& attributes, const Values& operands) {
  const auto found = table().find(type);
  if (found == table().end()) unsupported("the TensorFlow operator {} is not supported", type);
  const Operator& row = *found->second;
  const Call call{attributes, operands};
  return row.many != nullptr ? row.many(call) : Values{lower_when_known(row, call)};
}

}  // namespace forerun::import::tensorflow
