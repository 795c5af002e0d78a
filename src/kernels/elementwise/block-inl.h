// Makes a block kernel of a function on vectors.

#if defined(FORERUN_KERNELS_BLOCK_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FORERUN_KERNELS_BLOCK_INL_H
#undef FORERUN_KERNELS_BLOCK_INL_H
#else
#define FORERUN_KERNELS_BLOCK_INL_H
#endif

#include <algorithm>
#include <utility>

#include "kernels/elementwise/block.h"
#include "kernels/integer/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {

// 0 or 1 in each lane of a mask.
template <class D>
HWY_INLINE hn::Vec<hn::RebindToUnsigned<D>> to_booleans(D /*tag*/, hn::Mask<D> mask) {
  constexpr hn::RebindToUnsigned<D> bits;
  return hn::IfThenElseZero(hn::RebindMask(bits, mask), hn::Set(bits, 1));
}

// One row of an operand. A repeated element is spread over `spare` and read with every index masked
// to zero, so that one loop without branches serves all ways to broadcast.
template <class D>
class SourceRow {
 public:
  using T = hn::TFromD<D>;

  HWY_INLINE SourceRow(const Block::Source& source, int64_t row, void* spare)
      : data_(reinterpret_cast<const T*>(source.data + row * source.row_bytes)) {
    if (source.repeats) {
      hn::StoreU(hn::Set(D(), *data_), D(), static_cast<T*>(spare));
      data_ = static_cast<T*>(spare);
      index_mask_ = 0;
    }
  }

  HWY_INLINE hn::Vec<D> at(int64_t column) const {
    return hn::LoadU(D(), data_ + (column & index_mask_));
  }
  HWY_INLINE hn::Vec<D> first(int64_t column, int64_t count) const {
    return load_first(D(), data_ + (column & index_mask_), count);
  }

 private:
  const T* data_;
  int64_t index_mask_ = -1;
};

template <auto Compute, class D, class... Rows>
HWY_INLINE void map_row(D tag, hn::TFromD<D>* result, int64_t columns, Function function,
                        Rows... rows) {
  constexpr int64_t width = hn::MaxLanes(D());
  using Lane = hn::TFromV<decltype(Compute(function, rows.at(0)...))>;
  const auto narrowed = [tag](auto vector) __attribute__((always_inline)) HWY_ATTR {
    if constexpr (sizeof(Lane) > sizeof(hn::TFromD<D>)) {
      return hn::BitCast(tag, hn::TruncateTo(hn::RebindToUnsigned<D>(), vector));
    } else {
      return vector;
    }
  };
  int64_t column = 0;
  if constexpr (sizeof(Lane) == 4 && sizeof(hn::TFromD<D>) == 1) {
    const Narrowing narrowing({}, 0);
    for (; column + 4 * width <= columns; column += 4 * width) {
      Four<Words> four = four_times(hn::Zero(words));
#pragma GCC unroll 4
      for (int v = 0; v < 4; ++v)
        four.at[v] = hn::BitCast(words, Compute(function, rows.at(column + v * width)...));
      hn::StoreU(narrowing.in_order(four), bytes, reinterpret_cast<uint8_t*>(result + column));
    }
  }
  for (; column + width <= columns; column += width) {
    hn::StoreU(narrowed(Compute(function, rows.at(column)...)), tag, result + column);
  }
  if (const int64_t rest = columns - column; rest > 0) {
    store_first(narrowed(Compute(function, rows.first(column, rest)...)), tag, result + column,
                rest);
  }
}

template <auto Compute, class Out, class... In, size_t... Index>
HWY_INLINE void map_rows(const Block& block, std::index_sequence<Index...> /*operands*/) {
  constexpr size_t widest = std::max({sizeof(Out), sizeof(In)...});
  using Full = hn::ScalableTag<hwy::UnsignedFromSize<widest>>;
  HWY_ALIGN std::byte spares[sizeof...(In)][sizeof(Vector)];
  const Function function = block.function;
  for (int64_t row = 0; row < block.rows; ++row) {
    map_row<Compute>(hn::Rebind<Out, Full>(),
                     reinterpret_cast<Out*>(block.result + row * block.result_row_bytes),
                     block.columns, function,
                     SourceRow<hn::Rebind<In, Full>>(block.sources[Index], row, spares[Index])...);
  }
}

// `Compute` takes the block's function and a vector of each type in `In`, and gives one of `Out`.
// All have as many lanes as a whole vector of the widest type. It may leave results in wider
// unsigned lanes, whose other bits are 0.
template <auto Compute, class Out, class... In>
void map_block(const Block& block) {
  map_rows<Compute, Out, In...>(block, std::index_sequence_for<In...>());
}

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
