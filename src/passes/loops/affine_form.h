// Reads a matrix as a sum of products with constant weights, however a graph has spelt that: as one
// product of joined operands that is then split, as a product for each gate, or in between.
#pragma once

#include <optional>
#include <vector>

#include "graph/builder.h"

namespace forerun::passes {

// `source` times a block of `matrix`.
struct BlockProduct {
  Value source;
  Value matrix;  // A constant [rows, columns], or its transpose.
  bool transposed = false;
  int64_t first_row = 0;
  int64_t rows = 0;
  int64_t first_column = 0;
  Value spread;  // A matrix to whose rows `source` is broadcast, if any.

  // The block, as [rows, columns].
  Value weights(int64_t columns) const;
  bool has_weights_of(const BlockProduct& other) const;
};

// The sum of the products, the bias and the rest.
struct AffineForm {
  std::vector<BlockProduct> products;
  std::vector<float> bias;  // One for each column.
  Value rest;               // At most one term that is none of the above.

  // `x` is float32 [rows, columns], with a known number of columns.
  static std::optional<AffineForm> of(Value x);

  int64_t columns() const { return std::ssize(bias); }
  // The form of columns [first, first + count), if there is no rest.
  std::optional<AffineForm> part(int64_t first, int64_t count) const;
};

// Whether x is known to hold nothing but that number.
bool is_filled_with(Value x, float number);

// A matrix without the factor of ones that is left of dropout. Where that factor may have more rows
// than the matrix, `spread` is a matrix with as many.
struct Undropped {
  Value matrix;
  Value spread;
};
Undropped without_ones(Value x);

// Where a Slice keeps a run of the columns of a matrix, the first of them.
std::optional<int64_t> first_sliced_column(Value x);

// The products that a MatMul with constant weights is the sum of, its bias aside: one, or two where
// its operand joins two matrices. None for any other node.
std::vector<BlockProduct> products_of(Value x);

}  // namespace forerun::passes
