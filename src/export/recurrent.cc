// Recurrent layers: as LSTM, GRU or RNN where ONNX has the cell, and otherwise as a loop.
#include "graph/recurrent.h"

#include <algorithm>

#include "export/lowering.h"
#include "graph/control_flow.h"
#include "import/common/ops/lookup.h"
#include "passes/layout/axis_order.h"

namespace forerun::exporter {
namespace {

using import::count_up;
using R = op::Recurrent;

// Nothing if ONNX's cells lack one of the functions.
std::optional<Attributes> activation_attributes(const R& op) {
  const RecurrentCell& cell = op.cell;
  std::vector<Function> functions{cell.gate, cell.candidate, cell.output};
  if (cell.kind == RecurrentCell::gru) functions.pop_back();
  if (cell.kind == RecurrentCell::simple) functions = {cell.candidate};
  std::vector<std::string> names;
  std::vector<double> alphas, betas;
  for (size_t index = 0; index < functions.size() * op.directions(); ++index) {
    const Function function = functions[index % functions.size()];
    switch (function.kind) {
      case Function::sigmoid: names.emplace_back("Sigmoid"); continue;
      case Function::tanh: names.emplace_back("Tanh"); continue;
      case Function::softsign: names.emplace_back("Softsign"); continue;
      case Function::hard_sigmoid: names.emplace_back("HardSigmoid"); break;
      default:
        if (function != Function::relu()) return std::nullopt;
        names.emplace_back("Relu");
        continue;
    }
    alphas.push_back(function.alpha);
    betas.push_back(function.beta);
  }
  Attributes attributes{{"activations", names}};
  if (!alphas.empty())
    attributes.insert(attributes.end(), {{"activation_alpha", alphas}, {"activation_beta", betas}});
  return attributes;
}

// The sequence before its product with the weights [features, directions * gates * units], and the
// bias. Where there is no such product, the weights change nothing.
struct Feed {
  explicit Feed(Value inputs) : x(inputs) {
    const auto* product = inputs.op<op::MatMul>();
    if (product != nullptr && !product->transpose_a &&
        product->activation.kind == Function::identity && !inputs.operand(3) &&
        inputs.operand(1).has_rank() && inputs.operand(1).rank() == 2) {
      x = inputs.operand(0);
      weights = product->transpose_b ? transpose(inputs.operand(1), {1, 0}) : inputs.operand(1);
      bias = inputs.operand(2);
      return;
    }
    const Value places = count_up(extent_of(inputs, 2));
    weights = cast(equal(places, unsqueeze(places, {1})), inputs.dtype());
  }

  Value x, weights, bias;
};

Value by_step(Value x, Value steps) {
  return apply(op::Gather{.axis = 1, .batch_axes = 1}, {x, steps});
}

// ONNX's cells skip only steps at the end, so the steps that count are moved to the front.
struct Compaction {
  explicit Compaction(Value given) : mask(given), ones(cast(given, DType::int64)) {}

  Value lengths() const { return reduce(Reduction::sum, ones, {1}); }

  Value compact(Value x) const {
    const Value steps = extent_of(mask, 1);
    const Value keys = count_up(steps) + (1 - ones) * steps;
    return by_step(x, mask.builder().add(op::TopK{.largest = false}, {keys, steps})[1]);
  }

  // A skipped step shows the last one before it in the direction of travel, or else zeros.
  Value spread(Value y, bool backwards) const {
    const Value so_far = apply(op::Accumulate{.axis = 1}, {ones});
    return by_step(pad(y, {0, 1, 0}, {0, 1, 0}), backwards ? so_far + 1 - ones : so_far);
  }

