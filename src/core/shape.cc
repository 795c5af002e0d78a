#include "forerun/shape.h"

#include <algorithm>

#include "core/fail.h"
#include "core/sizes.h"

namespace forerun {
namespace {

int checked_rank(int64_t rank) {
  if (rank < 0 || rank > Shape::max_rank) {
    fail(Error::Kind::limit, "a tensor has rank {}; the limit is {}", rank, Shape::max_rank);
  }
  return static_cast<int>(rank);
}

}  // namespace

Shape::Shape(std::span<const int64_t> extents) : rank_(checked_rank(std::ssize(extents))) {
  std::copy(extents.begin(), extents.end(), begin());
}

Shape Shape::filled(int64_t rank, int64_t extent) {
  Shape shape;
  shape.rank_ = checked_rank(rank);
  std::fill(shape.begin(), shape.end(), extent);
  return shape;
}

bool Shape::is_static() const {
  return std::all_of(begin(), end(), [](int64_t extent) { return extent >= 0; });
}

bool Shape::admits(const Shape& other) const {
  return std::equal(begin(), end(), other.begin(), other.end(),
                    [](int64_t a, int64_t b) { return a == b || a == free || b == free; });
}

int64_t Shape::count(int first_axis, int end_axis) const {
  int64_t product = 1;
  for (int axis = first_axis; axis < end_axis; ++axis) {
    if (extents_[axis] < 0) return free;
    product = checked_multiply(product, extents_[axis]);
  }
  return product;
}

Shape Shape::slice(int first_axis, int end_axis) const {
  return Shape(std::span(begin() + first_axis, begin() + end_axis));
}

void Shape::append(const Shape& other) {
  for (const int64_t extent : other) push_back(extent);
}

void Shape::insert(int axis, int64_t extent) {
  rank_ = checked_rank(rank_ + 1);
  for (int moved = rank_ - 1; moved > axis; --moved) extents_[moved] = extents_[moved - 1];
  extents_[axis] = extent;
}

void Shape::erase(int axis) {
  std::copy(begin() + axis + 1, end(), begin() + axis);
  --rank_;
}

std::string to_string(const Shape& shape) {
  std::string text;
  for (const int64_t extent : shape) {
    if (!text.empty()) text += ", ";
    text += extent == Shape::free ? "?" : std::to_string(extent);
  }
  return "[" + text + "]";
}

}  // namespace forerun
