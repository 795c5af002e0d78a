// Scaled dot-product attention in float32. It reads keys and values where they lie, and takes
// memory for a block of scores alone.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "core/threads/workers.h"
#include "forerun/dtype.h"

namespace forerun::kernels {

// Vectors by item of the batch, head and step. Strides count elements.
struct HeadVectors {
  const void* data = nullptr;
  int64_t item = 0, head = 0, step = 0;
};

// Where the queries of one item of the batch stand among its keys.
struct KeySpan {
  int64_t keys = 0;
  int64_t first_query = 0;  // The key that belongs to the first query's own step.
  int64_t mask_column = 0;  // The column of the mask that belongs to the first key.
};

// softmax(cap(scale * query key') + mask) value, as [batch, queries, heads, width].
struct Attention {
  int64_t batch = 0, queries = 0, heads = 0, key_heads = 0, depth = 0, width = 0;
  int64_t keys = 0;  // The most that an item has.
  float scale = 1;
  float softcap = 0;  // If positive, cap(x) = softcap * tanh(x / softcap).
  // A query sees the keys up to its own, and of those only the last `window` if that is positive.
  bool causal = false;
  int64_t window = 0;
  // A mask of this or less replaces a score, so that not even a NaN gets through.
  float replacing = NAN;
  // Whether a query whose scores are all minus infinity gives zeros. Otherwise it gives NaN.
  bool blind_gives_zero = false;
  // Whether many queries are multiplied in bfloat16. That needs `half_kernels`, an even depth, keys
  // and values of float32, and neither a window nor spans.
  bool is_half = false;

  HeadVectors query, key, value;
  DType cache_dtype = DType::float32;  // That of the keys and the values.
  const float* mask = nullptr;
  std::array<int64_t, 4> mask_strides{};  // By item, head, query and key. The last is 0 or 1.
  const KeySpan* spans = nullptr;         // By item. If null, each has all the keys.
  const float* sinks = nullptr;           // By head: a score that has no value. Or null.
  float* result = nullptr;

  // In floats, for all threads together.
  int64_t scratch_count(Workers workers) const;
  void operator()(float* scratch, Workers workers) const;

  int64_t group() const { return heads / key_heads; }
  KeySpan span(int64_t item) const { return spans != nullptr ? spans[item] : KeySpan{keys}; }
};

}  // namespace forerun::kernels
