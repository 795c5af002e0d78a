// TFLite's LSTM, RNN and SVDF operators, whose states are variable tensors.
#include "graph/recurrent.h"

#include <array>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/control_flow.h"
#include "import/tflite/operators.h"
#include "import/tflite/tensors.h"

namespace forerun::import::tflite {
namespace {

// Absent operands are left out, or have no elements.
bool is_given(Operator& op, int64_t index) {
  return index >= 0 && op.has(index) && op.raw(index).shape().count() != 0;
}

// Here even wide integers are at their own scale.
Value optional(Operator& op, int64_t index) {
  return is_given(op, index) ? op.subgraph().real(op.input(index)) : Value();
}

Value matrix(Operator& op, int64_t index) { return transpose(op.weights(index), {1, 0}); }

// A state as [batch, width], however the file shapes it.
Value state(Operator& op, int64_t index, int64_t width) {
  return reshape(op.real(index), Ints{-1, width});
}

void keep_state(Operator& op, int64_t index, Value value) {
  Subgraph& graph = op.subgraph();
  const auto& states = graph.session().variable_tensors;
  const auto found = states.find(&graph.tensor(op.input(index)));
  if (found == states.end()) invalid("input {} is not a variable tensor", index);
  graph.session().translator.state(found->second) =
      reshape(graph.stored(op.input(index), value), shape_of(op.raw(index)));
}

std::optional<QuantizationGrid> state_grid(Operator& op, int64_t index) {
  const auto quantization = quantization_of(op.subgraph().tensor(op.input(index)));
  if (!quantization) return {};
  const auto limit = [&](double far) {
    return static_cast<float>(to_number(scalar_tensor(op.raw(index).dtype(), far)));
  };
  return QuantizationGrid{quantization->scale, static_cast<float>(quantization->zero_point),
                          limit(-1e9), limit(1e9)};
}

// One direction of a layer. Its operands are at the given places, or -1 if it has none such.
struct Direction {
  int64_t first;  // Of its weights and biases.
  int64_t hidden;
  int64_t auxiliary_weights = -1;
  int64_t norm_weights = -1;
  op::Recurrent::Direction way = op::Recurrent::forward;
};

// Each operand of an LSTM as Recurrent takes it, without the axis of directions.
struct Lstm {
  RecurrentCell cell;
  Value weights, recurrent_weights, bias, peepholes, projection;
  Value projection_bias, norm_weights;
  float projection_clip = 0;
};

template <class Options>
Lstm read_lstm(Operator& op, const Direction& at) {
  // Joins the gates i, f, g, o. Without an input gate i = 1 - f, which is f with its sign turned.
  const auto gates = [&](int64_t first, int64_t count, int64_t sign, const auto& read) {
    const bool coupled = !is_given(op, at.first);
    Values parts{!coupled ? read(first) : sign < 0 ? -read(first + 1) : read(first + 1)};
    for (int64_t gate = 1; gate < count; ++gate) parts.push_back(read(first + gate));
    return concat(parts, -1);
  };
  const auto matrices = [&](int64_t first) {
    return gates(first, 4, -1, [&](int64_t index) { return matrix(op, index); });
  };
  const auto vectors = [&](int64_t first, int64_t count, int64_t sign = -1) {
    if (first < 0 || !is_given(op, first + 1)) return Value();
    return gates(first, count, sign, [&](int64_t i) { return op.subgraph().real(op.input(i)); });
  };

  const auto& options = op.options<Options>();
  Lstm lstm{.weights = matrices(at.first),
            .recurrent_weights = matrices(at.first + 4),
            .bias = vectors(at.first + 11, 4),
            .peepholes = vectors(at.first + 8, 3),
            .projection = is_given(op, at.first + 15) ? matrix(op, at.first + 15) : Value(),
            .projection_bias = optional(op, at.first + 16),
            .norm_weights = vectors(at.norm_weights, 4, 1),
            .projection_clip = options.projection_clip()};
  if (at.auxiliary_weights >= 0) {
    lstm.weights = concat({lstm.weights, matrices(at.auxiliary_weights)}, 0);
  }
  if (lstm.peepholes) lstm.peepholes = reshape(lstm.peepholes, Ints{3, -1});
  lstm.cell.candidate = lstm.cell.output = function_of(options.activation());
  lstm.cell.cell_clip = options.cell_clip();
  lstm.cell.hidden_grid = state_grid(op, at.hidden);
  lstm.cell.cell_grid = state_grid(op, at.hidden + 1);
  return lstm;
}

// One step, for the variants that Recurrent lacks. `sums` are the products of x and h.
std::array<Value, 2> lstm_step(const Lstm& lstm, Value sums, Value c) {
  const auto clip = [](Value x, float bound) { return bound > 0 ? clamp(x, -bound, bound) : x; };
  const auto gate = [&](int64_t index, int64_t peephole, Value cell) {
    Value sum = split(sums, -1, 4)[index];
    if (lstm.peepholes && cell) sum = sum + pick(lstm.peepholes, 0, peephole) * cell;
    if (lstm.norm_weights)
      sum = standardize(sum, {-1}, 1e-8, split(lstm.norm_weights, 0, 4)[index]);
    return sum + split(lstm.bias, 0, 4)[index];
  };
  c = sigmoid(gate(1, 1, c)) * c +
      sigmoid(gate(0, 0, c)) * map(lstm.cell.candidate, gate(2, 0, {}));
  c = clip(c, lstm.cell.cell_clip);
  const Value h = sigmoid(gate(3, 2, c)) * map(lstm.cell.output, c);
  if (!lstm.projection) return {h, c};
  return {clip(matmul(h, lstm.projection, lstm.projection_bias), lstm.projection_clip), c};
}

// Gives what Recurrent gives, by a loop.
Values lstm_by_steps(Operator& op, const Direction& at, const Lstm& lstm, Value x, Value h,
                     Value c) {
  const bool backward = at.way == op::Recurrent::backward;
  const Value inputs = matmul(backward ? reverse(x, 1) : x, lstm.weights);
  const Value zero = op.builder().integers({0}), steps = extent_of(x, 1);
  const auto rounded = [&](int64_t index, Value value) {
    const Value stored = op.subgraph().stored(op.input(index), value);
    if (is_float(stored.dtype())) return value;
    const auto [scale, zero_point] = op.subgraph().grid(op.input(index));
    return apply(op::Dequantize{}, {stored, scale, zero_point});
  };
  const Value blank = broadcast(op.builder().scalar(DType::float32, 0),
                                concat({extents_of(x, 0, 2), extent_of(h, 1)}, 0));
  const Values last = while_loop(
      {zero, blank, h, c}, [&](const Values& now) { return less(now[0], steps); },
      [&](const Values& now) {
        const Value sums =
            squeeze(gather(inputs, now[0], 1), {1}) + matmul(now[2], lstm.recurrent_weights);
        const auto [exact_h, exact_c] = lstm_step(lstm, sums, now[3]);
        const Value next_h = rounded(at.hidden, exact_h);
        const Value sequence = apply(
            op::DynamicUpdate{}, {now[1], unsqueeze(next_h, {1}), concat({zero, now[0], zero}, 0)});
        return Values{now[0] + 1, sequence, next_h, rounded(at.hidden + 1, exact_c)};
      });
  return {backward ? reverse(last[1], 1) : last[1], last[2], last[3]};
}

Value one_direction(Value x) { return x ? unsqueeze(x, {0}) : x; }

template <class Options>
Value run_lstm(Operator& op, const Direction& at, Value x) {
  const Lstm lstm = read_lstm<Options>(op, at);
  if (!lstm.bias) invalid("the biases are missing");
  const Value h = state(op, at.hidden, lstm.recurrent_weights.extent(0));
  const Value c = state(op, at.hidden + 1, lstm.recurrent_weights.extent(1) / 4);
  const bool plain = !lstm.norm_weights &&
                     !(lstm.projection && (lstm.projection_bias || lstm.projection_clip > 0));
  const Values results =
      plain ? recurrent({lstm.cell, at.way},
                        {.x = x,
                         .weights = one_direction(lstm.weights),
                         .recurrent_weights = one_direction(lstm.recurrent_weights),
                         .bias = one_direction(lstm.bias),
                         .initial_hidden = one_direction(h),
                         .initial_cell = one_direction(c),
                         .peepholes = one_direction(lstm.peepholes),
                         .projection = one_direction(lstm.projection)})
            : lstm_by_steps(op, at, lstm, x, h, c);
  keep_state(op, at.hidden, results[op::Recurrent::final_hidden]);
  keep_state(op, at.hidden + 1, results[op::Recurrent::final_cell]);
  return results[op::Recurrent::sequence];
}

template <class Options>
Value run_rnn(Operator& op, const Direction& at, Value x) {
  const RecurrentCell cell{.kind = RecurrentCell::simple,
                           .candidate = function_of(op.options<Options>().activation())};
  Value weights = matrix(op, at.first);
  if (at.auxiliary_weights >= 0) weights = concat({weights, matrix(op, at.auxiliary_weights)}, 0);
  const Values results = recurrent(
      {cell, at.way}, {.x = x,
                       .weights = one_direction(weights),
                       .recurrent_weights = one_direction(matrix(op, at.first + 1)),
                       .bias = one_direction(optional(op, at.first + 2)),
                       .initial_hidden = one_direction(state(op, at.hidden, weights.extent(1)))});
  keep_state(op, at.hidden, results[op::Recurrent::final_hidden]);
  return results[op::Recurrent::sequence];
}

// Swaps the batch and the steps if the steps come first.
template <class Options>
Value oriented(Operator& op, Value x) {
  return op.options<Options>().time_major() ? transpose(x, {1, 0, 2}) : x;
}

constexpr Direction lone_lstm{.first = 1, .hidden = 18, .norm_weights = 20};
constexpr Direction lone_rnn{.first = 1, .hidden = 4};

Values lstm_cell(Operator& op) {
  if (op.options<schema::Lstm>().kernel() != 0) unsupported("the BASIC kernel");
  return {squeeze(run_lstm<schema::Lstm>(op, lone_lstm, unsqueeze(op.real(0), {1})), {1})};
}

Values rnn_cell(Operator& op) {
  return {squeeze(run_rnn<schema::Rnn>(op, lone_rnn, unsqueeze(op.real(0), {1})), {1})};
}

Values lstm_sequence(Operator& op) {
  using Options = schema::LstmSequence;
  if (op.options<Options>().diagonal()) unsupported("diagonal recurrent weights");
  const Value x = oriented<Options>(op, op.real(0));
  return {oriented<Options>(op, run_lstm<Options>(op, lone_lstm, x))};
}

Values rnn_sequence(Operator& op) {
  using Options = schema::RnnSequence;
  const Value x = oriented<Options>(op, op.real(0));
  return {oriented<Options>(op, run_rnn<Options>(op, lone_rnn, x))};
}

// An auxiliary input that has weights adds to both directions' features. One that has none is the
// backward direction's input.
template <class Options, Value (*run)(Operator&, const Direction&, Value)>
Values both_ways(Operator& op, Direction forward, Direction backward, int64_t auxiliary) {
  backward.way = op::Recurrent::backward;
  Value x = op.real(0), backward_x = x;
  if (is_given(op, backward.auxiliary_weights - 1)) {
    x = backward_x = concat({x, op.real(auxiliary)}, -1);
  } else {
    forward.auxiliary_weights = backward.auxiliary_weights = -1;
    if (is_given(op, auxiliary)) backward_x = op.real(auxiliary);
  }
  const Values results{oriented<Options>(op, run(op, forward, oriented<Options>(op, x))),
                       oriented<Options>(op, run(op, backward, oriented<Options>(op, backward_x)))};
  return op.options<Options>().merge() ? Values{concat(results, -1)} : results;
}

Values lstm_both_ways(Operator& op) {
  using Options = schema::LstmBothWays;
  return both_ways<Options, run_lstm<Options>>(op, {1, 35, 40}, {18, 37, 44}, 39);
}

Values rnn_both_ways(Operator& op) {
  using Options = schema::RnnBothWays;
  return both_ways<Options, run_rnn<Options>>(op, {1, 4, 10}, {5, 8, 11}, 9);
}

// (x, feature weights [filters, inputs], time weights [filters, memory], bias?, state) Each filter
// keeps its last results, and a unit sums those of `rank` filters, weighted by their age.
Values svdf(Operator& op) {
  const auto& options = op.options<schema::Svdf>();
  const Value by_age = op.weights(2);
  const int64_t filters = by_age.extent(0), memory = by_age.extent(1);
  if (options.rank() < 1 || filters % options.rank() != 0) {
    invalid("rank {} does not divide {} filters", options.rank(), filters);
  }
  const Value older = slice(reshape(op.real(4), {-1, filters, memory}), 2, 1, to_end);
  keep_state(op, 4, concat({older, unsqueeze(matmul(op.real(0), matrix(op, 1)), {2})}, 2));
  const Value weighted = reshape(op.real(4), {-1, filters, memory}) * by_age;
  Value sums = reduce(Reduction::sum, reshape(weighted, {0, filters / options.rank(), -1}), {2});
  if (const Value bias = optional(op, 3)) sums = sums + bias;
  return {activate(options.activation(), sums)};
}

// The converter writes an operator on sequences, with its variables, for a stateless layer too.
template <Values (*lower)(Operator&)>
Values doubting_state(Operator& op) {
  op.subgraph().session().state_is_doubtful = true;
  return lower(op);
}

}  // namespace

std::span<const Row> recurrent_operators() {
  static constexpr Row table[] = {
      {"BIDIRECTIONAL_SEQUENCE_LSTM", doubting_state<lstm_both_ways>},
      {"BIDIRECTIONAL_SEQUENCE_RNN", doubting_state<rnn_both_ways>},
      {"LSTM", lstm_cell},
      {"RNN", rnn_cell},
      {"SVDF", svdf},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", doubting_state<lstm_sequence>},
      {"UNIDIRECTIONAL_SEQUENCE_RNN", doubting_state<rnn_sequence>},
  };
  return table;
}

}  // namespace forerun::import::tflite
