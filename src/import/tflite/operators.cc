#include "import/tflite/operators.h"

#include <algorithm>

#include "graph/arithmetic.h"
#include "import/tflite/flex.h"
#include "import/tflite/tensors.h"

namespace forerun::import::tflite {
namespace {

const OperatorTable<Row>& built_in() {
  static const OperatorTable<Row> all{
      control_operators(),   elementwise_operators(), indexing_operators(),
      movement_operators(),  random_operators(),      recurrent_operators(),
      reduction_operators(), spatial_operators(),     table_operators()};
  return all;
}

const OperatorTable<Row>& custom() {
  static const OperatorTable<Row> all{detection_operators(), mediapipe_operators()};
  return all;
}

constexpr Row flex{flex_prefix, lower_flex};

bool same_scaling(const schema::TensorRecord& a, const schema::TensorRecord& b) {
  const std::optional<Quantization> p = quantization_of(a), q = quantization_of(b);
  return a.type() == b.type() &&
         (!p || !q || (p->scale == q->scale && p->zero_point == q->zero_point));
}

}  // namespace

Kind find_kind(const File& file, const schema::OperatorRecord& record, schema::Code code) {
  if (code == schema::Code::CUSTOM) {
    const std::string name = text(file.model().kinds()->Get(record.kind())->custom_name());
    return {name, is_known_flex(name) ? &flex : custom().find(name)};
  }
  const std::string name = EnumNameCode(code);
  if (name.empty()) return {fmt::format("built-in operator {}", static_cast<int>(code))};
  return {name, built_in().find(name),
          std::ranges::count(movement_operators(), name, &Row::name) > 0};
}

std::vector<std::string> operator_names() {
  std::vector<std::string> names;
  built_in().append_names(names);
  custom().append_names(names);
  return names;
}

Values Operator::lower(Subgraph& subgraph, const schema::OperatorRecord& record, const Kind& kind) {
  const auto lower_part = [&](Part part) {
    Operator op(subgraph, record, part);
    if (std::optional<Values> parts = lower_complex_arithmetic(op)) return *parts;
    return Values(kind.row->lower(op));
  };
  const Ints outputs = to_ints(record.outputs());
  Values given;
  if (kind.moves && !outputs.empty() && subgraph.is_complex(outputs[0])) {
    const Values reals = lower_part(Part::real), imaginaries = lower_part(Part::imaginary);
    for (size_t i = 0; i < reals.size(); ++i) given.insert(given.end(), {reals[i], imaginaries[i]});
  } else {
    given = lower_part(Part::whole);
  }

  Ints declared;
  for (const int64_t output : outputs) {
    declared.insert(declared.end(), subgraph.is_complex(output) ? 2 : 1, output);
  }
  if (given.size() != declared.size()) {
    invalid("the operator gives {} real tensors, and the file expects {}", given.size(),
            declared.size());
  }
  for (size_t i = 0; i < given.size(); ++i) given[i] = subgraph.stored(declared[i], given[i]);
  return given;
}

bool Operator::has(int64_t input) const {
  return input < input_count() && record_.inputs()->Get(input) != -1;
}

int64_t Operator::input(int64_t index) const {
  if (!has(index)) invalid("input {} is missing", index);
  return record_.inputs()->Get(index);
}

Value Operator::raw(int64_t index) const {
  const int64_t tensor = input(index);
  if (subgraph_.is_complex(tensor)) {
    if (part_ == Part::whole || !subgraph_.imaginary(tensor)) {
      unsupported("input {} is complex", index);
    }
    if (part_ == Part::imaginary) return subgraph_.imaginary(tensor);
  }
  return subgraph_.raw(tensor);
}

Values Operator::raw_operands() const {
  Values operands;
  for (int64_t index = 0; index < input_count(); ++index) operands.push_back(raw(index));
  return operands;
}

Value Operator::real(int64_t index) const {
  // Wide integers are counts and indices, even where a converter has left a scale on them.
  const Value value = raw(index);
  return size_of(value.dtype()) > 2 ? value : subgraph_.real(input(index));
}

Value Operator::as_result(int64_t index) const {
  const bool same = subgraph_.is_complex(output()) ||
                    same_scaling(subgraph_.tensor(input(index)), subgraph_.tensor(output()));
  return same ? raw(index) : subgraph_.stored(output(), real(index));
}

DType Operator::result_dtype() const { return dtype_of_record(subgraph_.tensor(output())); }

Value Operator::nearest_even(Value x) const {
  const schema::ElementType type = subgraph_.tensor(output()).type();
  const bool is_byte = type == schema::ElementType::INT8 || type == schema::ElementType::UINT8;
  return subgraph_.stored(output(), x, !is_byte);
}

Value Operator::weights(int64_t index, int64_t x) const {
  const bool hybrid = is_float(raw(x).dtype()) && raw(index).is_constant();
  return hybrid ? subgraph_.dynamic_range(input(index)) : real(index);
}

Value Operator::bias(int64_t index, int64_t weights, int64_t x) const {
  if (!has(index)) return {};
  const Value value = raw(index);
  if (is_float(value.dtype()) || is_float(raw(x).dtype())) return subgraph_.real(input(index));
  const auto x_scale = static_cast<float>(to_number(subgraph_.grid(input(x)).scale.tensor()));
  std::vector<float> scales = to_floats(subgraph_.grid(input(weights)).scale.tensor());
  for (float& scale : scales) scale *= x_scale;
  const Shape shape = scales.size() == 1 ? Shape() : Shape{std::ssize(scales)};
  return apply(op::Dequantize{}, {value, builder().constant(Tensor::of<float>(shape, scales)),
                                  builder().scalar(value.dtype(), 0)});
}

const void* Operator::empty_table() {
  // A list of no fields that is 4 bytes long, then a table that lies 4 bytes after its list.
  alignas(4) static constexpr uint8_t bytes[] = {4, 0, 4, 0, 4, 0, 0, 0};
  return bytes + 4;
}

Function function_of(schema::Activation activation) {
  switch (activation) {
    case schema::Activation::NONE: return {};
    case schema::Activation::RELU: return Function::relu();
    case schema::Activation::RELU_N1_TO_1: return {Function::clamp, -1, 1};
    case schema::Activation::RELU6: return {Function::clamp, 0, 6};
    case schema::Activation::TANH: return {Function::tanh};
    default: unsupported("fused activation {}", static_cast<int>(activation));
  }
}

Value activate(schema::Activation activation, Value x) {
  if (activation == schema::Activation::NONE) return x;
  if (activation != schema::Activation::SIGN_BIT) return map(function_of(activation), x);
  // The reciprocal shows the sign of a zero.
  return cast(less(is_float(x.dtype()) ? x + 1 / x : x, 0), x.dtype());
}

}  // namespace forerun::import::tflite
