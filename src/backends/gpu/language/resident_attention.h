// Attention over keys and values that stay in the GPU's memory from one run to the next.
#pragma once

#include "backends/gpu/plan.h"
#include "graph/ops/cached_attention.h"

namespace forerun::gpu {

// An op::CachedAttention that is part of a plan, since no operand's shape depends on the past.
//
// A step's *record* is its turned keys and its values, as [key_heads, depth + width]. The op adds
// the new records to `cache`, as far as that has room, and to a *ledger* that is handed from layer
// to layer and takes them all to the host in one copy.
struct ResidentAttention {
  static constexpr std::string_view name = "ResidentAttention";
  static constexpr Folding folding = Folding::never;
  // The others have the places that they have in op::CachedAttention. A mask has rank 4.
  enum Operand : uint8_t {
    counts = op::CachedAttention::past_key,    // int32 [layers, lengths + batch]
    ledger = op::CachedAttention::past_value,  // float32 [batch, new steps, ledger_width]?
  };
  enum Count : uint8_t { past_steps, mask_columns, most_keys, lengths };

  op::CachedAttention attention;
  bool has_lengths = false;
  int64_t layer = 0;
  int64_t record = 0, first_column = 0, ledger_width = 0;
  BufferRef cache;  // [steps, batch, record], in memory of its own.

  // The attended values, and the ledger.
  Types infer(const Operands& in) const;

  static constexpr int bindings = 16;  // That a device must allow.
  static constexpr int64_t widest_head = 512;
};

}  // namespace forerun::gpu
