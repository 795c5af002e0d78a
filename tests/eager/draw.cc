#include "draw.h"

namespace forerun::testing {

Shape Draw::shape(int least_rank) {
  Shape shape = Shape::filled(chance(0.7) ? 4 : integer(least_rank, 5), 1);
  for (int64_t& extent : shape) extent = integer(1, 3);
  if (shape.rank() > 0)
    shape[static_cast<int>(integer(0, shape.rank() - 1))] = pick({0, 2, 4, 5, 7, 9, 17, 18});
  return shape;
}

DType Draw::dtype() { return chance(0.4) ? DType::float32 : all_dtypes[integer(0, 11)]; }

Shape Draw::part_of(const Shape& shape) {
  if (chance()) return shape;
  const auto first = static_cast<int>(chance() ? 0 : integer(0, shape.rank()));
  return reduced_shape(shape, static_cast<unsigned>(integer(0, 31))).slice(first, shape.rank());
}

Shape Draw::order(int rank) {
  Shape axes;
  for (int axis = 0; axis < rank; ++axis) axes.insert(static_cast<int>(integer(0, axis)), axis);
  return axes;
}

Tensor Draw::operand(const Shape& shape, DType dtype, double low, double high) {
  const Layout layout = shape.rank() == 4 && chance() ? Layout::nhwc : Layout::nchw;
  const auto filled = [&](const Shape& stored, Layout as) {
    const Tensor numbers = tensor(stored, dtype, low, dtype == DType::boolean ? 1 : high);
    Tensor result(dtype, stored, as);
    std::memcpy(result.data(), numbers.data(), numbers.byte_count());
    return result;
  };
  if (shape.rank() == 0 || chance()) return filled(shape, layout);
  Shape stored = shape;
  if (chance(0.3)) {
    const Shape axes = order(shape.rank());
    for (int axis = 0; axis < shape.rank(); ++axis)
      stored[static_cast<int>(axes[axis])] = shape[axis];
    return filled(stored, Layout::nchw).permute(axes);
  }
  const auto axis = static_cast<int>(integer(0, shape.rank() - 1));
  const int64_t step = pick({1, 2, -1, -2});
  const int64_t span = shape[axis] * std::abs(step);
  stored[axis] = span + 2;
  const Tensor whole = filled(stored, layout);
  return step > 0 ? whole.slice(axis, 1, span + 1, step) : whole.slice(axis, span, 0, step);
}

::testing::AssertionResult holds(const Tensor& got, const Shape& shape, DType dtype,
                                 const ByIndex& expected) {
  if (got.shape() != shape || got.dtype() != dtype) {
    return ::testing::AssertionFailure()
           << "the result is " << to_string(got.dtype()) << " " << to_string(got.shape())
           << ", expected " << to_string(dtype) << " " << to_string(shape);
  }
  const std::vector<double> values =
      tabulate(shape, [&](const Shape& at) { return element(got, at); });
  return is_close(from_doubles(DType::float64, shape, values),
                  tabulate(shape, [&](const Shape& at) { return stored_as(dtype, expected(at)); }),
                  tolerance_for(dtype))
         << " in " << to_string(dtype);
}

}  // namespace forerun::testing
