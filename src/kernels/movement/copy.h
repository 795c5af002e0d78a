// Copies between any two strided layouts: transposes, slices, broadcasts, reversals and fills.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "core/threads/workers.h"
#include "forerun/shape.h"
#include "kernels/cost.h"

namespace forerun::kernels {

// One axis of a copy, with its stride in the source and in the destination.
struct CopyAxis {
  int64_t extent = 1;
  int64_t from = 0;
  int64_t to = 0;
};

// A copy that is planned once and run any number of times. Neither allocates.
//
// Strides count elements. They may be negative, and those of the source may be zero. No element may
// be written twice, or be both read and written.
class StridedCopy {
 public:
  static constexpr int max_rank = 2 * Shape::max_rank;

  StridedCopy(size_t element_size, std::span<const CopyAxis> axes);
  StridedCopy(size_t element_size, const Shape& shape, const Strides& from, const Strides& to);

  // Each pointer is to the element whose indices are all 0.
  void operator()(const void* from, void* to, Workers workers = Workers()) const;

 private:
  // There is room for the axes of extent 1 that make up a kernel's rank.
  using Axes = std::array<CopyAxis, max_rank + 4>;
  using Kernel = void (*)(const CopyAxis* axes, int64_t size, const std::byte* from, std::byte* to);

  void plan(std::span<const CopyAxis> axes);
  void coalesce(std::span<const CopyAxis> axes);
  bool plan_transpose();
  void choose_split();
  void walk(const CopyAxis* axes, int outer_rank, const std::byte* from, std::byte* to) const;

  // Strides are in bytes here, and an element is the longest run that is dense on both sides.
  int64_t size_;
  int64_t bytes_ = 0;
  Axes axes_;
  int rank_ = 0;
  // The kernel copies the last `kernel_rank_` axes. Without one the copy is a single run.
  Kernel kernel_ = nullptr;
  int kernel_rank_ = 2;
  int split_ = 0;  // The axis that threads divide.
};

// memcpy, on several threads if it is long. The pointers may be equal, and then nothing is done.
void copy_bytes(const void* from, void* to, size_t bytes, Workers workers = Workers());

// Writes `count` runs of `size` bytes end to end. Run i is read `offsets[i]` bytes into `from`.
// All this is done once for each index of `repeats`, whose strides are in bytes.
void copy_runs(const void* from, const int64_t* offsets, int64_t count, int64_t size, void* to,
               CopyAxis repeats = {});

}  // namespace forerun::kernels
