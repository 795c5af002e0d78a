// The steps of a recurrent layer, in float32, once the inputs have been multiplied by their
// weights.
#pragma once

#include <cstdint>
#include <memory>

#include "core/recurrent_cell.h"
#include "core/threads/workers.h"
#include "kernels/gemm/gemm.h"
#include "kernels/integer/byte_matrices.h"

namespace forerun::kernels {

// Arrays are laid out as in `op::Recurrent`. All but `inputs` may be null.
struct RecurrenceOperands {
  const float* inputs;
  const float* weights;  // A packed [width, units] for each direction and gate.
  const float* recurrent_bias;
  const bool* mask;
  const float* initial_hidden;
  const float* initial_cell;
  const float* peepholes;
  const float* projection;  // A packed [units, width] for each direction.
  float* sequence;
  float* final_hidden;
  float* final_cell;
};

struct Recurrence {
  RecurrentCell cell;
  int64_t batch, steps, units, width;
  int directions;
  bool backward;  // Whether the last direction runs backwards.
  bool zero_masked;
  PanelLayout weights, projection;
  // Where these are set, they stand for the operands of the same names. If `weights` is set
  // as well, it serves the candidate of a GRU that resets first.
  std::shared_ptr<const ByteMatrices> byte_weights, byte_projection;

  int64_t scratch_count(Workers workers) const;
  void operator()(const RecurrenceOperands& operands, float* scratch, Workers workers) const;
};

}  // namespace forerun::kernels
