// Ops made of matrix products.
#pragma once

#include "core/function.h"
#include "core/recurrent_cell.h"
#include "graph/op.h"

namespace forerun::op {

// (a, b, bias [columns]?, residual?) activation(a b + bias + residual), with NumPy's rules for
// batch axes and for operands of rank 1. Passes fill in the residual, of the result's shape, and
// the activation.
struct MatMul {
  static constexpr std::string_view name = "MatMul";
  static constexpr std::string_view fields = "transpose_a transpose_b activation";
  bool transpose_a = false;  // Swaps the last two axes.
  bool transpose_b = false;
  Function activation;
  Types infer(const Operands& in) const;

  // The product is `batch` times [rows, depth] x [depth, columns].
  struct Sizes {
    Shape batch, a_batch, b_batch;
    int64_t rows, depth, columns;
  };
  Sizes sizes(const Shape& a, const Shape& b) const;
};

// (query [batch, queries, heads, depth], key [batch, keys, key_heads, depth],
//  value [batch, keys, key_heads, width], mask?) -> [batch, queries, heads, width]
// softmax(scale * query key' + mask) value for each head, in float32. The mask broadcasts to
// [batch, heads, queries, keys]. Runs of heads / key_heads heads share a key and a value.
struct Attention {
  static constexpr std::string_view name = "Attention";
  static constexpr std::string_view fields = "scale selects may_round";
  static constexpr float replacing = -1e20F;
  float scale = 1;
  // Whether a mask of `replacing` or less takes the place of a score, so that no NaN gets through.
  bool selects = false;
  bool may_round = false;  // Whether its products may be of 16 bits.
  Types infer(const Operands& in) const;
};

// A recurrent layer over whole sequences, in float32. The product of the inputs with their weights
// is a MatMul before it: see `recurrent` in graph/recurrent.h. Gates are in the order of
// `RecurrentCell`. `width` is `units` unless there is a projection.
struct Recurrent {
  static constexpr std::string_view name = "Recurrent";
  static constexpr std::string_view fields = "cell direction zero_masked";
  enum Operand : uint8_t {
    inputs,          // [batch, steps, directions * gates * units]
    weights,         // [directions, width, gates * units]
    recurrent_bias,  // [directions, units]?         The candidate's, in a GRU with `reset_after`.
    mask,            // boolean [batch, steps]?      A false step leaves the state as it is.
    initial_hidden,  // [directions, batch, width]?
    initial_cell,    // [directions, batch, units]?
    peepholes,       // [directions, 3, units]?      The weights of c in an LSTM's i, f and o.
    projection,      // [directions, units, width]?  Multiplies an LSTM's h after each step.
  };
  enum Result : uint8_t {
    sequence,      // [batch, steps, directions * width], in the order of the input's steps.
    final_hidden,  // [directions, batch, width]
    final_cell,    // [directions, batch, units], from an LSTM only.
  };
  enum Direction : uint8_t { forward, backward, both };
  friend constexpr std::string_view names_of(Direction) { return "forward backward both"; }

  RecurrentCell cell;
  Direction direction = forward;
  // Whether a masked step gives zeros. Otherwise it repeats the output before it, if there is one.
  bool zero_masked = false;

  int directions() const { return direction == both ? 2 : 1; }
  Types infer(const Operands& in) const;
};

}  // namespace forerun::op
