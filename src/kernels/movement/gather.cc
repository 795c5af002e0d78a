#include "kernels/movement/gather.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <type_traits>
#include <utility>

#include "core/fail.h"
#include "core/visit_dtype.h"
#include "kernels/elementwise/block.h"
#include "kernels/movement/copy.h"

namespace forerun::kernels {
namespace {

[[noreturn]] void refuse_index(int64_t index, int64_t extent, bool allow_negative) {
  if (extent == 0) misuse("index {} is out of range, as the axis is empty", index);
  misuse("index {} is out of range [{}, {}]", index, allow_negative ? -extent : 0, extent - 1);
}

// Writes `count` offsets, each as first + i * step + index * stride, from indices that lie `apart`
// elements apart. With `Adds`, the old offset stands for the first two terms. The loop has no
// branch: a fault is noted, and looked for afterwards.
template <bool Adds, class Index>
void add_offsets(const Index* given, int64_t apart, int64_t count, IndexedAxis axis,
                 bool allow_negative, int64_t first, int64_t step, int64_t* offsets) {
  const auto extent = static_cast<uint64_t>(axis.extent);
  const uint64_t turn = allow_negative ? extent : 0;
  const auto from_front = [&](int64_t index) { return index + (turn & (index >> 63)); };
  uint64_t highest = 0;
  for (int64_t at = 0; at < count; ++at, first += step) {
    const uint64_t index = from_front(given[at * apart]);
    highest = std::max(highest, index);
    offsets[at] = static_cast<int64_t>((Adds ? offsets[at] : first) + index * axis.stride);
  }
  for (int64_t at = 0; highest >= extent && at < count; ++at) {
    const int64_t index = given[at * apart];
    if (from_front(index) >= extent) refuse_index(index, axis.extent, allow_negative);
  }
}

template <class Visitor>
void visit_indices(const Indices& indices, const Visitor& visitor) {
  if (indices.dtype == DType::int32) return visitor(static_cast<const int32_t*>(indices.data));
  visitor(static_cast<const int64_t*>(indices.data));
}

// Steps the coordinates of all axes but the last on to the next row of `shape`.
void next_row(const Shape& shape, Shape& coordinates) {
  for (int axis = shape.rank() - 2; axis >= 0 && ++coordinates[axis] == shape[axis]; --axis) {
    coordinates[axis] = 0;
  }
}

// Calls body(first element, offset) for rows [begin, end) of `shape`, with offsets by `strides`.
template <class Body>
void for_rows(const Shape& shape, const Strides& strides, int64_t begin, int64_t end,
              const Body& body) {
  const int last = shape.rank() - 1;
  const int64_t columns = shape[last];
  const int64_t height = last > 0 ? shape[last - 1] : 1, step = last > 0 ? strides[last - 1] : 0;
  for (int64_t row = begin; row < end;) {
    int64_t offset = 0;
    for (int64_t rest = row, axis = last - 1; axis >= 0; --axis) {
      offset += rest % shape[static_cast<int>(axis)] * strides[static_cast<int>(axis)];
      rest /= shape[static_cast<int>(axis)];
    }
    for (const int64_t stop = std::min(end, row - row % height + height); row < stop; ++row) {
      body(row * columns, offset);
      offset += step;
    }
  }
}

// Gives up, with false, at an index that is out of range.
template <size_t Size, class Index>
bool gather_row(const Index* given, int64_t count, IndexedAxis axis, const std::byte* from,
                int64_t step, std::byte* to) {
  const auto extent = static_cast<uint64_t>(axis.extent);
#pragma GCC unroll 4
  for (int64_t at = 0; at < count; ++at, from += step) {
    auto index = static_cast<uint64_t>(int64_t{given[at]});
    if (index >= extent) [[unlikely]] {
      index += extent;
      if (index >= extent) return false;
    }
    std::memcpy(to + at * Size, from + index * axis.stride, Size);
  }
  return true;
}

template <class T>
T combined(Function::Kind combine, T old, T update) {
  const bool is_nan = std::isnan(static_cast<double>(update));
  if (combine == Function::minimum) return update < old || is_nan ? update : old;
  if (combine == Function::maximum) return update > old || is_nan ? update : old;
  // Integers wrap, which only unsigned ones do by the language's rules.
  using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, decltype(old + update)>;
  const auto a = static_cast<Wide>(old), b = static_cast<Wide>(update);
  const Wide result = combine == Function::add ? a + b : a * b;
  return static_cast<T>(result);
}

}  // namespace

void locate_coordinates(const Indices& indices, int64_t count, std::span<const IndexedAxis> axes,
                        int64_t* offsets) {
  if (axes.empty()) std::fill_n(offsets, count, 0);
  visit_indices(indices, [&]<class Index>(const Index* given) {
    for (size_t at = 0; at < axes.size(); ++at) {
      const auto add = at == 0 ? add_offsets<false, Index> : add_offsets<true, Index>;
      add(given + at, std::ssize(axes), count, axes[at], indices.allow_negative, 0, 0, offsets);
    }
  });
}

void locate_elements(const Indices& indices, const Shape& shape, int axis, int64_t extent,
                     const Strides& strides, int64_t* offsets) {
  Strides by_position = strides;
  by_position[axis] = 0;
  const int64_t rows = shape.count(0, shape.rank() - 1);
  if (shape.back() == 0) return;
  visit_indices(indices, [&](const auto* given) {
    for_rows(shape, by_position, 0, rows, [&](int64_t at, int64_t offset) {
      add_offsets<false>(given + at, 1, shape.back(), {extent, strides[axis]},
                         indices.allow_negative, offset, by_position.back(), offsets + at);
    });
  });
}

void gather_elements(const Indices& indices, const Shape& shape, int axis, int64_t extent,
                     const Strides& strides, const void* from, void* to, Workers workers) {
  Strides by_position = strides;
  const IndexedAxis indexed{extent, std::exchange(by_position[axis], 0)};
  const int64_t size = strides.back(), columns = shape.back();
  visit_indices(indices, [&]<class Index>(const Index* given) {
    const auto copy = size == 4   ? gather_row<4, Index>
                      : size == 8 ? gather_row<8, Index>
                      : size == 2 ? gather_row<2, Index>
                                  : gather_row<1, Index>;
    std::atomic<bool> is_faulty = false;
    const auto copy_rows = [&](int64_t begin, int64_t end, int /*part*/) {
      for_rows(shape, by_position, begin, end, [&](int64_t at, int64_t offset) {
        if (!copy(given + at, columns, indexed, static_cast<const std::byte*>(from) + offset,
                  by_position.back(), static_cast<std::byte*>(to) + at * size)) {
          is_faulty = true;
        }
      });
    };
    workers.for_ranges(shape.count(0, shape.rank() - 1), 8 * columns + 32, copy_rows);
    for (int64_t at = 0; is_faulty && at < shape.count(); ++at) {
      if (given[at] < -extent || given[at] >= extent) refuse_index(given[at], extent, true);
    }
  });
}

void gather(const GatherSizes& sizes, const void* from, const int64_t* offsets, void* to,
            Workers workers) {
  const int64_t count = sizes.count, run = sizes.run_bytes;
  const auto copy = [&](int64_t at, int64_t end, int) {
    while (at < end) {
      // As many whole blocks of one batch as there are, or else a part of one block.
      const int64_t block = at / count, first = at % count, batch = block / sizes.blocks;
      const int64_t length = std::min(count - first, end - at);
      const int64_t repeats =
          length < count ? 1 : std::min((end - at) / count, (batch + 1) * sizes.blocks - block);
      copy_runs(static_cast<const std::byte*>(from) + block * sizes.block_bytes,
                offsets + batch * count + first, length, run,
                static_cast<std::byte*>(to) + at * run, {repeats, sizes.block_bytes, count * run});
      at += repeats * length;
    }
  };
  workers.for_ranges(sizes.batches * sizes.blocks * count, 8 + copy_cost(run), copy);
}

void scatter(Function::Kind combine, DType dtype, const void* updates, const int64_t* offsets,
             int64_t count, int64_t length, void* to) {
  const bool is_long = combine != Function::identity && length >= 16;
  if (const BlockKernel kernel = is_long ? vector_kernel(combine, dtype) : nullptr) {
    const auto* update = static_cast<const std::byte*>(updates);
    for (int64_t run = 0; run < count; ++run, update += length * size_of(dtype)) {
      std::byte* place = static_cast<std::byte*>(to) + offsets[run];
      kernel({{{{place}, {update}}}, place, 0, 1, length, {combine}});
    }
    return;
  }
  visit_dtype(dtype, [&]<class T>(T) {
    const T* update = static_cast<const T*>(updates);
    for (int64_t run = 0; run < count; ++run, update += length) {
      T* place = reinterpret_cast<T*>(static_cast<std::byte*>(to) + offsets[run]);
      if (combine != Function::identity) {
        for (int64_t i = 0; i < length; ++i) place[i] = combined(combine, place[i], update[i]);
      } else if (length == 1) {
        *place = *update;
      } else {
        std::memcpy(place, update, length * sizeof(T));
      }
    }
  });
}

int64_t find_true(const bool* x, const Shape& shape, int64_t* rows) {
  const int rank = shape.rank();
  if (rank == 0) return *x ? 1 : 0;
  const int64_t columns = shape.back();
  int64_t found = 0;
  Shape coordinates = Shape::filled(rank, 0);
  for (const bool* end = x + shape.count(); x < end; x += columns, next_row(shape, coordinates)) {
    // Each column is written, and stays only if it is true: a branch here could not be predicted.
    const int64_t first = found;
    for (int64_t column = 0; column < columns; ++column) {
      rows[found * rank + rank - 1] = column;
      found += x[column] ? 1 : 0;
    }
    for (int axis = 0; axis < rank - 1; ++axis) {
      for (int64_t row = first; row < found; ++row) rows[row * rank + axis] = coordinates[axis];
    }
  }
  return found;
}

}  // namespace forerun::kernels