  Value mask, ones;
};

Values as_whole_layer(const Use& use, const R& op, Attributes attributes) {
  Builder& builder = use.builder();
  const RecurrentCell& cell = op.cell;
  const bool is_lstm = cell.kind == RecurrentCell::lstm;
  const int64_t directions = op.directions(), units = use[R::weights].extent(1);
  // ONNX has an LSTM's gates as i, o, f, c.
  const auto ordered = [&](Value x) { return is_lstm ? reorder_gates(x, {0, 3, 1, 2}) : x; };
  const Feed feed(use[R::inputs]);
  const Value weights =
      transpose(ordered(split_axis(feed.weights, 1, {directions, -1})), {1, 2, 0});
  const Value zeros = broadcast(builder.scalar(DType::float32, 0),
                                builder.integers({directions, cell.gates() * units}));
  const Value bias = feed.bias ? ordered(reshape(feed.bias, {directions, -1})) : zeros;
  const Value other_bias =
      use[R::recurrent_bias] ? pad(use[R::recurrent_bias], {0, 2 * units}, {0, 0}) : zeros;
  const Value peepholes =
      use[R::peepholes] ? reorder_gates(merge_axes(use[R::peepholes], 1), {0, 2, 1}) : Value();
  std::optional<Compaction> skips;
  if (use[R::mask]) skips.emplace(use[R::mask]);

  constexpr const char* types[] = {"RNN", "LSTM", "GRU"};
  constexpr const char* ways[] = {"forward", "reverse", "bidirectional"};
  attributes.insert(attributes.end(), {{"hidden_size", units}, {"direction", ways[op.direction]}});
  if (cell.gate_clip > 0) attributes.push_back({"clip", double{cell.gate_clip}});
  if (cell.kind == RecurrentCell::gru)
    attributes.push_back({"linear_before_reset", int64_t{cell.reset_after}});
  Onnx node{types[cell.kind], attributes, 0, use.results};
  node.results[0].shape = Shape{feed.x.extent(1), directions, feed.x.extent(0), units};
  Values results = builder.add(
      node, {passes::reorder(skips ? skips->compact(feed.x) : feed.x, {1, 0, 2}), weights,
             transpose(ordered(use[R::weights]), {0, 2, 1}), concat({bias, other_bias}, 1),
             skips ? cast(skips->lengths(), DType::int32) : Value(), use[R::initial_hidden],
             use[R::initial_cell], peepholes});
  results[0] = merge_axes(transpose(results[0], {2, 0, 1, 3}), 2);
  if (!skips) return results;

  Values halves = split(results[0], 2, directions);
  for (int64_t index = 0; index < directions; ++index) {
    halves[index] = skips->spread(halves[index], index == 1 || op.direction == R::backward);
  }
  results[0] = concat(halves, 2);
  if (op.zero_masked) results[0] = select(unsqueeze(skips->mask, {2}), results[0], 0);
  for (size_t state = 1; state < results.size(); ++state) {
    const Value initial = use[R::initial_hidden + state - 1];
    if (initial)
      results[state] =
          select(greater(unsqueeze(skips->lengths(), {1}), 0), results[state], initial);
  }
  return results;
}

// One direction of any cell, as the formulas of core/recurrent_cell.h have it.
class Stepper {
 public:
  Stepper(const Use& use, const R& op, int64_t direction)
      : use_(use), cell_(op.cell), direction_(direction) {}

  Value own(R::Operand operand) const {
    return use_[operand] ? pick(use_[operand], 0, direction_) : Value();
  }

  // The next h, and c.
  Values step(Value x, Value h, Value c) const {
    if (cell_.kind == RecurrentCell::simple)
      return {squash(cell_.candidate, x + matmul(h, own(R::weights))), c};
    if (cell_.kind == RecurrentCell::gru) return {gru_step(x, h), c};
    Values gates = split(x + matmul(h, own(R::weights)), 1, 4);
    const auto peep = [&](int gate, int64_t row, Value state) {
      return use_[R::peepholes] ? gates[gate] + pick(own(R::peepholes), 0, row) * state
                                : gates[gate];
    };
    c = squash(cell_.gate, peep(1, 1, c)) * c +
        squash(cell_.gate, peep(0, 0, c)) * squash(cell_.candidate, gates[2]);
    if (cell_.cell_clip > 0) c = clamp(c, -cell_.cell_clip, cell_.cell_clip);
    c = rounded(c, cell_.cell_grid);
    h = squash(cell_.gate, peep(3, 2, c)) * map(cell_.output, c);
    return {rounded(use_[R::projection] ? matmul(h, own(R::projection)) : h, cell_.hidden_grid), c};
  }

