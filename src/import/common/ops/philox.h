// Random numbers from Philox 4x32-10, made into floats as TensorFlow makes them. A file that fixes
// its seeds so draws what TensorFlow, LiteRT and OpenVINO draw.
#pragma once

#include <cstdint>

#include "graph/builder.h"
#include "import/common/ops/random.h"

namespace forerun::import {

// A stream of blocks of four 32-bit words. Each block is a hash of the key and of its number.
struct Philox {
  Value key;      // uint64 [1]
  Value counter;  // uint64 [2]: the low and the high half of the first block's number.
  Value skipped;  // int64, or absent: the stream starts so many blocks later.

  // The stream of an operator with these seeds, which moves on by `blocks` each time that it runs.
  // If both are 0 it is a new stream each time.
  static Philox of_operator(int64_t seed, int64_t second_seed, Value blocks);
  // The stream that TensorFlow's stateless operators derive from a vector of two integers.
  static Philox of_seeds(Value seeds);

  // The blocks at the int64 `offsets`, as uint32 [offsets..., 4].
  Value blocks(Value offsets) const;
  // The results of these have the extents in `shape`. Bits are uint32 or uint64.
  Value bits(Value shape, DType dtype) const;
  Value noise(Noise noise, Value shape, DType dtype) const;
  // Normal numbers within two deviations.
  Value truncated_normal(Value shape, DType dtype) const;
  // int64 [rows, count]: classes, drawn with the chances that the softmax of each row gives them.

  Value classes(Value logits, Value count) const;
};

// The number of elements that a shape has, as an int64 scalar.
Value element_count(Value shape);

}  // namespace forerun::import
