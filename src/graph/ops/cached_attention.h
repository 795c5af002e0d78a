// Attention over keys and values that are carried from one run to the next.
#pragma once

#include "graph/op.h"

namespace forerun::op {

// Appends the new keys and values to the past ones, and attends to them all as op::Attention does.
// The runtime hosts it, so no plan depends on the length of the past.
struct CachedAttention {
  static constexpr std::string_view name = "CachedAttention";
  static constexpr std::string_view fields =
      "scale softcap causal window evicts interleaved selects blind_gives_zero mask_may_be_short";
  static constexpr bool hosted = true;
  enum Operand : uint8_t {
    query,       // float32 [batch, steps, heads, depth]
    key,         // float32 [batch, new steps, key_heads, depth]?
    value,       // float32 [batch, new steps, key_heads, width]?
    past_key,    // [batch, key_heads, past steps, depth]?   Of float32 or a float of 16 bits.
    past_value,  // [batch, key_heads, past steps, width]?
    mask,        // float32, broadcasts to [batch, heads, steps, keys]?  It may have more columns.
    beams,       // [batch]?   The item of the past that each item continues.
    lengths,  // [batch]?   Each item's steps, with the new ones. The past may have room to spare.
    room,     // One integer?  The least steps that the caches must have room for.
    sinks,    // float32 [heads]?  A score that has no value.
    cosines,  // float32 [positions, pairs]?  Turn the first pairs of the queries and new keys.
    sines,
    positions,  // [batch, steps]?  The rows of those tables. By default, the number of each step.
  };
  enum Result : uint8_t {
    attended,  // float32 [batch, steps, heads, width]
    present_key,
    present_value,
  };

  float scale = 0;    // 0 stands for 1 / sqrt(depth).
  float softcap = 0;  // If positive, scores are softcap * tanh(score / softcap) before the mask.
  // A query sees the keys up to its own, and of those only the last `window` if that is positive.
  bool causal = false;
  int64_t window = 0;
  // Whether the caches keep only recent steps. Once their room C is at least the window W, it stays
  // as it is, and whenever it is full the oldest C - W + 1 steps go.
  bool evicts = false;
  bool interleaved = false;        // A pair is two neighbours, and not one element of each half.
  bool selects = false;            // As in op::Attention.
  bool blind_gives_zero = false;   // A query that sees no key gives zeros, and not NaN.
  bool mask_may_be_short = false;  // The keys past its last column are hidden.

  Types infer(const Operands& in) const;
};

}  // namespace forerun::op
