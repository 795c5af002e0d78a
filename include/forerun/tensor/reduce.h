// Combines, ranks and compares the elements of tensors. An axis may count from the back.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>

#include "forerun/export.h"
#include "forerun/tensor.h"

namespace forerun {

// One axis, a list of them, or by default all. An axis that is named twice counts once.
struct Axes {
  Axes() = default;
  Axes(int axis) : list(Shape{axis}) {}  // NOLINT(google-explicit-constructor)
  Axes(std::initializer_list<int64_t> axes) : list(Shape(axes)) {}
  explicit Axes(std::span<const int64_t> axes) : list(Shape(axes)) {}

  std::optional<Shape> list;
};

// With `keep_axes` the reduced axes stay, with extent 1. Integers and booleans are summed in 64
// bits, and their mean and norm are float32.
FORERUN_API Tensor sum(const Tensor& x, const Axes& axes = {}, bool keep_axes = false);
FORERUN_API Tensor mean(const Tensor& x, const Axes& axes = {}, bool keep_axes = false);
// These keep a NaN, and throw where there is no element to pick.
FORERUN_API Tensor min(const Tensor& x, const Axes& axes = {}, bool keep_axes = false);
FORERUN_API Tensor max(const Tensor& x, const Axes& axes = {}, bool keep_axes = false);
// (sum |x|^order)^(1 / order), for a positive order. An infinite one gives the largest |x|.
FORERUN_API Tensor norm(const Tensor& x, const Axes& axes = {}, bool keep_axes = false,
                        double order = 2);

// out = alpha * sum + beta * out, where `out` may keep the reduced axes or lack them. With a `beta`
// of zero it is not read.
FORERUN_API void sum(const Tensor& x, const Axes& axes, const Tensor& out, double alpha = 1,
                     double beta = 0);

// The int64 index of the first largest or smallest element, or of the first NaN. Over several axes
// it counts through those in row-major order.
FORERUN_API Tensor argmax(const Tensor& x, const Axes& axes = {}, bool keep_axes = false);
FORERUN_API Tensor argmin(const Tensor& x, const Axes& axes = {}, bool keep_axes = false);

FORERUN_API Tensor softmax(const Tensor& x, int axis = -1);
FORERUN_API Tensor log_softmax(const Tensor& x, int axis = -1);

struct Ranking {
  Tensor values;
  Tensor indices;  // int64
};
// The k largest or smallest along an axis, the best first. Of equal values the first comes first.
FORERUN_API Ranking top_k(const Tensor& x, int64_t k, int axis = -1, bool largest = true);

// Whether the shapes and all values are the same. Types and layouts may differ.
FORERUN_API bool array_equal(const Tensor& a, const Tensor& b);
// Whether the shapes are the same and |a - b| <= absolute + relative * |b|. NaN is close to
// nothing.
FORERUN_API bool all_close(const Tensor& a, const Tensor& b, double relative = 1e-5,
                           double absolute = 1e-8);

}  // namespace forerun
