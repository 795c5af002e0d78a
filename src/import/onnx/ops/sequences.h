// Takes sequences through branches and loops, which carry only tensors.
#pragma once

#include <optional>

#include "graph/builder.h"

namespace forerun::import::onnx {

// What is known of the items of a sequence.
struct Items {
  Type type;
  bool none = false;  // There are none, so the shape in `type` means nothing.

  static Items covering(const Items& a, const Items& b);
  bool operator==(const Items&) const = default;
};

// For each value, what is known of its items if it is a sequence.
using SequenceTypes = std::vector<std::optional<Items>>;

// Replaces each sequence among `values` by its packed form, and widens `types` to cover them.
Values pack_sequences(Values values, SequenceTypes& types);
// The reverse, for as many values as there are types.
Values unpack_sequences(Values values, const SequenceTypes& types);

}  // namespace forerun::import::onnx
