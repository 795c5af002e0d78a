// Runs op::CachedAttention on tensors.
#pragma once

#include <array>

#include "backends/cpu/language/kv_caches.h"
#include "core/threads/workers.h"
#include "graph/ops/cached_attention.h"

namespace forerun::cpu {

// The operands may have any strides. One that is left out is not allocated.
using AttentionOperands = std::array<Tensor, op::CachedAttention::positions + 1>;

std::array<Tensor, 3> attend_with_cache(const op::CachedAttention& op, AttentionOperands operands,
                                        KvCaches& caches, Workers workers);

// Puts the pasts in the order of the beams, and takes that operand away.
void follow_beams(AttentionOperands& operands);

// For a device that has attended already: the presents, given no query and keys that are turned.
std::array<Tensor, 2> append_to_cache(const op::CachedAttention& op, AttentionOperands operands,
                                      KvCaches& caches);

}  // namespace forerun::cpu
