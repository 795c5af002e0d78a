#include "passes/loops/cell_step.h"

#include <algorithm>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/recurrent.h"
#include "passes/match.h"

namespace forerun::passes {
namespace {

struct Pair {
  Value a, b;
};

// The operands of a sum or a product in both orders, or nothing if x is no such thing.
std::vector<Pair> orders(Value x, Function::Kind kind) {
  if (!is_map(x, kind)) return {};
  return {{x.operand(0), x.operand(1)}, {x.operand(1), x.operand(0)}};
}

// x as a function of one operand, which is the identity if it is no other.
std::pair<Function, Value> activation(Value x) {
  const Function function = function_of(x);
  if (function.kind == Function::identity || function.arity() != 1) return {{}, x};
  return {function, x.operand(0)};
}

struct Gate {
  Function function;
  AffineForm form;
};

// A function of an affine form, or some columns of one.
std::optional<Gate> read_gate(Value x) {
  const std::optional<int64_t> first = first_sliced_column(x);
  const auto [function, sum] = activation(first ? x.operand(0) : x);
  std::optional<AffineForm> form = AffineForm::of(sum);
  if (form && first) form = form->part(*first, x.extent(1));
  if (!form) return {};
  return Gate{function, *std::move(form)};
}

// Puts the products of each gate in order, with `hidden` as the source of the second.
bool orient(CellStep& step, Value hidden) {
  step.hidden = hidden;
  const int64_t units = step.gates[0].columns();
  for (AffineForm& gate : step.gates) {
    std::vector<BlockProduct>& products = gate.products;
    if (products.size() != 2 || gate.rest || gate.columns() != units) return false;
    if (products[0].source == hidden) std::swap(products[0], products[1]);
    if (!step.x) step.x = products[0].source;
    if (products[0].source != step.x || products[1].source != hidden || products[1].rows != units ||
        products[0].rows != step.gates[0].products[0].rows) {
      return false;
    }
  }
  return step.x != hidden;
}

void add_readings(const CellStep& step, std::vector<CellStep>& readings) {
  for (const BlockProduct& product : step.gates[0].products) {
    if (CellStep reading = step; orient(reading, product.source)) readings.push_back(reading);
  }
}

// c' = f c + i g, perhaps clamped, where o is known already.
void read_lstm_state(CellStep step, const Gate& output, std::vector<CellStep>& readings) {
  Value sum = step.next_state;
  if (const Function last = function_of(sum);
      last.kind == Function::clamp && last.alpha == -last.beta && last.beta > 0) {
    step.cell.cell_clip = last.beta;
    sum = sum.operand(0);
  }
  for (const Pair& terms : orders(sum, Function::add)) {
    for (const Pair& kept : orders(terms.a, Function::multiply)) {
      const std::optional<Gate> forget = read_gate(kept.a);
      if (!forget || forget->function != output.function) continue;
      for (const Pair& added : orders(terms.b, Function::multiply)) {
        const std::optional<Gate> input = read_gate(added.a);
        const std::optional<Gate> candidate = read_gate(added.b);
        if (!input || !candidate || input->function != output.function) continue;
        step.cell.candidate = candidate->function;
        step.state = kept.b;
        step.gates = {input->form, forget->form, candidate->form, output.form};
        add_readings(step, readings);
      }
    }
  }
}

// h' = o output(c')
void read_lstm(Value next, std::vector<CellStep>& readings) {
  for (const Pair& factors : orders(next, Function::multiply)) {
    const auto [function, state] = activation(factors.b);
    if (!is_map(state, Function::add) && !is_map(state, Function::clamp)) continue;
    if (const std::optional<Gate> output = read_gate(factors.a)) {
      const RecurrentCell cell{
          .kind = RecurrentCell::lstm, .gate = output->function, .output = function};
      read_lstm_state({.cell = cell, .next_state = state}, *output, readings);
    }
  }
}

// Takes the reset gate out of the candidate's form, where it multiplies h or the product of h.
std::optional<Gate> take_reset(CellStep& step, AffineForm& candidate, Value hidden) {
  for (const Pair& factors : orders(candidate.rest, Function::multiply)) {
    const std::optional<AffineForm> recurrent = AffineForm::of(factors.b);
    if (!recurrent || recurrent->rest || recurrent->products.size() != 1 ||
        recurrent->columns() != candidate.columns()) {
      continue;
    }
    step.cell.reset_after = true;
    step.recurrent_bias = recurrent->bias;
    candidate.products.push_back(recurrent->products[0]);
    candidate.rest = {};
    return recurrent->products[0].source == hidden ? read_gate(factors.a) : std::nullopt;
  }
  for (BlockProduct& product : candidate.products) {
    for (const Pair& factors : orders(product.source, Function::multiply)) {
      const auto [matrix, spread] = without_ones(factors.b);
      if (matrix != hidden || (spread && product.spread)) continue;
      product.source = hidden;
      if (spread) product.spread = spread;
      return read_gate(factors.a);
    }
  }
  return {};
}

// h' = z h + (1 - z) n
void read_gru(Value next, std::vector<CellStep>& readings) {
  for (const Pair& terms : orders(next, Function::add)) {
    for (const Pair& kept : orders(terms.a, Function::multiply)) {
      for (const Pair& added : orders(terms.b, Function::multiply)) {
        if (!is_map(added.a, Function::subtract) || added.a.operand(1) != kept.a ||
            added.a.operand(0).number() != 1) {
          continue;
        }
        const std::optional<Gate> update = read_gate(kept.a);
        std::optional<Gate> candidate = read_gate(added.b);
        if (!update || !candidate) continue;
        CellStep step{{RecurrentCell::gru, update->function, candidate->function}};
        const std::optional<Gate> reset = take_reset(step, candidate->form, kept.b);
        if (!reset || reset->function != update->function) continue;
        step.gates = {update->form, reset->form, candidate->form};
        if (orient(step, kept.b)) readings.push_back(step);
      }
    }
  }
}

// Arithmetic broadcasts in more ways than op::Recurrent, whose output is a matrix with a column for
// each unit.
bool has_shape_of(const CellStep& step, Value output) {
  return output.has_rank() && output.rank() == 2 && output.extent(1) == step.gates[0].columns();
}

// The sequence [batch, steps, features] with as many rows as any of `others`, where it has only
// one.
Value with_rows_of(Value sequence, const Values& others) {
  if (sequence.extent(0) > 1) return sequence;
  const Value ones = sequence.builder().integers({1, 1});
  for (const Value other : others) {
    if (!other || other.rank() < 2 || other.extent(0) == 1) continue;
    sequence = broadcast(sequence, concat({extent_of(other, 0), ones}, 0));
  }
  return sequence;
}

Value row(Builder& builder, const std::vector<float>& numbers) {
  return builder.constant(Tensor::of({1, std::ssize(numbers)}, std::span(numbers)));
}

}  // namespace

std::vector<CellStep> CellStep::readings(Value output) {
  std::vector<CellStep> found;
  read_lstm(output, found);
  read_gru(output, found);
  if (const std::optional<Gate> gate = read_gate(output)) {
    add_readings({.cell = {.kind = RecurrentCell::simple, .candidate = gate->function},
                  .gates = {gate->form}},
                 found);
  }
  std::erase_if(found, [&](const CellStep& step) { return !has_shape_of(step, output); });
  return found;
}

Values CellStep::spreads() const {
  Values all;
  for (const AffineForm& gate : gates) {
    for (const BlockProduct& product : gate.products) {
      if (product.spread && std::ranges::count(all, product.spread) == 0)
        all.push_back(product.spread);
    }
  }
  return all;
}

bool CellStep::has_weights_of(const CellStep& other) const {
  const auto same = [](const AffineForm& a, const AffineForm& b) {
    return a.bias == b.bias && a.products[0].has_weights_of(b.products[0]) &&
           a.products[1].has_weights_of(b.products[1]);
  };
  const RecurrentCell& theirs = other.cell;
  return cell.gate == theirs.gate && cell.candidate == theirs.candidate &&
         cell.output == theirs.output && cell.cell_clip == theirs.cell_clip &&
         recurrent_bias == other.recurrent_bias &&
         std::equal(gates.begin(), gates.end(), other.gates.begin(), other.gates.end(), same);
}

CellStep::Results CellStep::run(op::Recurrent::Direction direction, Value sequence,
                                Value first_hidden, Value first_state, Value mask) const {
  Builder& builder = sequence.builder();
  const int64_t units = gates[0].columns();
  sequence = with_rows_of(with_rows_of(sequence, spreads()), {first_hidden, first_state, mask});
  const auto weights = [&](size_t product) {
    Values blocks;
    for (const AffineForm& gate : gates) blocks.push_back(gate.products[product].weights(units));
    return unsqueeze(concat(blocks, 1), {0});
  };
  const auto initial = [&](Value given) {
    if (!given) return given;
    return broadcast(
        given,
        concat({builder.integers({1}), extent_of(sequence, 0), builder.integers({units})}, 0));
  };
  std::vector<float> bias;
  for (const AffineForm& gate : gates) bias.insert(bias.end(), gate.bias.begin(), gate.bias.end());
  RecurrentOperands operands{sequence, weights(0), weights(1), row(builder, bias)};
  if (cell.reset_after)
    operands.recurrent_bias = pad(row(builder, recurrent_bias), {0, 2 * units}, {0, 0});
  if (mask) operands.mask = broadcast(mask, extents_of(sequence, 0, 2));
  operands.initial_hidden = initial(first_hidden);
  operands.initial_cell = initial(first_state);
  const Values results = recurrent({cell, direction}, operands);
  return {results[0], squeeze(results[1], {0}), state ? squeeze(results[2], {0}) : Value()};
}

}  // namespace forerun::passes
