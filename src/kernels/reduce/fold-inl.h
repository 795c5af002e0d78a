// Combines the floats along rows or columns: the loops under reductions and normalisations.
//
// The numbers come from a callable, so that work can be done on the way. It is handed a `Whole` or
// a `Partial`, through which it loads and stores. A line's result depends on its length alone, and
// not on which other lines are folded with it.

#if defined(FORERUN_KERNELS_FOLD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FORERUN_KERNELS_FOLD_INL_H
#undef FORERUN_KERNELS_FOLD_INL_H
#else
#define FORERUN_KERNELS_FOLD_INL_H
#endif

#include <algorithm>

#include "kernels/movement/copy.h"
#include "kernels/reduce/lines.h"
#include "kernels/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {

struct Sum {
  static constexpr float identity = 0;
  static HWY_INLINE Vector merge(Vector a, Vector b) { return a + b; }
};
struct Product {
  static constexpr float identity = 1;
  static HWY_INLINE Vector merge(Vector a, Vector b) { return a * b; }
};
struct Least {
  static constexpr float identity = infinity;
  static HWY_INLINE Vector merge(Vector a, Vector b) { return smaller(a, b); }
};
struct Greatest {
  static constexpr float identity = -infinity;
  static HWY_INLINE Vector merge(Vector a, Vector b) { return larger(a, b); }
};

// All lanes of a vector.
struct Whole {
  static HWY_INLINE Vector get(const float* from) { return load(from); }
  static HWY_INLINE void put(Vector value, float* to) { store(value, to); }
};

// The first lanes of a vector.
struct Partial {
  int64_t count;
  HWY_INLINE Vector get(const float* from) const { return load_first(from, count); }
  HWY_INLINE void put(Vector value, float* to) const { store_first(value, to, count); }
};

// Calls body(index, part) for each vector of `count` floats.
template <class Body>
HWY_INLINE void for_vectors(int64_t count, const Body& body) {
  int64_t index = 0;
  for (; index + lanes <= count; index += lanes) body(index, Whole());
  if (index < count) body(index, Partial{count - index});
}

// Folds read(index, part) into a vector, whose lanes are still to be combined.
template <class Op, class Read>
HWY_INLINE Vector fold_to_vector(int64_t length, const Read& read) {
  constexpr int64_t step = 4 * lanes;
  constexpr int64_t block = 32 * step;  // Sums start anew this often, which keeps them accurate.
  const Vector identity = splat(Op::identity);
  Vector total = identity;
  int64_t index = 0;
  while (index + step <= length && length > step) {
    Vector a = identity, b = identity, c = identity, d = identity;
    for (const int64_t end = std::min(index + block, length); index + step <= end; index += step) {
      a = Op::merge(a, read(index, Whole()));
      b = Op::merge(b, read(index + lanes, Whole()));
      c = Op::merge(c, read(index + 2 * lanes, Whole()));
      d = Op::merge(d, read(index + 3 * lanes, Whole()));
    }
    total = Op::merge(total, Op::merge(Op::merge(a, b), Op::merge(c, d)));
  }
  for (; index + lanes <= length; index += lanes) total = Op::merge(total, read(index, Whole()));
  if (const int64_t rest = length - index; rest > 0) {
    const Vector last = read(index, Partial{rest});
    total = Op::merge(total, hn::IfThenElse(hn::FirstN(floats, rest), last, identity));
  }
  return total;
}

// Halves the lanes that each of two vectors' rows take, and puts those of `low` first.
template <class Op>
HWY_INLINE Vector merge_pair(Vector low, Vector high) {
  return Op::merge(hn::ConcatEven(floats, high, low), hn::ConcatOdd(floats, high, low));
}

// Combines the lanes of vector r into lane r, for `Count` vectors.
template <class Op, int64_t Count = lanes>
HWY_INLINE Vector merge_tree(const Vector* totals) {
  if constexpr (Count == 1) {
    return *totals;
  } else {
    return merge_pair<Op>(merge_tree<Op, Count / 2>(totals),
                          merge_tree<Op, Count / 2>(totals + Count / 2));
  }
}

