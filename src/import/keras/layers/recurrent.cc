// What recurrent layers do around their cells: direction, states, masks and the choice of output.
#include <algorithm>

#include "import/keras/layers/cell.h"

namespace forerun::import::keras {
namespace {

// The states that a call is given, in the first argument (Keras 2) or in one of their own.
Values given_states(const Call& call) {
  std::vector<Masked> given(call.inputs().begin() + 1, call.inputs().end());
  if (given.empty()) given = call.tensors_in(call.argument(1, "initial_state"));
  Values states;
  for (const Masked& state : given) states.push_back(call.computed(state.value));
  if (states.empty()) {
    for (const Config& constant : call.argument(1, "initial_state").items()) {
      states.push_back(call.value(constant, call.float_type()));
    }
  }
  return states;
}

// One recurrent layer, on its own or as a half of a Bidirectional.
class Recurrence {
 public:
  explicit Recurrence(Call call) : call_(std::move(call)), config_(call_.config) {
    if (!config_.has("return_sequences")) invalid("{} is not recurrent", call_.layer.class_name);
    call_.settle_rank();
    if (call_.option("constants")) call_.option("constants").refuse();
    if (config_["num_constants"].integer(0) != 0) config_["num_constants"].refuse();
    config_.ignore("unroll");
    sweep = {call_.x(), call_.mask(), config_["go_backwards"].flag(),
             config_["zero_output_for_mask"].flag()};
    if (config_["states_hide_mask"].flag() && !call_.option("mask") &&
        !call_.tensors_in(call_.argument(1, "initial_state")).empty()) {
      sweep.mask = {};
    }
    if (sweep.mask && sweep.mask.rank() > 2) sweep.mask = step_mask(sweep.mask);
    if (is_time_major()) {
      sweep.x = move_axis(sweep.x, 0, 1);
      if (sweep.mask) sweep.mask = move_axis(sweep.mask, 0, 1);
    }
    if (call_.channels_first()) sweep.x = move_axis(sweep.x, 2, -1);
    add_cells();
  }

  Sweep sweep;
  std::vector<Cell> cells;

  bool returns_sequences() const { return config_["return_sequences"].flag(); }
  bool returns_states() const { return config_["return_state"].flag(); }
  bool is_time_major() const { return config_["time_major"].flag(); }
  size_t state_count() const { return state_shapes_.size(); }

  // The states to start from: those given, those of the last run, or none.
  Values initial_states(std::span<const Value> given) {
    if (!given.empty() && given.size() != state_count()) {
      invalid("it is given {} initial states, expected {}", given.size(), state_count());
    }
    Values states;
    for (const Value state : given) states.push_back(call_.channels_last(state));
    reorder(states, true);
    if (!config_["stateful"].flag() || (!given.empty() && !config_["state_overrides"].flag())) {
      return states;
    }
    Values kept;
    Value is_set = call_.builder().scalar(DType::boolean, 0);
    for (size_t index = 0; index < state_count(); ++index) {
      kept.push_back(call_.state(index, state_shapes_[index]));
      is_set = is_set | reduce_all(Reduction::max, not_equal(kept.back(), 0));
    }
    for (size_t index = 0; index < states.size(); ++index) {
      kept[index] = select(is_set, kept[index], states[index]);
    }
    return kept;
  }

  // Whether masked steps before the first that counts give something else than zeros.
  bool emits_state(std::span<const Value> initial) const {
    return sweep.mask && !initial.empty() && config_["emits_state"].flag();
  }

  // Stacked cells go over the whole sequence one after the other.
  Trace run(std::span<const Value> initial) const {
    Trace all{sweep.x};
    for (const Cell& cell : cells) {
      const auto own =
          initial.empty() ? initial : initial.subspan(all.states.size(), cell.state_count());
      const Trace trace =
          cell.run({all.sequence, sweep.mask, sweep.backward, sweep.zero_masked}, own);
      all.sequence = emits_state(own) ? with_start(trace.sequence, own[0]) : trace.sequence;
      all.states.insert(all.states.end(), trace.states.begin(), trace.states.end());
    }
    return all;
  }

