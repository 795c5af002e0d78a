// Element-wise functions and reductions, written naively in double precision.
#pragma once

#include <functional>
#include <vector>

#include "core/function.h"
#include "forerun/tensor.h"

namespace forerun::testing {

inline constexpr DType all_dtypes[] = {
    DType::float16, DType::float32, DType::float64, DType::int8,   DType::int16,  DType::int32,
    DType::int64,   DType::uint8,   DType::uint16,  DType::uint32, DType::uint64, DType::boolean};

// What `is_close` may allow for a few operations in `dtype`.
double tolerance_for(DType dtype);

// A number as `dtype` holds it: rounded, or cut towards zero and wrapped.
double stored_as(DType dtype, double value);

// A function of numbers of `dtype`, before its result is stored. Integers must be below 2^31.
double naive(const Function& function, DType dtype, const std::vector<double>& operands);
double naive(Reduction reduction, const std::vector<double>& line);

// The element at an index of any tensor that this one broadcasts to, read through its strides.
double element(const Tensor& tensor, const Shape& index);

// `function` of each index of a shape, in row-major order.
std::vector<double> tabulate(const Shape& shape,
                             const std::function<double(const Shape&)>& function);

// The elements that differ from `index` only on the axes in `mask`, in row-major order.
std::vector<double> line_through(const Tensor& tensor, const Shape& index, unsigned mask);

// `shape` with extent 1 on the axes in `mask`.
Shape reduced_shape(Shape shape, unsigned mask);

// The place of the first or last extreme. A NaN beats every number.
double naive_arg_reduce(const std::vector<double>& line, bool largest, bool last_of_equals = false);

std::vector<double> naive_softmax(const Tensor& x, int axis, bool logarithm);

}  // namespace forerun::testing
