// Sums, means, products and extremes over any axes of a dense array.
#pragma once

#include <array>
#include <cstddef>

#include "core/function.h"
#include "core/threads/workers.h"
#include "forerun/dtype.h"
#include "kernels/reduce/fold.h"
#include "kernels/reduce/lines.h"

namespace forerun::kernels {

// A reduction that is planned once and run any number of times. Running allocates nothing.
//
// Each pass folds one run of neighbouring axes. A long run is cut into chunks of a fixed length,
// whose results the next pass folds: that keeps sums accurate, and lets threads share one line
// without changing its bits.
class Reduce {
 public:
  // Bit i of `axes` is set where axis i is reduced. The results are cast to `result_dtype`. With
  // `squares`, floats are squared first.
  Reduce(Reduction reduction, DType dtype, const Shape& shape, unsigned axes, DType result_dtype,
         bool squares = false);

  size_t scratch_bytes() const { return scratch_bytes_; }

  // `scratch` is aligned to 8 bytes. `centers` are laid out as y, and make the terms the squares of
  // x less those. They are for a sum or a mean of float32 down columns, over one run of axes.
  void operator()(const void* x, void* y, void* scratch, Workers workers = Workers(),
                  const float* centers = nullptr) const;

 private:
  // From [outer, length, inner] to [outer, chunks, inner].
  struct Pass {
    int64_t outer;
    int64_t length;
    int64_t inner;
    int64_t chunk_length;
    int64_t chunks;
    size_t scratch_offset;
  };

  void add_passes(Lines lines);
  void run(const Pass& pass, const std::byte* x, std::byte* y, Workers workers,
           const float* centers) const;
  void fill_with_identity(void* y) const;

  Reduction reduction_;
  DType dtype_;
  DType result_dtype_;
  bool squares_;
  int64_t line_length_ = 1;  // How many elements become one.
  int64_t result_count_ = 1;
  // Chunking takes 7 bits off a size of 60 at most, and each of 4 runs ends in one more pass.
  std::array<Pass, 13> passes_;
  int pass_count_ = 0;
  size_t scratch_bytes_ = 0;
};

// The index along each line of its largest or smallest element. A NaN counts as both.
void arg_reduce(DType dtype, const void* x, int64_t* indices, Lines lines, bool largest,
                bool last_of_equals, Workers workers = Workers());

// Running sums or products along each line. `x` and `y` must not overlap.
struct Accumulation {
  Reduction reduction = Reduction::sum;
  bool exclusive = false;
  bool reverse = false;
};
void accumulate(DType dtype, const void* x, void* y, Lines lines, Accumulation how,
                Workers workers = Workers());

}  // namespace forerun::kernels
