// Products with compressed weights: C = activation(A B + bias + residual).
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/function.h"
#include "core/threads/workers.h"
#include "kernels/compressed/layout.h"

namespace forerun::kernels {

// A and C are dense.
struct CompressedProduct {
  CompressedMatrix matrix;
  int64_t rows = 0;
  // Whether each run of 32 floats of A may be rounded to bytes with a scale, before integer weights
  // multiply it. Otherwise the result is as exact as one in float32.
  bool rounds = false;
  Function activation;

  const float* a = nullptr;
  const float* bias = nullptr;      // Or null.
  const float* residual = nullptr;  // Laid out as C, which it may be. Or null.
  float* c = nullptr;

  // Enough for any number of rows up to `rows`.
  size_t scratch_bytes() const;
  void operator()(std::byte* scratch, Workers workers) const;
};

// Writes one column of the matrix as floats: a row of the table of embeddings that it also is.
void read_column(const CompressedMatrix& matrix, int64_t column, float* to);

}  // namespace forerun::kernels
