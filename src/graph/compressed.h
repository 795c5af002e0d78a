// Spells compressed weights so that a back end can keep them as they are stored.
#pragma once

#include "graph/builder.h"

namespace forerun {

// The integers of 2, 4 or 8 bits in `bytes`, which lie end to end, as bytes of this static shape.
Value unpack_integers(Value bytes, int64_t bits, bool is_signed, const Shape& shape);

// (q - zero_point) * scale in float32, where each run of `block` integers along `axis` shares a
// scale and a zero point. The shapes are static. The zero point may be absent, or one number.
// `dynamic_range` is as in op::Dequantize.
Value dequantize_blocks(Value q, Value scale, Value zero_point, int64_t axis, int64_t block,
                        bool dynamic_range = false);

}  // namespace forerun
