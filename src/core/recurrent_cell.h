// The arithmetic of one step of a recurrent layer, as graphs, kernels and shaders all describe it.
#pragma once

#include <cstdint>
#include <optional>

#include "core/function.h"

namespace forerun {

// The values scale * (q - zero_point) for whole q in [lowest, highest].
struct QuantizationGrid {
  static constexpr std::string_view fields = "scale zero_point lowest highest";
  float scale = 1;
  float zero_point = 0;
  float lowest = -128;
  float highest = 127;
};

// With x the step's share of the input product, and h R the recurrent product:
//   simple   h = candidate(x + h R)
//   lstm     [i f g o] = x + h R;  c = gate(f) c + gate(i) candidate(g);  h = gate(o) output(c)
//   gru      [z r] = gate(x + h R);  h = z h + (1 - z) n, where
//            n = candidate(x + r (h R + recurrent_bias)) with `reset_after`,
//            n = candidate(x + (r h) R) without.
struct RecurrentCell {
  static constexpr std::string_view fields =
      "kind gate candidate output reset_after gate_clip cell_clip hidden_grid cell_grid";
  enum Kind : uint8_t { simple, lstm, gru };
  friend constexpr std::string_view names_of(Kind) { return "simple lstm gru"; }

  Kind kind = lstm;
  Function gate{Function::sigmoid};
  Function candidate{Function::tanh};
  Function output{Function::tanh};
  bool reset_after = false;
  // Above 0, these bound the magnitude of what `gate` and `candidate` are given, and that of c.
  float gate_clip = 0;
  float cell_clip = 0;
  // An integer LSTM rounds h and c to these after each step.
  std::optional<QuantizationGrid> hidden_grid;
  std::optional<QuantizationGrid> cell_grid;

  int gates() const { return kind == lstm ? 4 : kind == gru ? 3 : 1; }
};

}  // namespace forerun
