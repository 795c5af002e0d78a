#include "kernels/elementwise/elementwise.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

#include "core/fail.h"
#include "core/sizes.h"
#include "kernels/movement/copy.h"
#include "platform/memory.h"

namespace forerun::kernels {
namespace {

// What all buffers of a tile may take together, on the stack and in the L1 cache.
constexpr int64_t scratch_bytes = 24 << 10;
// The elements in a tile. Short tiles let the steps of a chain that wait for memory overlap with
// those that do not; otherwise a tile only has to be small enough to share out among threads.
constexpr int64_t chain_tile = 1024;
constexpr int64_t plain_tile = 4096;
// The rows of a tile that is transposed on its way in or out: a cache line of floats.
constexpr int64_t transposed_rows = 16;

}  // namespace

// One thread's walk over a range of tiles.
class Elementwise::Tiles {
 public:
  Tiles(const Elementwise& plan, const void* const* operands, void* result)
      : plan_(plan), result_(plan.arrays_ - 1) {
    std::byte* buffer = scratch_;
    for (int array = 0; array <= result_; ++array) {
      origins_[array] = static_cast<const std::byte*>(array == result_ ? result : operands[array]);
      if (is_staged(array)) {
        places_[array] = {buffer, plan.tile_columns_ * plan.sizes_[array], false};
        buffer += plan.buffer_bytes_;
        held_[array] = {};
      } else {
        places_[array] = {nullptr, plan.rows().strides[array], plan.columns().strides[array] == 0};
      }
    }
    for (int index = 1; index <= plan.program_.buffers(); ++index, buffer += plan.buffer_bytes_) {
      places_[result_ + index] = {buffer, 0, false};
    }
  }

  void run(int64_t begin, int64_t end) {
    int64_t line = begin / plan_.column_tiles_;
    int64_t column_tile = begin % plan_.column_tiles_;
    for (int64_t tile = begin; tile < end; ++line, column_tile = 0) {
      seek(line);
      for (; column_tile < plan_.column_tiles_ && tile < end; ++column_tile, ++tile) {
        run_tile(column_tile * plan_.tile_columns_);
      }
    }
  }

 private:
  // What a dense copy holds. A broadcast operand is often the same from one tile to the next.
  struct Held {
    const std::byte* from;
    int64_t rows;
    int64_t columns;
  };

  bool is_staged(int array) const { return (plan_.staged_ >> array & 1) != 0; }

  // Moves to the start of a line of tiles.
  void seek(int64_t line) {
    const int64_t row = line % plan_.row_tiles_ * plan_.tile_rows_;
    rows_ = std::min(plan_.tile_rows_, plan_.rows().extent - row);
    for (int array = 0; array <= result_; ++array) {
      lines_[array] = origins_[array] + row * plan_.rows().strides[array];
    }
    line /= plan_.row_tiles_;
    for (const Axis* axis = &plan_.axes_[2]; line > 0; line /= axis->extent, ++axis) {
      for (int array = 0; array <= result_; ++array) {
        lines_[array] += line % axis->extent * axis->strides[array];
      }
    }
  }

  void run_tile(int64_t column) {
    columns_ = std::min(plan_.tile_columns_, plan_.columns().extent - column);
    const std::byte* start = nullptr;
    for (int array = 0; array <= result_; ++array) {
      start = lines_[array] + column * plan_.columns().strides[array];
      if (!is_staged(array)) {
        places_[array].data = start;
      } else if (array != result_) {
        gather(array, start);
      }
    }
    run_steps();
    if (is_staged(result_)) copy(result_, places_[result_].data, start);
  }

