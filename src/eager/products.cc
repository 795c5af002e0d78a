#include "forerun/tensor/products.h"

#include <algorithm>

#include "core/sizes.h"
#include "core/tensor/operands.h"
#include "eager/evaluate.h"
#include "kernels/gemm/gemm.h"
#include "platform/memory.h"

namespace forerun {
namespace {

// A matrix, or the first of a batch.
struct Matrix {
  const std::byte* data;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;

  // The last two axes.
  static Matrix of(const Tensor& x) {
    const int last = x.rank() - 1;
    return {static_cast<const std::byte*>(x.data()), x.shape()[last - 1], x.shape()[last],
            x.strides()[last - 1], x.strides()[last]};
  }
};

// Multiplies matrices of one size and type. The rows of the left one and of the result are dense.
class Multiplier {
 public:
  Multiplier(DType dtype, const Matrix& a, const Matrix& b)
      : dtype_(dtype),
        b_(b),
        indexing_(kernels::GemmIndexing::dense(a.rows, a.columns, a.row_stride, b.columns)),
        panels_(b.rows, b.columns) {}

  // The floats of scratch memory that a product needs.
  int64_t scratch_count() const { return dtype_ == DType::float32 ? panels_.count() : 0; }

  void operator()(const void* a, const void* b, void* c, float* scratch, Workers workers) const {
    if (dtype_ != DType::float32) {
      return plain_gemm(indexing_, b_.columns,
                        {dtype_, a, b, b_.row_stride, b_.column_stride, nullptr, c}, workers);
    }
    panels_.pack(static_cast<const float*>(b), b_.row_stride, b_.column_stride, scratch, workers);
    gemm(indexing_, panels_,
         {.a = static_cast<const float*>(a), .b = scratch, .c = static_cast<float*>(c)}, workers);
  }

 private:
  DType dtype_;
  Matrix b_;
  kernels::GemmIndexing indexing_;
  kernels::PanelLayout panels_;
};

// The offset in bytes of the matrix of `x` that takes part in one product of a broadcast batch.
int64_t batch_offset(const Tensor& x, const Shape& batch, int64_t product) {
  int64_t offset = 0;
  for (int own = x.rank() - 3, axis = batch.rank() - 1; own >= 0; product /= batch[axis--], --own) {
    if (x.shape()[own] != 1) offset += product % batch[axis] * x.strides()[own];
  }
  return offset * static_cast<int64_t>(size_of(x.dtype()));
}

// Writes the products of contiguous `a` and any `b`, both of rank 2 or more, end to end into `c`.
void multiply_batch(const Tensor& a, const Tensor& b, Shape batch, Tensor& c) {
  if (c.count() == 0) return;
  Matrix left = Matrix::of(a);
  const Matrix right = Matrix::of(b);
  if (left.columns == 0) {
    c.fill(0);
    return;
  }
  left.row_stride = left.columns;
  if (b.count() == right.rows * right.columns) {  // Then the batch is just more rows.
    left.rows *= batch.count();
    batch = Shape::filled(batch.rank(), 1);
  }
  const Multiplier multiply(c.dtype(), left, right);
  const int64_t count = batch.count();
  const Workers all = tensor_workers();
  const Workers across = count >= all.count() ? all : Workers();
  const auto scratch = allocate(across.count() * multiply.scratch_count() * sizeof(float));
  const size_t result_bytes = left.rows * right.columns * size_of(c.dtype());
  across.for_ranges(
      count, kernels::gemm_cost(left.rows, left.columns, right.columns),
      [&](int64_t begin, int64_t end, int part) {
        for (int64_t index = begin; index < end; ++index) {
          multiply(left.data + batch_offset(a, batch, index),
                   right.data + batch_offset(b, batch, index),
                   static_cast<std::byte*>(c.data()) + index * result_bytes,
                   reinterpret_cast<float*>(scratch.get()) + part * multiply.scratch_count(),
                   across.count() > 1 ? Workers() : all);
        }
      });
}

// The result has this shape and layout, and holds the products in its stored order.
Tensor product(const Tensor& a, const Tensor& b, const Shape& batch, const Shape& shape,
               Layout layout) {
  const TensorOrScalar both[] = {a, b};
  const DType dtype = eager::common_dtype(both);
  const DType working = is_short_float(dtype) || dtype == DType::boolean ? DType::float32 : dtype;
  Tensor result(working, shape, layout);
  if (a.dtype() == working && b.dtype() == working && a.is_contiguous()) {
    multiply_batch(a, b, batch, result);
  } else {
    multiply_batch(a.cast(working).contiguous(), b.cast(working), batch, result);
  }
  if (working != dtype) result = result.cast(dtype);
  return result;
}

[[noreturn]] void mismatch(const Tensor& a, const Tensor& b) {
  misuse("the shapes {} and {} do not fit a matrix product", a.shape(), b.shape());
}

int innermost_axis(const Tensor& x) { return x.layout() == Layout::nhwc ? 1 : x.rank() - 1; }

// A tensor in its stored order, as a matrix.
Tensor stored_matrix(const Tensor& x, bool transposed) {
  const int64_t columns = x.shape()[innermost_axis(x)];
  const int64_t rows = stored_shape(x.shape(), x.layout()).count(0, x.rank() - 1);
  const auto view = [&](const Tensor& dense) {
    return transposed ? dense.view({columns, rows}, {1, columns})
                      : dense.view({rows, columns}, {columns, 1});
  };
  return is_dense(x, x.layout()) ? view(x) : view(x.clone());
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) {
  if (numeric(a).rank() == 0 || numeric(b).rank() == 0) mismatch(a, b);
  if (a.shape().back() != b.shape()[std::max(b.rank() - 2, 0)]) mismatch(a, b);
  if (a.rank() == 1)
    return matmul(a.unsqueeze(0), b).squeeze({b.rank() == 1 ? -1 : -2}).contiguous();
  if (b.rank() == 1) return matmul(a, b.unsqueeze(1)).squeeze({-1}).contiguous();

  Shape batch;
  try {
    batch = broadcast_shapes(a.shape().slice(0, a.rank() - 2), b.shape().slice(0, b.rank() - 2));
  } catch (const Error&) {
    mismatch(a, b);
  }
  Shape shape = batch;
  shape.append({a.shape()[a.rank() - 2], b.shape().back()});
  Tensor result = product(a, b, batch, shape, Layout::nchw);
  const Layout layout = shape.rank() == 4 ? (a.rank() == 4 ? a : b).layout() : Layout::nchw;
  if (layout != Layout::nchw) result = result.to(layout);
  return result;
}

Tensor dot(const Tensor& a, const Tensor& b, bool transpose_a, bool transpose_b) {
  if (numeric(a).rank() == 0 || numeric(b).rank() == 0) mismatch(a, b);
  const Tensor left = stored_matrix(a, transpose_a);
  const Tensor right = stored_matrix(b, transpose_b);
  if (left.shape()[1] != right.shape()[0]) mismatch(a, b);
  Shape shape = a.shape();
  if (transpose_a) {
    shape = Shape::filled(std::max(a.rank(), 2), 1);
    shape[shape.rank() - 2] = left.shape()[0];
  }
  shape[a.layout() == Layout::nhwc ? 1 : shape.rank() - 1] = right.shape()[1];
  return product(left, right, {}, shape, a.layout());
}

}  // namespace forerun
