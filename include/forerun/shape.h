// The extents of a tensor.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

#include "forerun/export.h"

namespace forerun {

// Up to twelve extents, held in place. In a model's inputs and outputs an extent may be `free`.
class FORERUN_API Shape {
 public:
  static constexpr int max_rank = 12;
  static constexpr int64_t free = -1;

  Shape() = default;
  Shape(std::initializer_list<int64_t> extents) : Shape(std::span(extents)) {}
  explicit Shape(std::span<const int64_t> extents);
  static Shape filled(int64_t rank, int64_t extent);

  int rank() const { return rank_; }
  int64_t operator[](int axis) const { return extents_[axis]; }
  int64_t& operator[](int axis) { return extents_[axis]; }
  int64_t back() const { return extents_[rank_ - 1]; }
  int64_t& back() { return extents_[rank_ - 1]; }

  const int64_t* begin() const { return extents_.data(); }
  const int64_t* end() const { return extents_.data() + rank_; }
  int64_t* begin() { return extents_.data(); }
  int64_t* end() { return extents_.data() + rank_; }

  // Whether no extent is free.
  bool is_static() const;
  // Whether `other` has the same rank, and the same extents wherever neither is free.
  bool admits(const Shape& other) const;
  // The product of the extents, or `free`. Throws where it overflows.
  int64_t count() const { return count(0, rank_); }
  int64_t count(int first_axis, int end_axis) const;
  Shape slice(int first_axis, int end_axis) const;

  void push_back(int64_t extent) { insert(rank_, extent); }
  void append(const Shape& other);
  void insert(int axis, int64_t extent);
  void erase(int axis);

  bool operator==(const Shape& other) const {
    if (rank_ != other.rank_) return false;
    for (int axis = 0; axis < rank_; ++axis) {
      if (extents_[axis] != other.extents_[axis]) return false;
    }
    return true;
  }

 private:
  std::array<int64_t, max_rank> extents_{};
  int rank_ = 0;
};

// The step, in elements, from one index to the next along each axis.
using Strides = Shape;

// "[1, 224, ?, 3]", with a question mark for a free extent.
FORERUN_API std::string to_string(const Shape& shape);

}  // namespace forerun
