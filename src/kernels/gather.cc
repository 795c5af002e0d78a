#include "kernels/gather.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "core/fail.h"
#include "core/visit_dtype.h"
#include "kernels/copy.h"

namespace forerun::kernels {
namespace {

[[noreturn]] void refuse_index(int64_t index, int64_t extent, bool allow_negative) {
  if (extent == 0) misuse("index {} is out of range, as the axis is empty", index);
  misuse("index {} is out of range [{}, {}]", index, allow_negative ? -extent : 0, extent - 1);
}

// Index number `at`, counted from the front of an axis of `extent`.
inline int64_t checked_index(const Indices& indices, int64_t at, int64_t extent) {
  const int64_t given = indices.dtype == DType::int32
                            ? static_cast<const int32_t*>(indices.data)[at]
                            : static_cast<const int64_t*>(indices.data)[at];
  const int64_t index = given < 0 && indices.allow_negative ? given + extent : given;
  if (static_cast<uint64_t>(index) >= static_cast<uint64_t>(extent)) {
    refuse_index(given, extent, indices.allow_negative);
  }
  return index;
}

// Steps the coordinates of all axes but the last on to the next row of `shape`.
void next_row(const Shape& shape, Shape& coordinates) {
  for (int axis = shape.rank() - 2; axis >= 0 && ++coordinates[axis] == shape[axis]; --axis) {
    coordinates[axis] = 0;
  }
}

template <class T>
T combined(Function::Kind combine, T old, T update) {
  if (combine == Function::minimum) return update < old || update != update ? update : old;
  if (combine == Function::maximum) return update > old || update != update ? update : old;
  // Integers wrap, which only unsigned ones do by the language's rules.
  using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, decltype(old + update)>;
  const auto a = static_cast<Wide>(old), b = static_cast<Wide>(update);
  const Wide result = combine == Function::add ? a + b : a * b;
  return static_cast<T>(result);
}

}  // namespace

void locate_coordinates(const Indices& indices, int64_t count, std::span<const IndexedAxis> axes,
                        int64_t* offsets) {
  const Indices local = indices;  // The stores below might otherwise change it.
  for (int64_t place = 0, at = 0; place < count; ++place) {
    int64_t offset = 0;
    for (const IndexedAxis& axis : axes) {
      offset += checked_index(local, at++, axis.extent) * axis.stride;
    }
    offsets[place] = offset;
  }
}

void locate_elements(const Indices& indices, const Shape& shape, int axis, int64_t extent,
                     const Strides& strides, int64_t* offsets) {
  const Indices local = indices;
  Strides by_position = strides;
  by_position[axis] = 0;
  const int64_t count = shape.count(), columns = shape.back();
  const int64_t stride = strides[axis], column_stride = by_position.back();
  Shape coordinates = Shape::filled(shape.rank(), 0);
  for (int64_t at = 0; at < count; next_row(shape, coordinates)) {
    int64_t row = 0;
    for (int i = 0; i < shape.rank(); ++i) row += coordinates[i] * by_position[i];
    for (int64_t column = 0; column < columns; ++column, ++at) {
      offsets[at] = row + column * column_stride + checked_index(local, at, extent) * stride;
    }
  }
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