  void run_steps() {
    Block block;
    block.rows = plan_.flat_ ? 1 : rows_;
    block.columns = plan_.flat_ ? rows_ * columns_ : columns_;
    for (const BlockProgram::Step& step : plan_.program_.steps()) {
      for (int i = 0; i < step.source_count; ++i) block.sources[i] = places_[step.sources[i]];
      Block::Source& target = places_[step.target];
      if (step.target != result_) {
        target.row_bytes = columns_ * static_cast<int64_t>(size_of(step.dtype));
      }
      block.result = const_cast<std::byte*>(target.data);
      block.result_row_bytes = target.row_bytes;
      block.function.alpha = step.alpha;
      block.function.beta = step.beta;
      step.kernel(block);
    }
  }

  void gather(int array, const std::byte* from) {
    Held& held = held_[array];
    if (held.from == from && held.rows >= rows_ && held.columns >= columns_) return;
    held = {from, rows_, columns_};
    copy(array, from, places_[array].data);
  }

  // Into an operand's dense tile, or out of the result's.
  void copy(int array, const std::byte* from, const std::byte* to) const {
    const int64_t size = plan_.sizes_[array];
    CopyAxis axes[] = {{rows_, plan_.rows().strides[array] / size, plan_.tile_columns_},
                       {columns_, plan_.columns().strides[array] / size, 1}};
    if (array == result_) {
      for (CopyAxis& axis : axes) std::swap(axis.from, axis.to);
    }
    StridedCopy(size, axes)(from, const_cast<std::byte*>(to));
  }

