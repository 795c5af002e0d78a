#include "kernels/movement/copy.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "core/sizes.h"
#include "kernels/movement/copy_planes.h"
#include "platform/memory.h"

namespace forerun::kernels {
namespace {

// An axis at least this long fills whole SIMD tiles, and divides evenly enough among threads.
constexpr int64_t long_axis = 16;

bool is_lane_size(int64_t size) { return size == 1 || size == 2 || size == 4 || size == 8; }

// Three axes, of which the last two are short. The long loop goes down the first, over as many
// planes as stay in the L1 cache.
void copy_small_planes(const CopyAxis* axes, int64_t size, const std::byte* from, std::byte* to) {
  constexpr int64_t batch = 64;
  const CopyAxis planes = axes[0], rows = axes[1];
  for (int64_t first = 0; first < planes.extent; first += batch) {
    const CopyAxis some[] = {axes[2],
                             {std::min(batch, planes.extent - first), planes.from, planes.to}};
    for (int64_t row = 0; row < rows.extent; ++row) {
      copy_plane(some, size, from + first * planes.from + row * rows.from,
                 to + first * planes.to + row * rows.to);
    }
  }
}

}  // namespace

StridedCopy::StridedCopy(size_t element_size, std::span<const CopyAxis> axes)
    : size_(static_cast<int64_t>(element_size)) {
  plan(axes);
}

StridedCopy::StridedCopy(size_t element_size, const Shape& shape, const Strides& from,
                         const Strides& to)
    : size_(static_cast<int64_t>(element_size)) {
  std::array<CopyAxis, Shape::max_rank> axes;
  for (int axis = 0; axis < shape.rank(); ++axis) axes[axis] = {shape[axis], from[axis], to[axis]};
  plan(std::span(axes).first(shape.rank()));
}

void StridedCopy::plan(std::span<const CopyAxis> axes) {
  if (std::any_of(axes.begin(), axes.end(), [](CopyAxis axis) { return axis.extent == 0; })) return;
  bytes_ = size_;
  for (const CopyAxis& axis : axes) bytes_ *= axis.extent;
  coalesce(axes);
  if (rank_ == 0) return;

  const CopyAxis last = axes_[rank_ - 1];
  const bool writes_lanes = is_lane_size(size_) && last.to == size_;
  if (rank_ >= 3 && size_ <= 8 && last.extent * axes_[rank_ - 2].extent < 48 &&
      axes_[rank_ - 3].extent >= long_axis && axes_[rank_ - 3].from != size_) {
    kernel_ = copy_small_planes;
    kernel_rank_ = 3;
  } else if (!writes_lanes || last.from == 0 || !plan_transpose()) {
    kernel_ = writes_lanes && last.from == 0 ? fill_plane : copy_plane;
    if (rank_ == 1) axes_[rank_++] = std::exchange(axes_[0], {});
  }
  choose_split();
}

// Puts the axes in the destination's order, and merges those that both sides walk as one.
void StridedCopy::coalesce(std::span<const CopyAxis> axes) {
  int count = 0;
  for (const CopyAxis& axis : axes) {
    if (axis.extent == 1) continue;
    int place = count++;
    for (; place > 0 && std::abs(axes_[place - 1].to) < std::abs(axis.to * size_); --place) {
      axes_[place] = axes_[place - 1];
    }
    axes_[place] = {axis.extent, axis.from * size_, axis.to * size_};
  }
  for (CopyAxis axis : std::span(axes_).first(count)) {
    if (rank_ > 0 && axes_[rank_ - 1].from == axis.from * axis.extent &&
        axes_[rank_ - 1].to == axis.to * axis.extent) {
      axis.extent *= axes_[--rank_].extent;
    }
    axes_[rank_++] = axis;
  }
  if (rank_ > 0 && axes_[rank_ - 1].from == size_ && axes_[rank_ - 1].to == size_) {
    size_ *= axes_[--rank_].extent;
  }
}

// Moves to the back the axes that are dense in the source and in the destination. A short one takes
// along the axis that continues it, so that the 9 taps of a filter still fill whole tiles.
bool StridedCopy::plan_transpose() {
  const auto take = [&](int64_t CopyAxis::*side, int64_t stride) {
    CopyAxis* end = axes_.data() + rank_;
    CopyAxis* at = std::find_if(axes_.data(), end, [&](CopyAxis a) { return a.*side == stride; });
    if (at == end) return CopyAxis{};
    std::rotate(at, at + 1, end);
    return axes_[--rank_];
  };
  const CopyAxis rows = take(&CopyAxis::from, size_);
  if (rows.extent == 1) return false;
  const CopyAxis columns = take(&CopyAxis::to, size_);
  const auto continuation = [&](CopyAxis inner, int64_t CopyAxis::*side) {
    return inner.extent < long_axis ? take(side, inner.extent * size_) : CopyAxis{};
  };
  const CopyAxis outer_rows = continuation(rows, &CopyAxis::from);
  const CopyAxis outer_columns = continuation(columns, &CopyAxis::to);
  for (const CopyAxis& axis : {outer_rows, rows, outer_columns, columns}) axes_[rank_++] = axis;
  kernel_ = transpose_plane;
  kernel_rank_ = 4;
  return true;
}

// The outermost long axis, or else the longest. An axis that another continues must stay whole.
void StridedCopy::choose_split() {
  for (int axis = 1; axis < rank_ && axes_[split_].extent < 2 * long_axis; ++axis) {
    const bool continued = kernel_ == transpose_plane && axes_[axis - 1].extent > 1 &&
                           (axis == rank_ - 1 || axis == rank_ - 3);
    if (!continued && axes_[axis].extent > axes_[split_].extent) split_ = axis;
  }
}

void StridedCopy::walk(const CopyAxis* axes, int outer_rank, const std::byte* from,
                       std::byte* to) const {
  if (outer_rank == 0) return kernel_(axes, size_, from, to);
  for (int64_t index = 0; index < axes->extent; ++index) {
    walk(axes + 1, outer_rank - 1, from + index * axes->from, to + index * axes->to);
  }
}

void StridedCopy::operator()(const void* from, void* to, Workers workers) const {
  if (kernel_ == nullptr) return copy_bytes(from, to, bytes_, workers);
  const auto* source = static_cast<const std::byte*>(from);
  auto* destination = static_cast<std::byte*>(to);
  const CopyAxis split = axes_[split_];
  const int64_t cost = 2 * copy_cost(bytes_);
  if (workers.parts_for(2, cost / 2) == 1) {
    return walk(axes_.data(), rank_ - kernel_rank_, source, destination);
  }
  const int64_t unit = split.extent >= 4 * long_axis ? long_axis : 1;
  const int64_t units = divide_up(split.extent, unit);
  workers.for_ranges(units, cost / units + 1, [&](int64_t begin, int64_t end, int) {
    const int64_t first = begin * unit;
    Axes axes = axes_;
    axes[split_].extent = std::min(end * unit, split.extent) - first;
    walk(axes.data(), rank_ - kernel_rank_, source + first * split.from,
         destination + first * split.to);
  });
}

void copy_bytes(const void* from, void* to, size_t bytes, Workers workers) {
  if (from == to) return;
  const int64_t lines = divide_up(static_cast<int64_t>(bytes), cache_line);
  workers.for_ranges(lines, copy_cost(cache_line), [&](int64_t begin, int64_t end, int) {
    const size_t first = begin * cache_line;
    std::memcpy(static_cast<std::byte*>(to) + first, static_cast<const std::byte*>(from) + first,
                std::min(end * cache_line, bytes) - first);
  });
}

}  // namespace forerun::kernels
