// Recognises softmax(scale * query key' + mask) value in plain ops.
#pragma once

#include <optional>

#include "graph/rewrite.h"

namespace forerun::passes {

// scale * query key' + mask, with the query and the key as [..., steps, depth].
struct Scores {
  Value query;
  Value key;
  double scale = 1;
  Value mask;
  bool adds = false;     // Whether a term is added to the scores.
  bool selects = false;  // Whether a score is replaced, as in op::Attention.
  bool lowers = false;   // Whether that is by a lower number than the graph's.
};

struct AttentionPattern : Scores {
  Value value;
  // PyTorch replaces the NaNs of a row that is all minus infinity with zeros.
  bool clears_nans = false;
  Value sinks;  // As in op::CachedAttention, or absent.
};

// `result` is that of a MatMul.
std::optional<AttentionPattern> match_attention(const Site& site, Value result);

}  // namespace forerun::passes