  alignas(cache_line) std::byte scratch_[scratch_bytes];
  const Elementwise& plan_;
  const int result_;  // The result's number, among the arrays and among the places.
  std::array<const std::byte*, most_arrays> origins_;
  std::array<const std::byte*, most_arrays> lines_;
  std::array<Held, most_arrays> held_;
  std::array<Block::Source, BlockProgram::most_places> places_;
  int64_t rows_ = 0;  // Of the current tile.
  int64_t columns_ = 0;
};

Elementwise::Elementwise(std::span<const Term> formula, std::span<const Array> operands,
                         const Array& result)
    : arrays_(static_cast<int>(operands.size()) + 1) {
  if (arrays_ > most_arrays) {
    fail(Error::Kind::limit, "a formula has {} operands; the limit is {}", operands.size(),
         most_formula_operands);
  }
  std::array<BlockProgram::Operand, most_arrays> types;
  for (int index = 0; index < arrays_; ++index) {
    const Array& array = index + 1 < arrays_ ? operands[index] : result;
    types[index] = {array.dtype, array.read_as};
    sizes_[index] = static_cast<int64_t>(size_of(array.dtype));
  }
  program_.compile(formula, {types.data(), operands.size()}, result.dtype);
  if (std::find(result.shape->begin(), result.shape->end(), 0) != result.shape->end()) return;
  collect_axes(operands, result);
  join_axes();
  plan_tiles(choose_rows());
}

void Elementwise::operator()(const void* const* operands, void* result, Workers workers) const {
  workers.for_ranges(tile_count_, tile_rows_ * tile_columns_ * program_.cost(),
                     [&](int64_t begin, int64_t end, int /*part*/) {
                       Tiles(*this, operands, result).run(begin, end);
                     });
}

// Takes the axes that are longer than 1, sorted by the result's strides.
void Elementwise::collect_axes(std::span<const Array> operands, const Array& result) {
  const int last = arrays_ - 1;
  for (int back = 1; back <= result.shape->rank(); ++back) {
    const int64_t extent = result.shape->end()[-back];
    if (extent == 1) continue;
    const int64_t stride = result.strides->end()[-back] * sizes_[last];
    int at = rank_++;
    for (; at > 0 && std::abs(axes_[at - 1].strides[last]) > std::abs(stride); --at) {
      axes_[at] = axes_[at - 1];
    }
    Axis& axis = axes_[at];
    axis.extent = extent;
    axis.strides[last] = stride;
    for (int array = 0; array < last; ++array) {
      const Array& operand = operands[array];
      const bool broadcasts = back > operand.shape->rank() || operand.shape->end()[-back] == 1;
      axis.strides[array] = broadcasts ? 0 : operand.strides->end()[-back] * sizes_[array];
    }
  }
}

// Joins neighbours that every array steps through evenly, and makes up a rank of two at least.
void Elementwise::join_axes() {
  const int collected = std::exchange(rank_, std::min(rank_, 1));
  for (int next = 1; next < collected; ++next) {
    Axis& inner = axes_[rank_ - 1];
    bool even = true;
    for (int array = 0; array < arrays_; ++array) {
      even &= axes_[next].strides[array] == inner.strides[array] * inner.extent;
    }
    if (even) {
      inner.extent *= axes_[next].extent;
    } else {
      axes_[rank_++] = axes_[next];
    }
  }
  if (rank_ == 0) axes_[rank_++] = {1, sizes_};
  if (rank_ == 1) axes_[rank_++] = {1, {}};
}

// Picks the second axis of the tiles. Gives whether an operand is dense along it instead of along
// the columns, and so has to be transposed.
bool Elementwise::choose_rows() {
  for (int array = 0; array < arrays_; ++array) {
    if (std::abs(columns().strides[array]) <= sizes_[array]) continue;
    for (int axis = 1; axis < rank_; ++axis) {
      if (axes_[axis].strides[array] != sizes_[array]) continue;
      std::swap(axes_[1], axes_[axis]);
      return true;
    }
  }
  constexpr int64_t tiny_tile = 32;
  for (int axis = 2; axis < rank_ && columns().extent * rows().extent < tiny_tile; ++axis) {
    if (axes_[axis].extent > rows().extent) std::swap(axes_[1], axes_[axis]);
  }
  return false;
}

// Whether an array's rows follow one another, or are all one element.
bool Elementwise::is_flat(int array) const {
  const int64_t step = columns().strides[array];
  return (step == 0 || step == sizes_[array]) && rows().strides[array] == step * columns().extent;
}

// Many rows run better as one where each would fill only a part of a vector, or where all that has
// to be copied for it is a row that repeats, such as a bias.
bool Elementwise::flattening_pays() const {
  const int64_t row_bytes = columns().extent * program_.widest();
  if (rows().extent < 32 || row_bytes > 512) return false;
  if (row_bytes < 32) return true;
  for (int array = 0; array < arrays_; ++array) {
    if (!is_flat(array) && rows().strides[array] != 0) return false;
  }
  return rows().extent * columns().extent >= 4 * chain_tile;
}

void Elementwise::plan_tiles(bool transposes) {
  flat_ = flattening_pays();
  for (int array = 0; array < arrays_; ++array) {
    const int64_t step = columns().strides[array];
    const bool direct = flat_ ? is_flat(array) : step == 0 || step == sizes_[array];
    if (!direct) staged_ |= 1U << array;
  }
  int64_t tile = plain_tile;
  if (const int buffers = program_.buffers() + std::popcount(staged_); buffers > 0) {
    const auto fitting = std::bit_floor<uint64_t>(scratch_bytes / (buffers * program_.widest()));
    tile = std::min(transposes ? plain_tile : chain_tile, static_cast<int64_t>(fitting));
    buffer_bytes_ = tile * program_.widest();
  }
  const int64_t least_rows = transposes && !flat_ ? std::min(transposed_rows, rows().extent) : 1;
  tile_rows_ = rows().extent;
  tile_columns_ = columns().extent;
  if (tile_rows_ * tile_columns_ > tile) {
    tile_columns_ = std::min<int64_t>(tile_columns_, std::bit_floor<uint64_t>(tile / least_rows));
    tile_rows_ = std::min<int64_t>(tile_rows_, std::bit_floor<uint64_t>(tile / tile_columns_));
    row_tiles_ = divide_up(rows().extent, tile_rows_);
    column_tiles_ = divide_up(columns().extent, tile_columns_);
  }
  tile_count_ = row_tiles_ * column_tiles_;
  for (int axis = 2; axis < rank_; ++axis) tile_count_ *= axes_[axis].extent;
}

}  // namespace forerun::kernels
