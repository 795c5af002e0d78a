#include "eager/evaluate.h"

#include <algorithm>
#include <array>
#include <forward_list>
#include <utility>

#include "core/formula_limits.h"
#include "core/sizes.h"
#include "core/tensor/operands.h"
#include "core/tensor/overlap.h"
#include "core/visit_dtype.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/movement/copy.h"
#include "kernels/movement/tensor_copies.h"

namespace forerun::eager {
namespace {

// 0 for booleans, 1 for integers and 2 for floats.
int family(DType dtype) { return is_float(dtype) ? 2 : is_integer(dtype) ? 1 : 0; }

DType promote(DType a, DType b) {
  if (family(a) != family(b)) return family(a) > family(b) ? a : b;
  if (a != b && is_short_float(a) && is_short_float(b)) return DType::float32;
  const auto wider = [](DType x, DType y) { return size_of(x) >= size_of(y) ? x : y; };
  if (is_unsigned(a) == is_unsigned(b)) return wider(a, b);
  if (is_unsigned(a)) std::swap(a, b);
  if (b == DType::uint64) return DType::float64;
  return wider(a, b == DType::uint8    ? DType::int16
                  : b == DType::uint16 ? DType::int32
                                       : DType::int64);
}

// Writes a scalar as `dtype`. Throws where an integer does not fit.
void write_scalar(const TensorOrScalar& scalar, DType dtype, void* to) {
  visit_dtype(dtype, [&]<class T>(T) {
    T& value = *static_cast<T*>(to);
    if constexpr (!is_integer(dtype_of<T>)) {
      value = static_cast<T>(scalar.number());
    } else if (is_float(scalar.dtype())) {
      const double number = scalar.number();
      const kernels::Block::Source source{reinterpret_cast<const std::byte*>(&number)};
      kernels::cast_kernel(DType::float64, dtype)({{source}, static_cast<std::byte*>(to), 0, 1, 1});
    } else if (scalar.number() < 0 ? std::in_range<T>(static_cast<int64_t>(scalar.bits()))
                                   : std::in_range<T>(scalar.bits())) {
      value = static_cast<T>(scalar.bits());
    } else {
      misuse("the scalar {} is out of the range of {}", scalar.number(), dtype);
    }
  });
}

bool selects(Terms formula) { return formula.begin()->function.kind == Function::select; }

// Whether writing `out` element by element could change what is yet to be read of `operand`.
bool is_hazard(const Tensor& operand, const Tensor& out) {
  if (operand.data() != out.data()) return may_overlap(operand, out);
  return size_of(operand.dtype()) != size_of(out.dtype()) || operand.shape() != out.shape() ||
         operand.strides() != out.strides();
}

// An `out` that the caller has given may overlap an argument, which is then read from a copy.
void run(Terms formula, Arguments arguments, DType working, const Tensor& out, bool given) {
  static constexpr Shape no_axes;
  std::array<kernels::Elementwise::Array, most_formula_operands> arrays{};
  std::array<const void*, most_formula_operands> data;
  alignas(8) std::byte scalars[most_formula_operands][8];
  std::forward_list<Tensor> copies;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const TensorOrScalar& argument = arguments.begin()[i];
    if (const Tensor* tensor = argument.tensor()) {
      if (tensor->dtype() == DType::boolean && !tensor->owns_storage()) {
        tensor = &copies.emplace_front(kernels::with_plain_truths(*tensor, tensor_workers()));
      }
      if (given && is_hazard(*tensor, out)) tensor = &copies.emplace_front(tensor->clone());
      arrays[i] = {tensor->dtype(), &tensor->shape(), &tensor->strides(), working};
      data[i] = tensor->data();
    } else {
      write_scalar(argument, working, scalars[i]);
      arrays[i] = {working, &no_axes, &no_axes};
      data[i] = scalars[i];
    }
  }
  if (selects(formula)) arrays[0].read_as = DType::boolean;
  const kernels::Elementwise pass(formula, {arrays.data(), arguments.size()},
                                  {out.dtype(), &out.shape(), &out.strides()});
  pass(data.data(), out.data(), tensor_workers());
}

DType result_dtype(Terms formula, DType working) {
  return std::rbegin(formula)->function.compares() ? DType::boolean : working;
}

Layout result_layout(Arguments arguments, const Shape& shape) {
  for (const TensorOrScalar& argument : arguments) {
    const Tensor* tensor = argument.tensor();
    if (tensor != nullptr && tensor->rank() == 4 && shape.rank() == 4) return tensor->layout();
  }
  return Layout::nchw;
}

DType working_dtype(Terms formula, Arguments arguments) {
  const DType common = common_dtype(std::span(arguments).subspan(selects(formula) ? 1 : 0));
  const bool needs_float = std::any_of(
      formula.begin(), formula.end(), [](const Term& term) { return term.function.needs_float(); });
  return needs_float && !is_float(common) ? DType::float32 : common;
}

}  // namespace

DType common_dtype(std::span<const TensorOrScalar> arguments) {
  DType common = DType::boolean;
  int scalar_family = 0;
  for (const TensorOrScalar& argument : arguments) {
    if (argument.tensor() != nullptr) {
      common = promote(common, numeric(*argument.tensor()).dtype());
    } else {
      scalar_family = std::max(scalar_family, family(argument.dtype()));
    }
  }
  if (scalar_family <= family(common)) return common;
  return scalar_family == 2 ? DType::float32 : DType::int64;
}

Shape common_shape(Arguments arguments) {
  Shape shape;
  for (const TensorOrScalar& argument : arguments) {
    if (argument.tensor() == nullptr) continue;
    const Shape& other = numeric(*argument.tensor()).shape();
    if (other != shape) shape = shape.rank() == 0 ? other : broadcast_shapes(shape, other);
  }
  return shape;
}

Tensor evaluate(Terms formula, Arguments arguments) {
  const Shape shape = common_shape(arguments);
  const DType working = working_dtype(formula, arguments);
  Tensor result(result_dtype(formula, working), shape, result_layout(arguments, shape));
  run(formula, arguments, working, result, false);
  return result;
}

void evaluate(Terms formula, Arguments arguments, const Tensor& out) {
  check_output(numeric(out), common_shape(arguments));
  const DType working = working_dtype(formula, arguments);
  if (const DType dtype = result_dtype(formula, working); family(dtype) > family(out.dtype())) {
    misuse("the output holds {}, and the result is {} {}", out.dtype(), dtype, out.shape());
  }
  run(formula, arguments, working, out, true);
}

void assign(const TensorOrScalar& source, const Tensor& out) {
  const Tensor* tensor = source.tensor();
  if (tensor == nullptr) {
    check_output(out, out.shape());
    alignas(8) std::byte value[8];
    write_scalar(source, out.dtype(), value);
    const kernels::StridedCopy fill(size_of(out.dtype()), out.shape(), Shape::filled(out.rank(), 0),
                                    out.strides());
    return fill(value, out.data(), tensor_workers());
  }
  check_output(out, broadcast_shapes(checked(out).shape(), checked(*tensor).shape()));
  const Tensor safe = may_overlap(*tensor, out) ? tensor->clone() : *tensor;
  const Strides spread = broadcast_strides(safe.shape(), safe.strides(), out.shape());
  kernels::copy_tensor(safe.view(out.shape(), spread), out, tensor_workers());
}

}  // namespace forerun::eager
