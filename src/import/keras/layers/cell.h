// One recurrent cell with its weights, and its run over a whole sequence.
#pragma once

#include <optional>
#include <span>

#include "graph/ops/products.h"
#include "import/keras/call.h"

namespace forerun::import::keras {

// How a cell goes over its input.
struct Sweep {
  Value x;     // [batch, steps, spatial axes..., features]
  Value mask;  // [batch, steps], or absent.
  bool backward = false;
  bool zero_masked = false;
};

// What comes of it. The sequence is in the order of the input's steps.
struct Trace {
  Value sequence;
  Values states;
};

// A SimpleRNN, LSTM, GRU or ConvLSTM, or the cell class of one of them.
class Cell {
 public:
  Cell(Call call, int64_t features);

  int64_t units() const { return units_; }
  size_t state_count() const { return kind_ == RecurrentCell::lstm ? 2 : 1; }
  // The shape of each state, channels last.
  Shape state_shape(Value x) const;

  // `initial` has `state_count()` values, or none for zeros.
  Trace run(const Sweep& sweep, std::span<const Value> initial) const;

  // Whether one op can run both cells, this one forwards and `other` backwards.
  bool pairs_with(const Cell& other) const;
  // That op. The sequences lie side by side, and the states one cell's after the other's.
  Trace run_pair(const Cell& other, const Sweep& sweep, std::span<const Value> initial) const;

 private:
  // The cell's arithmetic, if `op::Recurrent` can do it.
  std::optional<RecurrentCell> as_op() const;
  static Trace run_op(std::span<const Cell* const> cells, const Sweep& sweep,
                      std::span<const Value> initial);

  // The general way: a loop of `step` over the products of the inputs with their kernel.
  Trace run_loop(const Sweep& sweep, std::span<const Value> initial) const;
  Value input_products(Value x) const;
  Values step(Value products, const Values& states) const;

  bool is_convolutional() const { return !taps_.empty(); }

  Call call_;
  RecurrentCell::Kind kind_;
  int64_t units_;
  Ints taps_;
  bool reset_after_;
  Value kernel_, recurrent_kernel_, bias_, recurrent_bias_;
};

}  // namespace forerun::import::keras