// The same for the first `count` of them, which it overwrites.
template <class Op>
HWY_NOINLINE Vector merge_lanes(Vector* totals, int64_t count) {
  if (count == lanes) return merge_tree<Op>(totals);
  for (int64_t round = 1; round < lanes; round *= 2, count = (count + 1) / 2) {
    for (int64_t i = 0; i < count; i += 2) {
      totals[i / 2] = merge_pair<Op>(totals[i], totals[std::min(i + 1, count - 1)]);
    }
  }
  return totals[0];
}

// Folds read(row, index, part) along each of up to `lanes` rows, and gives row r's result in lane
// r. Sharing the horizontal steps among rows is what makes short rows quick.
template <class Op, class Read>
HWY_INLINE Vector fold_rows(int64_t rows, int64_t length, const Read& read) {
  Vector totals[lanes];
  int64_t row = 0;
  do {
    totals[row] = fold_to_vector<Op>(
        length, [&](int64_t index, auto part) HWY_ATTR { return read(row, index, part); });
  } while (++row < rows);
  return merge_lanes<Op>(totals, rows);
}

// The same bits, for a `read` that is small enough to repeat. Short rows advance side by side.
template <class Op, class Read>
HWY_INLINE Vector fold_rows_abreast(int64_t rows, int64_t length, const Read& read) {
  if (rows < lanes || length > 4 * lanes) return fold_rows<Op>(rows, length, read);
  const Vector identity = splat(Op::identity);
  Vector totals[lanes];
#pragma GCC unroll 16
  for (int64_t row = 0; row < lanes; ++row) totals[row] = identity;
  for (int64_t index = 0; index < length; index += lanes) {
    const Partial part{std::min(lanes, length - index)};
    const auto inside = hn::FirstN(floats, part.count);
#pragma GCC unroll 16
    for (int64_t row = 0; row < lanes; ++row) {
      totals[row] =
          hn::IfThenElse(inside, Op::merge(totals[row], read(row, index, part)), totals[row]);
    }
  }
  return merge_tree<Op>(totals);
}

// How many rows to take through several passes at a time, so that they stay in the L1 cache.
inline constexpr int64_t floats_at_a_time = 2048;
inline int64_t rows_at_a_time(int64_t length) {
  return std::clamp<int64_t>(floats_at_a_time / length, 1, lanes);
}

// Folds read(row, column, part) down each of `width` columns into `totals`. It takes a few rows at
// a time across the whole width, so that memory is read in long runs.
template <class Op, class Read>
HWY_INLINE void fold_columns(int64_t length, int64_t width, float* totals, const Read& read) {
  constexpr int64_t band = 8;
  for (int64_t first = 0; first < length; first += band) {
    const int64_t end = std::min(first + band, length);
    for_vectors(width, [&](int64_t column, auto part) HWY_ATTR {
      Vector even = splat(Op::identity);
      Vector odd = even;
      int64_t row = first;
      for (; row + 2 <= end; row += 2) {
        even = Op::merge(even, read(row, column, part));
        odd = Op::merge(odd, read(row + 1, column, part));
      }
      if (row < end) odd = Op::merge(odd, read(row, column, part));
      const Vector both = Op::merge(even, odd);
      part.put(first == 0 ? both : Op::merge(part.get(totals + column), both), totals + column);
    });
  }
}

// Rows this short would leave most lanes empty, so they are transposed and taken as columns.
inline constexpr int64_t short_row = 8;

// Calls body(planes, first, width) with rows [first, first + width) as the columns of `planes`.
template <class Body>
HWY_INLINE void for_planes(const float* x, int64_t rows, int64_t length, const Body& body) {
  HWY_ALIGN float planes[short_row * widest_strip];
  for (int64_t first = 0; first < rows; first += widest_strip) {
    const int64_t width = std::min(widest_strip, rows - first);
    const CopyAxis axes[] = {{width, length, 1}, {length, 1, widest_strip}};
    StridedCopy(sizeof(float), axes)(x + first * length, planes);
    body(planes, first, width);
  }
}

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
