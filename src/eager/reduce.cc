// Each operation hands the kernels its operand dense and in its stored order, whichever that is.
#include "forerun/tensor/reduce.h"

#include <bit>
#include <cmath>
#include <utility>

#include "core/tensor/operands.h"
#include "eager/evaluate.h"
#include "forerun/tensor/create.h"
#include "kernels/reduce/normalize.h"
#include "kernels/reduce/ranking.h"
#include "kernels/reduce/reduce.h"
#include "platform/memory.h"

namespace forerun {
namespace {

using F = Function;

// The elements of a tensor with no gaps, in its layout. It is copied only if it has to be.
class Dense {
 public:
  explicit Dense(const Tensor& x) : data_(checked(x).data()) {
    // A copy has true bytes of 1 alone, whatever the caller's memory holds.
    const bool may_be_odd = x.dtype() == DType::boolean && !x.owns_storage();
    if (may_be_odd || !is_dense(x, x.layout())) data_ = copy_.emplace(x.clone()).data();
  }
  const void* data() const { return data_; }

 private:
  std::optional<Tensor> copy_;
  const void* data_;
};

// The axes that an operation reduces.
class Reduced {
 public:
  Reduced(const Tensor& x, const Axes& axes)
      : kept_(numeric(x).shape()), mask_(axes.list ? 0 : (1U << x.rank()) - 1) {
    for (const int64_t axis : axes.list.value_or(Shape())) mask_ |= 1U << axis_of(kept_, axis);
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (!has(axis)) continue;
      length_ *= std::exchange(kept_[axis], 1);
      stored_mask_ |= 1U << stored_axis(axis, x.layout());
    }
  }

  bool has(int axis) const { return (mask_ >> axis & 1) != 0; }
  unsigned mask() const { return mask_; }
  unsigned stored_mask() const { return stored_mask_; }
  int64_t length() const { return length_; }  // How many elements become one.
  const Shape& kept_shape() const { return kept_; }

  // A result of the kept shape, as the caller wants it.
  Tensor finish(Tensor result, bool keep_axes) const {
    if (keep_axes || mask_ == 0) return result;
    return result.keep_axes(((1U << kept_.rank()) - 1) & ~mask_).contiguous();
  }

 private:
  Shape kept_;
  unsigned mask_;
  unsigned stored_mask_ = 0;
  int64_t length_ = 1;
};

Tensor fold(Reduction reduction, const Tensor& x, const Reduced& axes, DType dtype,
            bool squares = false) {
  const kernels::Reduce reduce(reduction, x.dtype(), stored_shape(x.shape(), x.layout()),
                               axes.stored_mask(), dtype, squares);
  Tensor result(dtype, axes.kept_shape(), x.layout());
  const auto scratch = reduce.scratch_bytes() > 0 ? allocate(reduce.scratch_bytes()) : nullptr;
  reduce(Dense(x).data(), result.data(), scratch.get(), tensor_workers());
  return result;
}

Tensor total(const Tensor& x, const Reduced& axes) {
  return fold(Reduction::sum, x, axes,
              is_float(x.dtype()) ? x.dtype() : kernels::folded_dtype(x.dtype()));
}

Reduced axes_to_pick_from(const Tensor& x, const Axes& axes) {
  const Reduced reduced(x, axes);
  if (reduced.length() == 0) misuse("the shape {} has no element to pick", x.shape());
  return reduced;
}

Tensor extreme(Reduction reduction, const Tensor& x, const Axes& axes, bool keep_axes) {
  const Reduced reduced = axes_to_pick_from(x, axes);
  return reduced.finish(fold(reduction, x, reduced, x.dtype()), keep_axes);
}

kernels::Lines lines_of(const Tensor& x, int axis) {
  return kernels::Lines::along(stored_shape(x.shape(), x.layout()),
                               stored_axis(axis_of(numeric(x).shape(), axis), x.layout()));
}

Tensor locate(bool largest, const Tensor& x, const Axes& axes, bool keep_axes) {
  const Reduced reduced = axes_to_pick_from(x, axes);
  const auto search = [&](const Tensor& source, kernels::Lines lines, Layout layout) {
    Tensor indices(DType::int64, reduced.kept_shape(), layout);
    kernels::arg_reduce(x.dtype(), Dense(source).data(), static_cast<int64_t*>(indices.data()),
                        lines, largest, false, tensor_workers());
    return indices;
  };
  if (std::has_single_bit(reduced.mask())) {
    const kernels::Lines lines = lines_of(x, std::countr_zero(reduced.mask()));
    return reduced.finish(search(x, lines, x.layout()), keep_axes);
  }
  Shape order;  // The reduced axes go last, where they make one row.
  for (const bool last : {false, true}) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (reduced.has(axis) == last) order.push_back(axis);
    }
  }
  const kernels::Lines rows{reduced.kept_shape().count(), reduced.length(), 1};
  const Tensor indices = search(x.permute(order).contiguous(), rows, Layout::nchw);
  return reduced.finish(indices.to(x.layout()), keep_axes);
}

Tensor normalize(const Tensor& x, int axis, bool logarithm) {
  const kernels::Lines lines = lines_of(x, axis);
  const Tensor numbers = is_float(x.dtype()) ? x : x.cast(DType::float32);
  Tensor result(numbers.dtype(), x.shape(), x.layout());
  kernels::softmax(result.dtype(), Dense(numbers).data(), result.data(), lines, logarithm,
                   tensor_workers());
  return result;
}

