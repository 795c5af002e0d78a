#include "kernels/reduce/reduce.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/elementwise/block.h"
#include "platform/memory.h"

namespace forerun::kernels {
namespace {

// The elements that one accumulator takes in before a sum starts anew, about.
constexpr int64_t run_length = 128;

// Long runs of memory read fastest, as long as their totals fit the L1 cache.
constexpr int64_t strip_width = 4096;

int64_t chunk_length_for(int64_t inner) {
  if (inner == 1) return 64 * run_length;
  return inner < 64 ? 16 * run_length : run_length;
}

void cast(DType from, const Block::Source& source, DType to, void* y, int64_t count) {
  cast_kernel(from, to)({{source}, static_cast<std::byte*>(y), 0, 1, count});
}

}  // namespace

Reduce::Reduce(Reduction reduction, DType dtype, const Shape& shape, unsigned axes,
               DType result_dtype, bool squares)
    : reduction_(reduction), dtype_(dtype), result_dtype_(result_dtype), squares_(squares) {
  // Runs of axes that are kept and reduced in turn. Those at odd places are reduced.
  std::array<int64_t, Shape::max_rank + 2> runs{1, 1};
  int last = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) continue;
    const bool reduced = (axes >> axis & 1) != 0;
    if (reduced != (last % 2 == 1)) runs[++last] = 1;
    runs[last] *= shape[axis];
    (reduced ? line_length_ : result_count_) *= shape[axis];
  }
  if (line_length_ == 0 || result_count_ == 0) return;

  // The longest run goes first, as it leaves the least for the other passes.
  for (int64_t left = line_length_; left > 1 || pass_count_ == 0;) {
    int longest = 1;
    for (int run = 3; run <= last; run += 2) longest = runs[run] > runs[longest] ? run : longest;
    Lines lines{1, runs[longest], 1};
    runs[longest] = 1;
    for (int run = 0; run <= last; ++run) (run < longest ? lines.outer : lines.inner) *= runs[run];
    add_passes(lines);
    left /= lines.length;
  }
  if (folded_dtype(dtype) == result_dtype) scratch_bytes_ = passes_[pass_count_ - 1].scratch_offset;
}

void Reduce::add_passes(Lines lines) {
  do {
    const int64_t chunk_length = chunk_length_for(lines.inner);
    const int64_t chunks = divide_up(lines.length, chunk_length);
    passes_[pass_count_++] = {lines.outer,  lines.length, lines.inner,
                              chunk_length, chunks,       scratch_bytes_};
    const size_t bytes = lines.outer * chunks * lines.inner * size_of(folded_dtype(dtype_));
    scratch_bytes_ += round_up(static_cast<int64_t>(bytes), cache_line);
    lines.length = chunks;
  } while (lines.length > 1);
}

void Reduce::operator()(const void* x, void* y, void* scratch, Workers workers,
                        const float* centers) const {
  if (pass_count_ == 0) return fill_with_identity(y);
  const DType folded = folded_dtype(dtype_);
  const auto* from = static_cast<const std::byte*>(x);
  for (int index = 0; index < pass_count_; ++index) {
    const Pass& pass = passes_[index];
    std::byte* to = index + 1 == pass_count_ && folded == result_dtype_
                        ? static_cast<std::byte*>(y)
                        : static_cast<std::byte*>(scratch) + pass.scratch_offset;
    run(pass, from, to, workers, index == 0 ? centers : nullptr);
    from = to;
  }
  if (folded != result_dtype_) cast(folded, {from, 0, false}, result_dtype_, y, result_count_);
}

void Reduce::run(const Pass& pass, const std::byte* x, std::byte* y, Workers workers,
                 const float* centers) const {
  const bool first = &pass == passes_.data();
  const bool last = &pass == &passes_[pass_count_ - 1];
  const DType dtype = first ? dtype_ : folded_dtype(dtype_);
  const bool simd = dtype == DType::float32;
  const FoldKernel kernel = centers != nullptr ? deviation_fold()
                            : simd             ? vector_fold(reduction_, squares_ && first)
                                               : scalar_fold(reduction_, squares_ && first, dtype);
  const int64_t divisor = last && reduction_ == Reduction::mean ? line_length_ : 1;
  // Folds `count` lines, the first of which is in a chunk with this number among all.
  const auto fold = [&](int64_t chunk, int64_t column, int64_t count) {
    const int64_t start = chunk % pass.chunks * pass.chunk_length;
    const int64_t row = chunk / pass.chunks * pass.length + start;
    kernel({x + (row * pass.inner + column) * size_of(dtype),
            y + (chunk * pass.inner + column) * size_of(folded_dtype(dtype)), count,
            std::min(pass.chunk_length, pass.length - start), pass.inner, divisor,
            centers != nullptr ? centers + chunk / pass.chunks * pass.inner + column : nullptr});
  };
  const int64_t line_cost = (std::min(pass.length, pass.chunk_length) / 2 + 4) * (simd ? 1 : 16);
  if (pass.inner > 1 || pass.chunks > 1) {
    return for_strips(pass.outer * pass.chunks, pass.inner, line_cost, workers, fold, strip_width);
  }
  workers.for_ranges(pass.outer, line_cost, [&](int64_t begin, int64_t end, int /*part*/) {
    fold(begin, 0, end - begin);
  });
}

void Reduce::fill_with_identity(void* y) const {
  const auto fill = [&]<class T>(T value) {
    cast(dtype_of<T>, {reinterpret_cast<const std::byte*>(&value), 0, true}, result_dtype_, y,
         result_count_);
  };
  if (reduction_ == Reduction::sum) return fill(0.0);
  if (reduction_ == Reduction::product) return fill(1.0);
  if (reduction_ == Reduction::mean) return fill(std::nan(""));
  const bool highest = reduction_ == Reduction::min;
  if (is_float(dtype_)) return fill(highest ? HUGE_VAL : -HUGE_VAL);
  if (is_unsigned(dtype_) || dtype_ == DType::boolean) return fill(highest ? UINT64_MAX : 0);
  const uint64_t lowest = uint64_t{1} << (8 * size_of(dtype_) - 1);  // Once it has wrapped.
  fill(highest ? lowest - 1 : lowest);
}

}  // namespace forerun::kernels