  // Keeps the states for the next run, and gives the output followed by the states.
  Values conclude(const Trace& trace) {
    Value output = trace.sequence;
    if (!returns_sequences()) {
      // Under a mask the last output may be zeros where the state is not.
      const Value hidden = trace.states[state_count() - cells.back().state_count()];
      output = sweep.mask ? pick(output, 1, sweep.backward ? 0 : -1) : hidden;
    }
    if (call_.channels_first()) output = move_axis(output, -1, returns_sequences() ? 2 : 1);
    Values results;
    for (size_t index = 0; index < state_count(); ++index) {
      if (config_["stateful"].flag())
        call_.state(index, state_shapes_[index]) = trace.states[index];
      if (returns_states()) results.push_back(call_.channels_restored(trace.states[index]));
    }
    reorder(results, false);
    results.insert(results.begin(), output);
    return results;
  }

  // The output as the layer gives it, with the input's mask if it still has steps.
  Masked present(Value output) const {
    if (!returns_sequences()) return {output};
    return {is_time_major() ? move_axis(output, 1, 0) : output, call_.mask()};
  }

 private:
  static Value step_mask(Value mask) {
    if (mask.shape().count(2, mask.rank()) != 1) {
      unsupported("the mask is {}, expected one flag for each step", mask.type());
    }
    return reshape(mask, {0, 0});
  }

  Value with_start(Value sequence, Value state) const {
    const Value steps = as_float(sweep.backward ? reverse(sweep.mask, 1) : sweep.mask);
    Value begun = greater(apply(op::Accumulate{Reduction::sum, 1}, {steps}), 0);
    if (sweep.backward) begun = reverse(begun, 1);
    while (begun.rank() < sequence.rank()) begun = unsqueeze(begun, {-1});
    return select(begun, sequence, unsqueeze(state, {1}));
  }

  // Between the order of the cells and that in which the layer takes and gives their states.
  void reorder(Values& states, bool are_given) const {
    if (cells.size() < 2 || states.empty()) return;
    const Config& stack = call_.layer.children[0].config;
    if (stack["unknown_state_order"].flag()) {
      unsupported("the TensorFlows with this version of Keras differ on the order of its states");
    }
    if (!stack["reverse_state_order"].flag()) return;
    // Reversing all reverses each cell's own too.
    if (are_given) std::ranges::reverse(states);
    for (auto first = states.begin(); const Cell& cell : cells) {
      const auto end = first + static_cast<ptrdiff_t>(cell.state_count());
      std::reverse(std::exchange(first, end), end);
    }
    if (!are_given) std::ranges::reverse(states);
  }

  void add_cells() {
    if (call_.layer.kind->name != "RNN") {
      add_cell(call_);
    } else if (const Call cell = call_.inner(0); cell.layer.kind->name != "StackedRNNCells") {
      add_cell(cell);
    } else {
      add_cell(cell.inner(0));
      for (size_t index = 1; index < cell.layer.children.size(); ++index)
        add_cell(cell.inner(index));
    }
  }

  void add_cell(const Call& call) {
    if (call.layer.kind->rank > 3 && &call.layer != &call_.layer) invalid("its cell is a layer");
    cells.emplace_back(call, cells.empty() ? sweep.x.extent(-1) : cells.back().units());
    Shape shape = cells.front().state_shape(sweep.x);
    shape.back() = cells.back().units();
    state_shapes_.insert(state_shapes_.end(), cells.back().state_count(), shape);
  }

