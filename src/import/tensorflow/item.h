// What flows along an edge of a graph while it is imported.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "graph/builder.h"

namespace forerun::import::tensorflow {

struct NodeDef;
struct Resource;

// What a RandomUniform draws, with an optional addend: see dropout.cc.
struct UniformNoise {
  const NodeDef* node = nullptr;
  Value shape;
  Value addend;
};

// Most items are a `value` alone. One with nothing set stands for what only training reads.
struct Item {
  Value value;      // A tensor or a list, or the real part of a complex tensor.
  Value imaginary;  // Of a complex tensor.

  Resource* resource = nullptr;  // The variable or table that a handle leads to.
  bool is_reference = false;     // It is one of TensorFlow 1's variables, which any node may read.

  // The elements of a constant of strings. In what RestoreV2 gives, a checkpoint's key and slice.
  std::vector<std::string_view> texts;

  std::optional<UniformNoise> noise;  // Set where `value` is that.
};

using Items = std::vector<Item>;

}  // namespace forerun::import::tensorflow
