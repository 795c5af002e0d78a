// Moves runs of bytes that are too short to be worth a call to memcpy.
#include "kernels/movement/copy_planes.h"

#include <algorithm>

#define HWY_TARGET_INCLUDE "kernels/movement/copy_planes.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {
namespace {

using Bytes = hn::ScalableTag<uint8_t>;
constexpr int64_t vector_bytes = hn::MaxLanes(Bytes());

template <int64_t Size>
HWY_INLINE void move_exactly(const std::byte* from, std::byte* to, int64_t /*size*/) {
  if constexpr (Size <= 16) {
    std::memcpy(to, from, Size);
  } else {
    const hn::CappedTag<uint8_t, Size> tag;
    hn::StoreU(hn::LoadU(tag, reinterpret_cast<const uint8_t*>(from)), tag,
               reinterpret_cast<uint8_t*>(to));
  }
}

// From `Size` to twice as many bytes, in two moves that may overlap.
template <int64_t Size>
HWY_INLINE void move_ends(const std::byte* from, std::byte* to, int64_t size) {
  move_exactly<Size>(from, to, Size);
  move_exactly<Size>(from + size - Size, to + size - Size, Size);
}

HWY_INLINE void move_vectors(const std::byte* from, std::byte* to, int64_t size) {
  const int64_t last = size - vector_bytes;
  for (int64_t at = 0; at < last; at += vector_bytes) {
    move_exactly<vector_bytes>(from + at, to + at, vector_bytes);
  }
  move_exactly<vector_bytes>(from + last, to + last, vector_bytes);
}

HWY_INLINE void move_long(const std::byte* from, std::byte* to, int64_t size) {
  std::memcpy(to, from, size);
}

// Calls Loop::run<move>(size, arguments...) with the fastest way to move `size` bytes.
template <class Loop, class... Arguments>
HWY_INLINE void with_move(int64_t size, Arguments... arguments) {
  auto run = Loop::template run<move_long>;
  if (size <= 32 * vector_bytes) run = Loop::template run<move_vectors>;
  if (size < vector_bytes) run = Loop::template run<move_ends<vector_bytes / 2>>;
  if (size <= 32) run = Loop::template run<move_ends<16>>;
  if (size <= 16) run = Loop::template run<move_ends<8>>;
  if (size == 8) run = Loop::template run<move_exactly<8>>;
  if (size < 8) run = Loop::template run<move_ends<4>>;
  if (size == 4) run = Loop::template run<move_exactly<4>>;
  if (size < 4) run = Loop::template run<move_ends<2>>;
  if (size == 1) run = Loop::template run<move_exactly<1>>;
  run(size, arguments...);
}

struct PlaneLoop {
  template <auto Move>
  static void run(int64_t size, CopyAxis rows, CopyAxis columns, const std::byte* from,
                  std::byte* to) {
    for (int64_t row = 0; row < rows.extent; ++row) {
      const std::byte* source = from + row * rows.from;
      std::byte* destination = to + row * rows.to;
      for (int64_t column = 0; column < columns.extent; ++column) {
        Move(source + column * columns.from, destination + column * columns.to, size);
      }
    }
  }
};

struct RunLoop {
  template <auto Move>
  static void run(int64_t size, const std::byte* from, const int64_t* offsets, int64_t count,
                  std::byte* to, CopyAxis repeats) {
    for (int64_t repeat = 0; repeat < repeats.extent; ++repeat) {
      const std::byte* source = from + repeat * repeats.from;
      std::byte* destination = to + repeat * repeats.to;
#pragma GCC unroll 4
      for (int64_t index = 0; index < count; ++index) {
        Move(source + offsets[index], destination + index * size, size);
      }
    }
  }
};

// Short dense rows of 4-byte elements, several to a vector. Gives how many it has filled.
int64_t fill_short_rows(int64_t rows, int64_t columns, const std::byte* from, std::byte* to) {
  HWY_ALIGN int32_t sources[lanes];
  for (int lane = 0; lane < lanes; ++lane) sources[lane] = lane / static_cast<int>(columns);
  const auto spread = hn::SetTableIndices(floats, sources);
  int64_t row = 0;
  for (; row + lanes <= rows; row += lanes / columns) {
    store(hn::TableLookupLanes(load(reinterpret_cast<const float*>(from) + row), spread),
          reinterpret_cast<float*>(to) + row * columns);
  }
  return row;
}

template <class T>
void fill_rows(CopyAxis rows, int64_t columns, const std::byte* from, std::byte* to) {
  const hn::ScalableTag<T> tag;
  constexpr int64_t width = hn::MaxLanes(tag);
  for (int64_t row = 0; row < rows.extent; ++row) {
    T value;
    std::memcpy(&value, from + row * rows.from, sizeof value);
    const auto repeated = hn::Set(tag, value);
    T* destination = reinterpret_cast<T*>(to + row * rows.to);
    if (columns < width) {
      store_first(repeated, tag, destination, columns);
      continue;
    }
    for (int64_t at = 0; at < columns - width; at += width) {
      hn::StoreU(repeated, tag, destination + at);
    }
    hn::StoreU(repeated, tag, destination + columns - width);
  }
}

}  // namespace

