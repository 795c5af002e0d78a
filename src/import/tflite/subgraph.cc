#include "import/tflite/subgraph.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/compressed.h"
#include "import/tflite/custom.h"
#include "import/tflite/operators.h"
#include "import/tflite/tensors.h"

namespace forerun::import::tflite {
namespace {

constexpr int most_call_depth = 16;
// Subgraphs are translated anew at each call, so a small file could ask for any amount of work.
constexpr int64_t most_operators = 1'000'000;

Tensor scale_tensor(const flatbuffers::Vector<float>& scales, const Shape& shape) {
  for (const float scale : scales) {
    if (!(scale >= 0) || std::isinf(scale)) invalid("the scale is {}", scale);
  }
  return Tensor::of<float>(shape, {scales.data(), scales.size()});
}

Tensor zero_point_tensor(Ints values, DType dtype, const Shape& shape) {
  if (values.empty()) values.push_back(0);
  const bool uniform = std::equal(values.begin() + 1, values.end(), values.begin());
  if (!uniform && std::ssize(values) != shape.count()) {
    invalid("there are {} zero points for {} scales", values.size(), shape.count());
  }
  const auto [least, most] = std::minmax_element(values.begin(), values.end());
  for (const int64_t value : {*least, *most}) {
    if (to_integer(scalar_tensor(dtype, static_cast<double>(value))) != value) {
      invalid("the zero point {} is out of range for {}", value, dtype);
    }
  }
  return uniform ? scalar_tensor(dtype, static_cast<double>(values[0]))
                 : Tensor::of<int64_t>(shape, values).cast(dtype);
}

}  // namespace

Subgraph::Subgraph(Session& session, int64_t index, bool is_entry)
    : session_(session),
      record_(item(session.file.model().subgraphs(), index, "subgraph")),
      is_entry_(is_entry) {
  session.operator_count += 1 + length(record_->operators()) + length(record_->tensors()) / 16;
  if (session.operator_count > most_operators) {
    fail(Error::Kind::limit, "the subgraphs expand to more than {} operators", most_operators);
  }
  slots_.resize(length(record_->tensors()));
}

Values Subgraph::call(Session& session, int64_t index, const Values& arguments) {
  struct Depth {
    int& depth;
    ~Depth() { --depth; }
  } const entered{++session.call_depth};
  if (entered.depth > most_call_depth) {
    fail(Error::Kind::limit, "subgraphs call one another more than {} deep", most_call_depth);
  }
  Subgraph subgraph(session, index, false);
  const Ints inputs = to_ints(subgraph.record().inputs());
  if (inputs.size() != arguments.size()) {
    invalid("subgraph {} takes {} inputs and is given {}", index, inputs.size(), arguments.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) subgraph.bind(inputs[i], arguments[i]);
  subgraph.translate_operators();
  Values results;
  for (const int64_t output : to_ints(subgraph.record().outputs())) {
    if (subgraph.is_complex(output)) unsupported("subgraph {} gives a complex tensor", index);
    results.push_back(subgraph.result(output));
  }
  return results;
}

const schema::TensorRecord& Subgraph::tensor(int64_t index) const {
  return *item(record_->tensors(), index, "tensor");
}

const Subgraph::Slot& Subgraph::slot(int64_t index) const {
  tensor(index);
  return slots_[index];
}

std::string Subgraph::name(int64_t index) const {
  const std::string given = text(tensor(index).name());
  return given.empty() ? fmt::format("tensor_{}", index) : given;
}

schema::Code Subgraph::code(const schema::OperatorRecord& record) const {
  const schema::OperatorKind* kind =
      item(session_.file.model().kinds(), record.kind(), "operator code");
  return std::max(kind->code(), static_cast<schema::Code>(kind->short_code()));
}

bool Subgraph::is_complex(int64_t index) const {
  return tensor(index).type() == schema::ElementType::COMPLEX64;
}

void Subgraph::define(int64_t index, Value value) {
  if (is_entry_) {
    const bool plain = Translator::is_refused(value) || is_complex(index);
    value = session_.translator.name(name(index), value,
                                     plain ? std::nullopt : quantization_of(tensor(index)));
  }
  slot(index) = {.raw = value};
}

Value* Subgraph::state(int64_t index) const {
  const auto found = session_.variable_tensors.find(&tensor(index));
  if (found == session_.variable_tensors.end()) return nullptr;
  return &session_.translator.state(found->second);
}

Value Subgraph::raw(int64_t index) {
  if (const Value* current = state(index)) return *current;
  if (!slot(index).raw) {
    const Value constant = about(index, [&] {
      const schema::TensorRecord& record = tensor(index);
      if (record.external_buffer() != 0) unsupported("its value lies in another file");
      const std::span<const std::byte> bytes = session_.file.buffer(record.buffer());
      if (bytes.empty() && record.sparsity() == nullptr && shape_of_record(record).count() != 0) {
        invalid("it is read before anything writes it");
      }
      return read_constant(builder(), record, bytes);
    });
    define(index, is_complex(index) ? pick(constant, -1, 0) : constant);
    if (is_complex(index)) slot(index).imaginary = pick(constant, -1, 1);
  }
  return slot(index).raw;
}

Value Subgraph::dequantize_in_blocks(int64_t index, bool dynamic_range) {
  const schema::Scaling& scaling = *tensor(index).scaling();
  const schema::Blocks* blocks = scaling.scheme_as_Blocks();
  if (blocks == nullptr || length(blocks->shape()) > 0) {
    unsupported("quantisation scheme {}", static_cast<int>(scaling.scheme_type()));
  }
  const Value whole = raw(index);
  Ints shape(whole.shape().begin(), whole.shape().end());
  if (shape.empty() || blocks->size() < 1 || shape.back() % blocks->size() != 0) {
    invalid("blocks of {} do not divide the last axis of {}", blocks->size(), whole.shape());
  }
  shape.back() /= blocks->size();
  const Value zero_points = blocks->zero_points() < 0
                                ? Value()
                                : reshape(cast(raw(blocks->zero_points()), whole.dtype()), shape);
  return dequantize_blocks(whole, reshape(raw(blocks->scales()), shape), zero_points, -1,
                           blocks->size(), dynamic_range);
}

Grid Subgraph::read_grid(const schema::TensorRecord& record) {
  if (!is_quantized(record)) invalid("it has no scale");
  const schema::Scaling& scaling = *record.scaling();
  if (scaling.scheme_type() != schema::Scheme::NONE) unsupported("only weights may have blocks");

  Shape shape;
  if (const int64_t count = length(scaling.scales()); count > 1) {
    const Shape whole = shape_of_record(record);
    // Early converters gave a vector the axis of the weights that it belongs to.
    const int axis = whole.rank() == 1 ? 0 : scaling.axis();
    if (axis < 0 || axis >= whole.rank() || whole[axis] != count) {
      invalid("{} scales do not fit axis {} of {}", count, axis, whole);
    }
    shape = Shape::filled(whole.rank(), 1);
    shape[axis] = count;
  }
  return {builder().constant(scale_tensor(*scaling.scales(), shape)),
          builder().constant(
              zero_point_tensor(to_ints(scaling.zero_points()), dtype_of_record(record), shape))};
}

Grid Subgraph::grid(int64_t index) {
  if (!slot(index).grid.scale) {
    slot(index).grid = about(index, [&] { return read_grid(tensor(index)); });
  }
  return slot(index).grid;
}

Value Subgraph::dequantize(int64_t index, bool dynamic_range) {
  Value value = raw(index);
  if (value.dtype() == DType::float16) return cast(value, DType::float32);
  if (is_complex(index) || !is_quantized(tensor(index))) return value;
  if (tensor(index).scaling()->scheme_type() != schema::Scheme::NONE) {
    return about(index, [&] { return dequantize_in_blocks(index, dynamic_range); });
  }
  auto [scale, zero_point] = grid(index);
  if (dynamic_range && tensor(index).type() == schema::ElementType::UINT8) {
    // The first dynamic-range files declared their signed weights as unsigned.
    value = cast(value, DType::int8);
    zero_point = builder().scalar(DType::int8, 0);
  }
  return apply(op::Dequantize{dynamic_range}, {value, scale, zero_point});
}

Value Subgraph::real(int64_t index) {
  if (state(index) != nullptr) return dequantize(index, false);
  if (!slot(index).real) slot(index).real = dequantize(index, false);
  return slot(index).real;
}

Value Subgraph::dynamic_range(int64_t index) {
  if (!slot(index).dynamic_range) slot(index).dynamic_range = dequantize(index, true);
  return slot(index).dynamic_range;
}

Value Subgraph::stored(int64_t index, Value value, bool ties_away) {
  const bool is_list = tensor(index).type() == schema::ElementType::VARIANT;
  if (is_list || is_complex(index) || Translator::is_refused(value)) return value;
  const DType dtype = about(index, [&] { return dtype_of_record(tensor(index)); });
  if (!is_float(value.dtype()) || !is_quantized(tensor(index))) return cast(value, dtype);
  const auto [scale, zero_point] = grid(index);
  const Value whole = apply(op::Quantize{ties_away, ties_away}, {value, scale, zero_point});
  switch (tensor(index).type()) {
    case schema::ElementType::INT2: return clamp(whole, -2, 1);
    case schema::ElementType::INT4: return clamp(whole, -8, 7);
    case schema::ElementType::UINT4: return clamp(whole, 0, 15);
    default: return whole;
  }
}

// The results of an operator's subgraphs on a refused value, so that what they lack is listed too.
Values Subgraph::bodies_of(const schema::OperatorRecord& record, Value refused) {
  Ints bodies;
  if (const schema::If* branches = record.options_as_If())
    bodies = {branches->if_true(), branches->if_false()};
  if (const schema::While* loop = record.options_as_While())
    bodies = {loop->condition(), loop->body()};
  if (const schema::Composite* composite = record.more_options_as_Composite())
    bodies = {composite->subgraph()};
  Values results;
  for (const int64_t body : bodies) {
    const int64_t count =
        length(item(session_.file.model().subgraphs(), body, "subgraph")->inputs());
    for (const Value result : call(session_, body, Values(count, refused))) {
      if (Translator::is_refused(result)) results.push_back(result);
    }
  }
  return results;
}

void Subgraph::add_assertions(const tensorflow::Assertions& assertions) {
  assertions_.insert(assertions_.end(), assertions.begin(), assertions.end());
}

Value Subgraph::result(int64_t index) {
  return tensorflow::checked(raw(index), std::exchange(assertions_, {}));
}

void Subgraph::translate(const schema::OperatorRecord& record) {
  const Ints outputs = to_ints(record.outputs());
  const Kind kind = find_kind(session_.file, record, code(record));
  const Layer layer{outputs.empty() ? kind.name : name(outputs[0]), kind.name};
  Values operands;
  for (const int64_t input : to_ints(record.inputs())) {
    if (input == -1) continue;
    if (input < 0 || input >= std::ssize(slots_)) {
      invalid("{}: input tensor {} is out of range: there are {}", layer, input, slots_.size());
    }
    if (slots_[input].raw) operands.push_back(slots_[input].raw);
  }

  if (const auto refused = std::ranges::find_if(operands, Translator::is_refused);
      refused != operands.end()) {
    std::ranges::copy(bodies_of(record, *refused), std::back_inserter(operands));
  }
  // The imaginary part of a complex result follows its real part.
  const size_t count = outputs.size() + std::count_if(outputs.begin(), outputs.end(),
                                                      [&](int64_t at) { return is_complex(at); });
  const CustomOperator* custom = find_custom(session_.translator.options(), {kind.name});
  const auto lower = [&] {
    return custom != nullptr ? lower_custom(*custom, *this, record)
                             : Operator::lower(*this, record, kind);
  };
  if (outputs.empty()) {
    // No output would carry a refusal, and the operator's effect on the state would be lost.
    try {
      if (kind.row != nullptr) Operator::lower(*this, record, kind);
    } catch (const Error& error) {
      throw error.within(to_string(layer));
    }
    return;
  }
  Translator& translator = session_.translator;
  const Values results = custom != nullptr || kind.row != nullptr
                             ? translator.layer(layer, operands, count, lower)
                             : translator.unknown_layer(layer, operands, count);
  auto result = results.begin();
  for (const int64_t output : outputs) {
    define(output, *result++);
    if (is_complex(output)) slots_[output].imaginary = *result++;
    slots_[output].producer = &record;
  }
}

void Subgraph::translate_operators() {
  for (int64_t index = 0; index < length(record_->operators()); ++index) {
    translate(*record_->operators()->Get(index));
  }
}

}  // namespace forerun::import::tflite
