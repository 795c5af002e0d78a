// What the layers for categories share.
#pragma once

#include "import/keras/call.h"

namespace forerun::import::keras {

enum class Encoding : uint8_t { index, one_hot, multi_hot, count, tf_idf };

// The layer's output_mode.
Encoding encoding_of(const Call& call, std::string_view otherwise = "int");

// The key of the layer's hash: two numbers, or none.
Ints salt_of(const Call& call);

// The indices themselves, or float32 vectors of `depth` elements in which an index out of range
// counts for nothing. tf_idf gives the counts.
Value encode(Encoding encoding, Value indices, int64_t depth);

}  // namespace forerun::import::keras