void copy_plane(const CopyAxis* axes, int64_t size, const std::byte* from, std::byte* to) {
  const CopyAxis rows = axes[0], columns = axes[1];
  if (columns.extent > 4 || rows.extent <= 4 || size > 16) {
    return with_move<PlaneLoop>(size, rows, columns, from, to);
  }
  // With so few columns the long loop goes down them, over as many rows as stay in the L1 cache.
  constexpr int64_t block = 128;
  for (int64_t row = 0; row < rows.extent; row += block) {
    const CopyAxis some{std::min(block, rows.extent - row), rows.from, rows.to};
    with_move<PlaneLoop>(size, columns, some, from + row * rows.from, to + row * rows.to);
  }
}

void fill_plane(const CopyAxis* given, int64_t size, const std::byte* from, std::byte* to) {
  CopyAxis axes[] = {given[0], given[1]};
  if (CopyAxis& rows = axes[0]; size == 4 && rows.extent >= 4 * lanes &&
                                2 * axes[1].extent <= lanes && rows.from == size &&
                                rows.to == axes[1].extent * size) {
    const int64_t done = fill_short_rows(rows.extent, axes[1].extent, from, to);
    rows.extent -= done;
    from += done * rows.from;
    to += done * rows.to;
  }
  // Without masked stores, a part of a vector is written faster one element at a time.
  if (HWY_TARGET > HWY_AVX3 && axes[1].extent * size < vector_bytes) {
    return HWY_NAMESPACE::copy_plane(axes, size, from, to);
  }
  const auto fill = size == 1   ? fill_rows<uint8_t>
                    : size == 2 ? fill_rows<uint16_t>
                    : size == 4 ? fill_rows<uint32_t>
                                : fill_rows<uint64_t>;
  fill(axes[0], axes[1].extent, from, to);
}

void copy_runs(const void* from, const int64_t* offsets, int64_t count, int64_t size, void* to,
               CopyAxis repeats) {
  if (size == 0) return;
  with_move<RunLoop>(size, static_cast<const std::byte*>(from), offsets, count,
                     static_cast<std::byte*>(to), repeats);
}

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {

void copy_plane(const CopyAxis* axes, int64_t size, const std::byte* from, std::byte* to) {
  FORERUN_DISPATCH(copy_plane)(axes, size, from, to);
}

void fill_plane(const CopyAxis* axes, int64_t size, const std::byte* from, std::byte* to) {
  FORERUN_DISPATCH(fill_plane)(axes, size, from, to);
}

void copy_runs(const void* from, const int64_t* offsets, int64_t count, int64_t size, void* to,
               CopyAxis repeats) {
  FORERUN_DISPATCH(copy_runs)(from, offsets, count, size, to, repeats);
}

}  // namespace forerun::kernels
#endif
