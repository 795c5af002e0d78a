// The parts of attention that ONNX's operators and com.microsoft's share. Queries, keys and values
// are [batch, steps, heads, depth] here.
#pragma once

#include "graph/ops/cached_attention.h"
#include "import/onnx/call.h"

namespace forerun::import::onnx {

// [batch, steps, heads * depth] to [batch, steps, heads, depth].
Value split_heads(Value x, int64_t heads);
// To and from [batch, heads, steps, depth].
Value swap_heads(Value x);

// The terms that are added to the scores [batch, heads, queries, keys].
class ScoreMask {
 public:
  explicit ScoreMask(DType dtype) : dtype_(dtype) {}

  void add(Value term);
  // Adds `penalty` where `allowed` is false; by default, minus infinity.
  void allow(Value allowed, std::optional<double> penalty = {});
  Value sum() const { return sum_; }  // Absent if there are no terms.

 private:
  DType dtype_;
  Value sum_;
};

// How many steps each key lies after each query, as int64 [..., queries, keys], where the first
// query is at step `offset`. That may be absent, one number, or [batch].
Value key_distances(Value query, Value key, Value offset);

// The stages of attention as [batch, heads, queries, keys], and its result.
struct Attended {
  Value scores;
  Value capped;
  Value masked;
  Value weights;
  Value result;
};

// Takes the attributes scale and softcap from the node. Where the scale is missing or 0 it is
// 1 / sqrt(depth).
Attended attend(const Call& node, Value query, Value key, Value value, Value mask);

// The same after a cache, with the operands and results of the op in the query's number type.
Values attend_with_cache(const Call& node, op::CachedAttention attention, Values operands);

// Turns the first pairs of x by angles given as [batch, steps, pairs]. A pair is two neighbours if
// `interleaved`, and else has one element in each half.
Value rotate(Value x, Value cosines, Value sines, bool interleaved);

}  // namespace forerun::import::onnx
