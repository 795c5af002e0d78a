// The element-wise half of a recurrent step, on `count` units of one sequence.
#pragma once

#include <cstdint>

#include "core/recurrent_cell.h"

namespace forerun::kernels {

// In `inputs`, `products` and `peepholes`, one gate lies `stride` floats after the other.
struct GateOperands {
  const float* inputs;
  float* products;  // The recurrent products.
  int64_t stride;
  const float* peepholes;       // Or null.
  const float* recurrent_bias;  // Or null.
  const float* previous;        // A GRU's h before the step.
  float* cell;                  // An LSTM's c, changed in place.
  float* result;
};

struct GateKernels {
  using Kernel = void (*)(const RecurrentCell&, const GateOperands&, int64_t count);
  Kernel simple, lstm, gru;  // Each gives h.
  Kernel reset;              // Gives r h, which a GRU without `reset_after` multiplies.
  void (*round_to_grid)(const QuantizationGrid&, float* values, int64_t count);
};

const GateKernels& gate_kernels();

}  // namespace forerun::kernels
