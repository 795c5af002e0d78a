// Indexing by tensors, as NumPy has it.
#pragma once

#include "graph/builder.h"

namespace forerun::import::torch {

class AdvancedIndex {
 public:
  // One index for each of the first axes of x. An absent one takes the whole axis, and a boolean
  // mask stands for as many axes as it has.
  AdvancedIndex(Value x, const Values& indices);

  Value read() const;
  // x with `values`, which broadcast to what `read` gives, put in or added there.
  Value write(Value values, bool accumulates) const;

 private:
  // Where the axes of the indices lie in what `read` gives.
  Ints result_order(int rank) const;

  Value x_;
  Ints indexed_;  // The axes that have an index.
  Ints order_;    // Those, and then the others.
  Value coordinates_;
};

}  // namespace forerun::import::torch
