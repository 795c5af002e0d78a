#include "import/keras/layers/cell.h"

#include <array>

#include "graph/control_flow.h"
#include "graph/recurrent.h"
#include "import/keras/layers/activations.h"
#include "import/keras/layers/convolution.h"

namespace forerun::import::keras {
namespace {

RecurrentCell::Kind kind_of(std::string_view name) {
  if (name.starts_with("SimpleRNN")) return RecurrentCell::simple;
  if (name.starts_with("GRU")) return RecurrentCell::gru;
  if (name.starts_with("LSTM") || name.starts_with("ConvLSTM")) return RecurrentCell::lstm;
  invalid("{} is not a recurrent cell", name);
}

std::string_view gate_activation(const Config& config) {
  return config["recurrent_activation"].text("sigmoid");
}

}  // namespace

Cell::Cell(Call call, int64_t features)
    : call_(std::move(call)),
      kind_(kind_of(call_.layer.kind->name)),
      reset_after_(kind_ == RecurrentCell::gru && call_.config["reset_after"].flag()) {
  const Config& config = call_.config;
  if (call_.layer.kind->name.starts_with("Conv")) {
    taps_ = config.at("kernel_size").counts(call_.spatial_rank() - 1);
  }
  config.ignore("consume_less dropout_* implementation unit_forget_bias use_cudnn");
  for (const char* key : {"dropout", "recurrent_dropout"}) {
    if (config[key].number(0) > 0) call_.refuse_training();
  }
  units_ = config.at(is_convolutional() ? "filters" : "units").count();
  const int64_t columns = RecurrentCell{kind_}.gates() * units_;
  kernel_ = call_.weight("kernel", kernel_shape(taps_, features, columns));
  recurrent_kernel_ = call_.weight("recurrent_kernel", kernel_shape(taps_, units_, columns));
  bias_ = call_.bias(reset_after_ ? Shape{2, columns} : Shape{columns});
  if (bias_ && reset_after_) {
    recurrent_bias_ = pick(bias_, 0, 1);
    bias_ = pick(bias_, 0, 0);
  }
}

Shape Cell::state_shape(Value x) const {
  Shape shape = input_products(x).shape();
  shape.erase(1);
  shape.back() = units_;
  return shape;
}

Trace Cell::run(const Sweep& sweep, std::span<const Value> initial) const {
  return as_op() ? run_op(std::array{this}, sweep, initial) : run_loop(sweep, initial);
}

bool Cell::pairs_with(const Cell& other) const {
  const auto ours = as_op(), theirs = other.as_op();
  return ours && theirs && kind_ == other.kind_ && units_ == other.units_ &&
         reset_after_ == other.reset_after_ && bool(bias_) == bool(other.bias_) &&
         ours->gate == theirs->gate && ours->candidate == theirs->candidate;
}

Trace Cell::run_pair(const Cell& other, const Sweep& sweep, std::span<const Value> initial) const {
  return run_op(std::array{this, &other}, sweep, initial);
}

std::optional<RecurrentCell> Cell::as_op() const {
  const Config& activation = call_.config["activation"];
  if (is_convolutional() || activation.is(Config::dict) || call_.float_type() != DType::float32) {
    return std::nullopt;
  }
  const auto gate = activation_function(gate_activation(call_.config));
  const auto candidate = activation_function(activation.text("linear"));
  if (!gate || !candidate) return std::nullopt;
  return RecurrentCell{kind_, *gate, *candidate, *candidate, reset_after_};
}

Trace Cell::run_op(std::span<const Cell* const> cells, const Sweep& sweep,
                   std::span<const Value> initial) {
  const Cell& first = *cells[0];
  const size_t state_count = first.state_count();
  const auto weights = [&](Value Cell::*member) {
    Values each;
    for (const Cell* cell : cells) each.push_back(cell->*member);
    return each[0] ? stack(each, 0) : Value();
  };
  const auto states = [&](size_t which) {
    Values each;
    for (size_t at = which; which < state_count && at < initial.size(); at += state_count) {
      each.push_back(initial[at]);
    }
    return each.empty() ? Value() : stack(each, 0);
  };
  const auto direction = cells.size() == 2 ? op::Recurrent::both
                         : sweep.backward  ? op::Recurrent::backward
                                           : op::Recurrent::forward;
  const Values results = recurrent({*first.as_op(), direction, sweep.zero_masked},
                                   {.x = sweep.x,
                                    .weights = weights(&Cell::kernel_),
                                    .recurrent_weights = weights(&Cell::recurrent_kernel_),
                                    .bias = weights(&Cell::bias_),
                                    .recurrent_bias = weights(&Cell::recurrent_bias_),
                                    .mask = sweep.mask,
                                    .initial_hidden = states(0),
                                    .initial_cell = states(1)});
  Trace trace{results[op::Recurrent::sequence]};
  for (int64_t cell = 0; cell < std::ssize(cells); ++cell) {
    for (size_t which = 0; which < state_count; ++which) {
      trace.states.push_back(pick(results[op::Recurrent::final_hidden + which], 0, cell));
    }
  }
  return trace;
}

Value Cell::input_products(Value x) const {
  if (!is_convolutional()) return matmul(x, kernel_, bias_);
  const Config& config = call_.config;
  const op::Conv conv{convolution_window(taps_, config["padding"],
                                         config["strides"].counts(taps_.size()),
                                         config["dilation_rate"].counts(taps_.size()))};
  const Value y = apply(conv, {merge_axes(x, 0, 2), kernel_, bias_});
  return reshape(y, concat({extents_of(x, 0, 2), extents_of(y, 1)}, 0));
}

Values Cell::step(Value products, const Values& states) const {
  const auto gate = [&](Value x) { return apply_activation(gate_activation(call_.config), x); };
  const Value h = states[0];
  if (kind_ == RecurrentCell::simple)
    return {call_.activate(products + matmul(h, recurrent_kernel_))};
  if (kind_ == RecurrentCell::gru) {
    const Values x = split(products, -1, 3);
    const Values r = split(matmul(h, recurrent_kernel_, recurrent_bias_), -1, 3);
    const Value update = gate(x[0] + r[0]), reset = gate(x[1] + r[1]);
    const Value memory =
        reset_after_ ? reset * r[2] : matmul(reset * h, split(recurrent_kernel_, -1, 3)[2]);
    return {update * h + (1 - update) * call_.activate(x[2] + memory)};
  }
  const op::Conv same{{.padding = op::Window::same}};
  const Value recurrence =
      is_convolutional() ? apply(same, {h, recurrent_kernel_}) : matmul(h, recurrent_kernel_);
  const Values z = split(products + recurrence, -1, 4);
  const Value c = gate(z[1]) * states[1] + gate(z[0]) * call_.activate(z[2]);
  return {gate(z[3]) * call_.activate(c), c};
}

Trace Cell::run_loop(const Sweep& sweep, std::span<const Value> initial) const {
  Builder& builder = call_.builder();
  const Value products = input_products(sweep.x);
  const Value steps = squeeze(extent_of(products, 1), {0});
  const Value zeros = full_like(slice(pick(products, 1, 0), -1, 0, units_), 0);
  const auto like_state = [&](Value x) { return reshape(x, shape_of(zeros)); };

  enum Variable : uint8_t { counter, outputs, last_output, first_state };
  Values variables = {builder.scalar(DType::int64, 0),
                      apply(op::ListReserve{products.dtype()}, {steps}), zeros};
  for (size_t index = 0; index < state_count(); ++index) {
    variables.push_back(initial.empty() ? zeros : like_state(initial[index]));
  }
  const auto unfinished = [&](const Values& now) { return less(now[counter], steps); };
  const auto advance = [&](const Values& now) {
    const Value count = now[counter];
    const Value time = sweep.backward ? steps - 1 - count : count;
    const Values before(now.begin() + first_state, now.end());
    Values after = step(gather(products, time, 1), before);
    Value output = after[0];
    if (sweep.mask) {
      Value kept = gather(sweep.mask, time, 1);
      while (kept.rank() < zeros.rank()) kept = unsqueeze(kept, {-1});
      output = select(kept, output, sweep.zero_masked ? Operand(0) : now[last_output]);
      for (size_t index = 0; index < after.size(); ++index) {
        after[index] = select(kept, after[index], before[index]);
      }
    }
    after.insert(after.begin(),
                 {count + 1, apply(op::ListSet{}, {now[outputs], count, output}), output});
    return after;
  };
  variables = while_loop(variables, unfinished, advance);

  const Value shape = concat({extent_of(products, 1), shape_of(zeros)}, 0);
  const Value sequence = move_axis(reshape(variables[outputs], shape), 0, 1);
  Trace trace{sweep.backward ? reverse(sequence, 1) : sequence};
  for (const Value state : std::span(variables).subspan(first_state)) {
    trace.states.push_back(like_state(state));
  }
  return trace;
}

}  // namespace forerun::import::keras
