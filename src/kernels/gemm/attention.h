// Scaled dot-product attention in float32, in memory that grows with the number of keys alone.
#pragma once

#include <array>
#include <cstdint>

#include "core/threads/workers.h"
#include "kernels/part_scratch.h"

namespace forerun::kernels {

// Arrays are laid out as in `op::Attention`.
struct AttentionOperands {
  const float* query;
  const float* key;
  const float* value;
  const float* mask;  // Or null.
  float* result;
};

struct Attention {
  int64_t batch, queries, keys, heads, key_heads, depth, width;
  float scale;
  std::array<int64_t, 4> mask_strides;  // By batch, head, query and key. The last is 0 or 1.

  int64_t scratch_count() const;
  void operator()(const AttentionOperands& operands, PartScratch scratch, Workers workers) const;
};

}  // namespace forerun::kernels