 private:
  Value squash(const Function& function, Value x) const {
    return map(function, cell_.gate_clip > 0 ? clamp(x, -cell_.gate_clip, cell_.gate_clip) : x);
  }

  static Value rounded(Value x, const std::optional<QuantizationGrid>& grid) {
    if (!grid) return x;
    return clamp(map(Function::round, x / grid->scale), grid->lowest - grid->zero_point,
                 grid->highest - grid->zero_point) *
           grid->scale;
  }

  Value gru_step(Value x, Value h) const {
    const Values given = split(x, 1, 3), weights = split(own(R::weights), 1, 3);
    const Value update = squash(cell_.gate, given[0] + matmul(h, weights[0]));
    const Value reset = squash(cell_.gate, given[1] + matmul(h, weights[1]));
    const Value recalled = cell_.reset_after ? reset * matmul(h, weights[2], own(R::recurrent_bias))
                                             : matmul(reset * h, weights[2]);
    return update * h + (1 - update) * squash(cell_.candidate, given[2] + recalled);
  }

  const Use& use_;
  const RecurrentCell& cell_;
  int64_t direction_;
};

// The sequence, h and c of one direction.
Values loop_over_steps(const Use& use, const R& op, int64_t direction) {
  Builder& builder = use.builder();
  const Stepper stepper(use, op, direction);
  const Value x = split(use[R::inputs], 2, op.directions())[direction], mask = use[R::mask];
  const Value batch = extent_of(x, 0), steps = extent_of(x, 1),
              width = extent_of(use[R::weights], 1);
  const auto zeros = [&](const Values& extents) {
    return broadcast(builder.scalar(DType::float32, 0), concat(extents, 0));
  };
  const Value none = zeros({batch, width}), units = extent_of(x, 2) / op.cell.gates();
  const Value h = stepper.own(R::initial_hidden), c = stepper.own(R::initial_cell);
  const bool backwards = direction == 1 || op.direction == R::backward;
  enum Variable : uint8_t { turn, sequence, hidden, cell, shown };
  const Values last = while_loop(
      {builder.integers({0}), zeros({steps, batch, width}), h ? h : none,
       c ? c : zeros({batch, units}), none},
      [&](const Values& now) { return less(now[turn], steps); },
      [&](const Values& now) {
        const Value at = backwards ? steps - 1 - now[turn] : now[turn];
        Values next = stepper.step(gather(x, as_scalar(at), 1), now[hidden], now[cell]);
        Value output = next[0];
        if (mask) {
          const Value counts = gather(mask, at, 1);
          output = select(counts, output, op.zero_masked ? none : now[shown]);
          next = {select(counts, next[0], now[hidden]), select(counts, next[1], now[cell])};
        }
        return Values{now[turn] + 1, apply(op::ScatterNd{}, {now[sequence], at, output}), next[0],
                      next[1], output};
      });
  return {transpose(last[sequence], {1, 0, 2}), last[hidden], last[cell]};
}

Values as_loops(const Use& use, const R& op) {
  std::vector<Values> parts(use.results.size());
  for (int64_t direction = 0; direction < op.directions(); ++direction) {
    const Values results = loop_over_steps(use, op, direction);
    for (size_t index = 0; index < parts.size(); ++index) parts[index].push_back(results[index]);
  }
  Values results{concat(parts[0], 2)};
  for (size_t index = 1; index < parts.size(); ++index) results.push_back(stack(parts[index], 0));
  return results;
}

}  // namespace

Values lower_recurrent(const Use& use) {
  const auto* op = use.op.as<R>();
  if (op == nullptr) return {};
  const RecurrentCell& cell = op->cell;
  const std::optional<Attributes> activations = activation_attributes(*op);
  const bool is_usual = activations && cell.cell_clip == 0 && !cell.hidden_grid &&
                        !cell.cell_grid && !use[R::projection] &&
                        use[R::weights].extent(1) != Shape::free;
  return is_usual ? as_whole_layer(use, *op, *activations) : as_loops(use, *op);
}

}  // namespace forerun::exporter