  Call call_;
  const Config& config_;
  std::vector<Shape> state_shapes_;
};

Results recurrent_layer(Call& call) {
  Recurrence layer(call);
  Values results = layer.conclude(layer.run(layer.initial_states(given_states(call))));
  // A layer that goes backwards gives its steps in the order in which it took them.
  if (layer.sweep.backward && layer.returns_sequences()) results[0] = reverse(results[0], 1);
  Results presented = results;
  presented[0] = layer.present(results[0]);
  return presented;
}

Value merge_directions(const Config& mode, Value forward, Value backward) {
  if (mode.equals("concat")) return concat({forward, backward}, -1);
  if (mode.equals("sum")) return forward + backward;
  if (mode.equals("ave")) return (forward + backward) * 0.5;
  if (mode.equals("mul")) return forward * backward;
  mode.expected("concat, sum, ave, mul or null");
}

Results bidirectional(Call& call) {
  Recurrence halves[] = {Recurrence(call.inner(0)), Recurrence(call.inner(1))};
  auto& [first, second] = halves;
  for (Recurrence& half : halves) {
    half.sweep.zero_masked = half.returns_sequences() && !call.config["repeats_masked"].flag();
  }
  const Values given = given_states(call);
  const size_t split_at = given.size() / 2;
  Values initial = first.initial_states(std::span(given).first(split_at));
  const Values later = second.initial_states(std::span(given).subspan(split_at));

  Trace traces[2];
  Value side_by_side;
  if (first.cells.size() == 1 && second.cells.size() == 1 && !first.sweep.backward &&
      second.sweep.backward && initial.size() == later.size() && !first.emits_state(initial) &&
      first.cells[0].pairs_with(second.cells[0])) {
    initial.insert(initial.end(), later.begin(), later.end());
    const auto [sequence, states] = first.cells[0].run_pair(second.cells[0], first.sweep, initial);
    const Values sequences = split(sequence, -1, 2);
    const auto middle = states.begin() + std::ssize(states) / 2;
    traces[0] = {sequences[0], {states.begin(), middle}};
    traces[1] = {sequences[1], {middle, states.end()}};
    if (first.returns_sequences()) side_by_side = sequence;
  } else {
    traces[0] = first.run(initial);
    traces[1] = second.run(later);
  }
  Values ours = first.conclude(traces[0]), theirs = second.conclude(traces[1]);
  // Keras reverses the second layer's steps, whichever way it went.
  if (first.returns_sequences()) {
    if (first.sweep.backward) ours[0] = reverse(ours[0], 1);
    if (!second.sweep.backward) theirs[0] = reverse(theirs[0], 1);
  }

  Results results;
  if (const Config& mode = call.config["merge_mode"]; !mode) {
    results.push_back(first.present(ours[0]));
    results.push_back(first.present(theirs[0]));
  } else if (side_by_side && mode.equals("concat")) {
    results.push_back(first.present(side_by_side));
  } else {
    results.push_back(first.present(merge_directions(mode, ours[0], theirs[0])));
  }
  for (const Values* half : {&ours, &theirs}) {
    for (const Value state : std::span(*half).subspan(1)) results.push_back({state});
  }
  return results;
}

Results bare_cell(Call& /*call*/) { unsupported("a cell is supported only within an RNN layer"); }

}  // namespace

LayerKinds recurrent_layers() {
  static constexpr LayerKind kinds[] = {
      {"Bidirectional", bidirectional},
      {"ConvLSTM1D", recurrent_layer, 4, with_bias<2>},
      {"ConvLSTM2D", recurrent_layer, 5, with_bias<2>},
      {"ConvLSTM3D", recurrent_layer, 6, with_bias<2>},
      {"GRU", recurrent_layer, 3, with_bias<2>},
      {"GRUCell", bare_cell, 0, with_bias<2>},
      {"LSTM", recurrent_layer, 3, with_bias<2>},
      {"LSTMCell", bare_cell, 0, with_bias<2>},
      {"RNN", recurrent_layer, 3},
      {"SimpleRNN", recurrent_layer, 3, with_bias<2>},
      {"SimpleRNNCell", bare_cell, 0, with_bias<2>},
      {"StackedRNNCells", bare_cell, 0, weights_of<0>, "", "reverse_state_order"},
  };
  return kinds;
}

}  // namespace forerun::import::keras
