#include "import/tensorflow/call.h"

namespace forerun::import::tensorflow {
namespace {

// Attributes that steer how TensorFlow computes, or what it checks, and never the results.
constexpr std::string_view hints = "N grad_* sparse_gradient use_cudnn_on_gpu validate_indices";

const OperatorTable<Operator>& table() {
  static const OperatorTable<Operator> all{
      array_operators(),        audio_operators(),     detection_operators(),
      elementwise_operators(),  fused_operators(),     gradient_operators(),
      image_operators(),        indexing_operators(),  linear_algebra_operators(),
      list_operators(),         neural_operators(),    pooling_operators(),
      quantization_operators(), ragged_operators(),    random_operators(),
      recurrent_operators(),    reduction_operators(), resize_operators(),
      sequence_operators(),     sparse_operators(),    string_operators()};
  return all;
}

Values lower(std::string_view type, const Call& call, bool refuses_unread) {
  const Operator* row = table().find(type);
  if (row == nullptr) unsupported("the TensorFlow operator {} is not supported", type);
  const auto now = [=, attributes = Attributes(call)](const Values& operands) -> Values {
    Values results = row->lower({attributes, operands});
    if (refuses_unread) {
      attributes.ignore(hints);
      attributes.ignore(row->ignored);
      attributes.refuse_unread();
    }
    return results;
  };
  if (is_met(row->needs, call.operands)) return now(call.operands);
  return lower_on_binding(row->needs, call.operands, {call[0].dtype()}, now);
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
  table().append_names(types);
  return types;
}

bool has_operator(std::string_view type) { return table().find(type) != nullptr; }

Values lower_operator(std::string_view type, const Attributes& attributes, const Values& operands) {
  return lower(type, {attributes, operands}, false);
}

Values lower_node(std::string_view type, const Attributes& attributes, const Values& operands) {
  return lower(type, {attributes, operands}, true);
}

}  // namespace forerun::import::tensorflow
