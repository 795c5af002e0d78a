// What the two forms of attention share. A column is one query of one head, and the heads that
// share their keys are neighbours, so that each key is read once for them all.

#if defined(FORERUN_KERNELS_LANGUAGE_ATTENTION_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FORERUN_KERNELS_LANGUAGE_ATTENTION_INL_H
#undef FORERUN_KERNELS_LANGUAGE_ATTENTION_INL_H
#else
#define FORERUN_KERNELS_LANGUAGE_ATTENTION_INL_H
#endif

#include <algorithm>

#include "kernels/elementwise/block.h"
#include "kernels/language/attention.h"
#include "kernels/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE::attention {

// One query of one head.
struct Column {
  Column() = default;
  Column(const Attention& op, int64_t item, int64_t key_head, int64_t index) {
    const int64_t step = index / op.group();
    const KeySpan span = op.span(item);
    head = key_head * op.group() + index % op.group();
    query = static_cast<const float*>(op.query.data) + item * op.query.item + head * op.query.head +
            step * op.query.step;
    result = op.result + ((item * op.queries + step) * op.heads + head) * op.width;
    if (const auto& strides = op.mask_strides; op.mask != nullptr) {
      mask = op.mask + item * strides[0] + head * strides[1] + step * strides[2] +
             span.mask_column * strides[3];
    }
    end = op.causal ? std::min(span.keys, span.first_query + step + 1) : span.keys;
    if (op.window > 0) first = std::max<int64_t>(0, span.first_query + step + 1 - op.window);
  }

  // What the weighted sum of the values is multiplied by, given the sum of the weights.
  static float factor(const Attention& op, float sum) {
    return sum == 0 && (op.blind_gives_zero || op.keys == 0) ? 0 : 1 / sum;
  }

  const float* query = nullptr;
  const float* mask = nullptr;
  float* result = nullptr;
  int64_t head = 0;
  int64_t first = 0, end = 0;  // The keys that it sees.
};

struct FloatRows {
  const float* data;
  int64_t stride;
};

// Some keys or values of one head, where they lie or else widened into `buffer`.
HWY_INLINE FloatRows float_rows(const Attention& op, const HeadVectors& vectors, int64_t item,
                                int64_t head, int64_t first, int64_t count, int64_t length,
                                float* buffer) {
  const int64_t at = item * vectors.item + head * vectors.head + first * vectors.step;
  if (op.cache_dtype == DType::float32)
    return {static_cast<const float*>(vectors.data) + at, vectors.step};
  const auto size = static_cast<int64_t>(size_of(op.cache_dtype));
  cast_kernel(op.cache_dtype, DType::float32)(
      {{{{static_cast<const std::byte*>(vectors.data) + at * size, vectors.step * size}}},
       reinterpret_cast<std::byte*>(buffer),
       length * int64_t{sizeof(float)},
       count,
       length});
  return {buffer, length};
}

HWY_INLINE Vector capped(const Attention& op, Vector score) {
  return op.softcap > 0 ? tanh(score * splat(1 / op.softcap)) * splat(op.softcap) : score;
}

HWY_INLINE Vector masked(const Attention& op, Vector score, Vector mask) {
  return hn::IfThenElse(mask <= splat(op.replacing), mask, score + mask);
}

// What is taken from scores before exp: the largest, unless all are minus infinity.
HWY_INLINE Vector shift_for(Vector largest) {
  return hn::IfThenZeroElse(largest == splat(-infinity), largest);
}

}  // namespace forerun::kernels::HWY_NAMESPACE::attention
HWY_AFTER_NAMESPACE();

#endif