bool all(const Tensor& booleans) { return booleans.count() == 0 || min(booleans).item() != 0; }

}  // namespace

Tensor sum(const Tensor& x, const Axes& axes, bool keep_axes) {
  const Reduced reduced(x, axes);
  return reduced.finish(total(x, reduced), keep_axes);
}

void sum(const Tensor& x, const Axes& axes, const Tensor& out, double alpha, double beta) {
  const Tensor totals = sum(x, axes, checked(out).rank() == x.rank());
  // Whole factors leave integers in their type.
  const auto factor = [](double number) {
    const bool whole = number == std::trunc(number) && std::abs(number) < 0x1p53;
    return whole ? TensorOrScalar(static_cast<int64_t>(number)) : TensorOrScalar(number);
  };
  multiply_add(totals, factor(alpha), out, factor(beta));
}

Tensor mean(const Tensor& x, const Axes& axes, bool keep_axes) {
  const Reduced reduced(x, axes);
  if (is_float(x.dtype())) {
    return reduced.finish(fold(Reduction::mean, x, reduced, x.dtype()), keep_axes);
  }
  const Tensor totals = fold(Reduction::sum, x, reduced, DType::float64);
  const Tensor means = totals / full({}, reduced.length(), DType::float64);
  return reduced.finish(means.cast(DType::float32), keep_axes);
}

Tensor min(const Tensor& x, const Axes& axes, bool keep_axes) {
  return extreme(Reduction::min, x, axes, keep_axes);
}

Tensor max(const Tensor& x, const Axes& axes, bool keep_axes) {
  return extreme(Reduction::max, x, axes, keep_axes);
}

Tensor norm(const Tensor& x, const Axes& axes, bool keep_axes, double order) {
  if (!(order > 0)) misuse("the order of a norm is {}, expected more than 0", order);
  // The powers of float16 would soon overflow.
  if (x.dtype() != DType::float32 && x.dtype() != DType::float64) {
    const Tensor result = norm(x.cast(DType::float32), axes, keep_axes, order);
    return is_float(x.dtype()) ? result.cast(x.dtype()) : result;
  }
  const Reduced reduced(x, axes);
  if (std::isinf(order) && reduced.length() > 0) return max(abs(x), axes, keep_axes);
  const bool squares = order == 2 || std::isinf(order);
  const Tensor totals =
      squares
          ? fold(Reduction::sum, x, reduced, x.dtype(), true)
          : total(eager::evaluate({{{F::abs}, {0}}, {{F::power}, {2, 1}}}, {x, order}), reduced);
  pow(totals, squares ? 0.5 : 1 / order, totals);
  return reduced.finish(totals, keep_axes);
}

Tensor argmax(const Tensor& x, const Axes& axes, bool keep_axes) {
  return locate(true, x, axes, keep_axes);
}

Tensor argmin(const Tensor& x, const Axes& axes, bool keep_axes) {
  return locate(false, x, axes, keep_axes);
}

Tensor softmax(const Tensor& x, int axis) { return normalize(x, axis, false); }
Tensor log_softmax(const Tensor& x, int axis) { return normalize(x, axis, true); }

Ranking top_k(const Tensor& x, int64_t k, int axis, bool largest) {
  const kernels::Lines lines = lines_of(x, axis);
  if (k < 0 || k > lines.length) {
    misuse("axis {} of the shape {} does not have {} elements to pick", axis, x.shape(), k);
  }
  Shape shape = x.shape();
  shape[axis_of(shape, axis)] = k;
  Ranking best{Tensor(x.dtype(), shape, x.layout()), Tensor(DType::int64, shape, x.layout())};
  if (shape.count() == 0) return best;
  const kernels::TopK rank{x.dtype(), lines.outer, lines.length, lines.inner, k, largest};
  const Workers workers = tensor_workers();
  rank(Dense(x).data(), best.values.data(), static_cast<int64_t*>(best.indices.data()),
       allocate(rank.scratch_bytes(workers)).get(), workers);
  return best;
}

bool array_equal(const Tensor& a, const Tensor& b) {
  if (checked(a).shape() != checked(b).shape()) return false;
  if (a.dtype() != DType::string && b.dtype() != DType::string) return all(a == b);
  return a.dtype() == b.dtype() && std::ranges::equal(a.contiguous().values<std::string>(),
                                                      b.contiguous().values<std::string>());
}

bool all_close(const Tensor& a, const Tensor& b, double relative, double absolute) {
  if (checked(a).shape() != checked(b).shape()) return false;
  const TensorOrScalar both[] = {a, b};
  const DType common = eager::common_dtype(both);
  const bool single = is_float(common) && common != DType::float64;
  const Tensor wide = b.cast(single ? DType::float32 : DType::float64);
  // An infinite b leaves NaN, and is then close only to its equal.
  const Tensor excess = eager::evaluate({{{F::subtract}, {0, 1}},
                                         {{F::abs}, {3}},
                                         {{F::abs}, {1}},
                                         {{F::multiply}, {5, 2}},
                                         {{F::add}, {6, 4}}},
                                        {a, wide, -relative});
  return all((excess <= absolute) | (a == b));
}

}  // namespace forerun
