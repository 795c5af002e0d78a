// What flows along an edge of a graph while it is imported.
#pragma once

#include <string_view>
#include <vector>

#include "graph/builder.h"

namespace forerun::import::tensorflow {

struct Resource;

// Most items are a `value` alone. One with nothing set stands for what only training reads.
struct Item {
  Value value;      // A tensor or a list, or the real part of a complex tensor.
  Value imaginary;  // Of a complex tensor.

  Resource* resource = nullptr;  // The variable or table that a handle leads to.
  bool is_reference = false;     // It is one of TensorFlow 1's variables, which any node may read.

  // The elements of a constant of strings. In what RestoreV2 gives, a checkpoint's key and slice.
  std::vector<std::string_view> texts;

  // `value` is uniform noise of this shape, with an optional addend: see dropout.cc.
  Value noise_shape;
  Value noise_addend;
};

using Items = std::vector<Item>;

}  // namespace forerun::import::tensorflow
