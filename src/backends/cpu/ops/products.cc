// Lowers MatMul, Attention and Recurrent.

#include "graph/ops/products.h"

#include <algorithm>

#include "backends/cpu/integer/ops.h"
#include "backends/cpu/language/compressed_weights.h"
#include "backends/cpu/lowerings.h"
#include "backends/cpu/ops/plain_loop.h"
#include "backends/cpu/weights.h"
#include "kernels/language/attention.h"
#include "kernels/movement/copy.h"
#include "kernels/recurrent/recurrence.h"

namespace forerun::cpu {
namespace {

// Its readers take the weights from the op itself.
void lower(const PackedWeights& /*op*/, Lowering& /*node*/) {}

// Operand 0 with its last two axes swapped.
Buffer transposed_factor(const op::MatMul::Sizes& sizes, Lowering& node) {
  if (sizes.rows == 1 || sizes.depth == 1) return node.input(0);
  const size_t size = size_of(node.input_dtype(0));
  const Shape shape{sizes.a_batch.count(), sizes.rows, sizes.depth};
  const kernels::StridedCopy copy(size, shape, {sizes.rows * sizes.depth, 1, sizes.rows},
                                  row_major_strides(shape));
  const Buffer from = node.input(0), to = node.scratch(shape.count() * size);
  node.emit([=](const Frame& frame) { copy(frame.at(from), frame.at(to), frame.workers); }, 0,
            "Transpose");
  return to;
}

// The matrix of an operand that takes part in one product of a broadcast batch.
struct BatchIndex {
  BatchIndex(const Shape& own, const Shape& all)
      : batch(all), strides(broadcast_strides(own, row_major_strides(own), all)) {}

  int64_t operator()(int64_t product) const {
    int64_t index = 0;
    for (int axis = batch.rank() - 1; product != 0; product /= batch[axis--]) {
      index += product % batch[axis] * strides[axis];
    }
    return index;
  }

  Shape batch;
  Strides strides;
};

void lower(const op::MatMul& op, Lowering& node) {
  if (const auto* weights = node.producer<CompressedWeights>(1))
    return lower_compressed(op, *weights, node);
  op::MatMul::Sizes sizes = op.sizes(node.input_shape(0), node.input_shape(1));
  const DType dtype = node.input_dtype(0);
  const bool tuned = dtype == DType::float32;
  const Buffer a = op.transpose_a ? transposed_factor(sizes, node) : node.input(0);
  const PackedOperand packed = tuned ? packed_operand(op, 1, node) : PackedOperand{node.input(1)};
  const Buffer b = packed.buffer;
  const Buffer bias = node.input(2), residual = node.input(3);
  if (residual) node.overwrite(3);
  const Buffer c = node.output();
  if (sizes.b_batch.count() == 1) {  // Then the batch is just more rows.
    sizes.rows *= sizes.batch.count();
    sizes.batch = sizes.a_batch = sizes.b_batch = {};
  }

  const Matrices matrices = *Matrices::of(op, 1, node.input_shape(1));
  const kernels::PanelLayout layout = packed.layout;
  const int64_t rows = sizes.rows, depth = sizes.depth, columns = sizes.columns;
  const int64_t count = sizes.batch.count();
  const kernels::GemmIndexing indexing = kernels::GemmIndexing::dense(rows, depth, depth, columns);
  const BatchIndex a_index(sizes.a_batch, sizes.batch), b_index(sizes.b_batch, sizes.batch);
  const auto multiply = [=](const Frame& frame, int64_t index, Workers workers) {
    const int64_t a_at = a_index(index) * rows * depth, c_at = index * rows * columns;
    if (tuned) {
      gemm(indexing, layout,
           {frame.at<float>(a) + a_at, frame.at<float>(b) + b_index(index) * layout.count(),
            frame.at<float>(bias), residual ? frame.at<float>(residual) + c_at : nullptr,
            frame.at<float>(c) + c_at, op.activation, packed.shortcuts},
           workers);
      return;
    }
    const auto at = [&](Buffer buffer, int64_t offset) {
      return frame.at<std::byte>(buffer) + offset * size_of(dtype);
    };
    plain_gemm(indexing, columns,
               {dtype, at(a, a_at), at(b, b_index(index) * depth * columns), matrices.depth_stride,
                matrices.column_stride, frame.at(bias), at(c, c_at)},
               workers);
  };
  const auto run = [=](const Frame& frame) {
    const int threads = frame.workers.count();
    const bool by_matrix = count % threads == 0 || count >= 4 * threads;
    (by_matrix ? frame.workers : Workers())
        .for_ranges(count, kernels::gemm_cost(rows, depth, columns),
                    [&](int64_t begin, int64_t end, int /*part*/) {
                      for (; begin < end; ++begin)
                        multiply(frame, begin, by_matrix ? Workers() : frame.workers);
                    });
  };
  node.emit(run,
            2.0 * static_cast<double>(node.output_shape().count()) * static_cast<double>(depth),
            plain_gemm_label("MatMul", dtype));
}

void lower(const op::Attention& op, Lowering& node) {
  node.require(DType::float32);
  const Shape &query = node.input_shape(0), &value = node.input_shape(2);
  const auto by_step = [](const Shape& x) {
    return kernels::HeadVectors{nullptr, x.count(1, 4), x[3], x.count(2, 4)};
  };
  kernels::Attention planned{query[0], query[1], query[2], value[2],
                             query[3], value[3], value[1], op.scale};
  if (op.selects) planned.replacing = op::Attention::replacing;
  planned.is_half = op.may_round && kernels::half_kernels() != nullptr && query[3] % 2 == 0;
  planned.query = by_step(query);
  planned.key = by_step(node.input_shape(1));
  planned.value = by_step(value);
  const Shape scores{query[0], query[2], query[1], value[1]};
  if (node.has_input(3)) {
    const Shape& mask = node.input_shape(3);
    const Strides strides = broadcast_strides(mask, row_major_strides(mask), scores);
    std::copy(strides.begin(), strides.end(), planned.mask_strides.begin());
  }
  const Buffer scratch = node.scratch(planned.scratch_count(node.workers()) * sizeof(float));
  const auto run = [=, q = node.input(0), k = node.input(1), v = node.input(2),
                    mask = node.input(3), y = node.output()](const Frame& frame) {
    kernels::Attention attention = planned;
    attention.query.data = frame.at(q);
    attention.key.data = frame.at(k);
    attention.value.data = frame.at(v);
    attention.mask = frame.at<float>(mask);
    attention.result = frame.at<float>(y);
    attention(frame.at<float>(scratch), frame.workers);
  };
  node.emit(run,
            2.0 * static_cast<double>(scores.count()) * static_cast<double>(query[3] + value[3]));
}

void lower(const op::Recurrent& op, Lowering& node) {
  using R = op::Recurrent;
  node.require(DType::float32);
  const Shape &x = node.input_shape(R::inputs), &kernel = node.input_shape(R::weights);
  const auto bytes = [&](size_t operand) {
    const auto* stored = node.producer<ByteWeights>(operand);
    return stored != nullptr ? stored->matrices : nullptr;
  };
  const auto packed = [&](size_t operand) {
    const auto* stored = node.producer<ByteWeights>(operand);
    if (stored == nullptr) return packed_operand(op, operand, node);
    return PackedOperand{stored->floats ? node.keep(stored->floats) : Buffer(),
                         Matrices::of(op, operand, node.input_shape(operand))->layout()};
  };
  const PackedOperand weights = packed(R::weights), projection = packed(R::projection);
  const kernels::Recurrence recurrence{op.cell,
                                       x[0],
                                       x[1],
                                       kernel[2] / op.cell.gates(),
                                       kernel[1],
                                       op.directions(),
                                       op.direction != R::forward,
                                       op.zero_masked,
                                       weights.layout,
                                       projection.layout,
                                       bytes(R::weights),
                                       bytes(R::projection)};
  std::array<Buffer, R::projection + 1> in;
  for (size_t index = 0; index < in.size(); ++index) {
    in[index] = index == R::weights      ? weights.buffer
                : index == R::projection ? projection.buffer
                                         : node.input(index);
  }
  std::array<Buffer, 3> out;
  for (size_t index = 0; index < (op.cell.kind == RecurrentCell::lstm ? 3U : 2U); ++index) {
    if (node.is_used(index)) out[index] = node.output(index);
  }
  const Buffer scratch = node.scratch(recurrence.scratch_count(node.workers()) * sizeof(float));
  const auto run = [=](const Frame& frame) {
    const auto at = [&](Buffer buffer) { return frame.at<float>(buffer); };
    recurrence({at(in[R::inputs]), at(in[R::weights]), at(in[R::recurrent_bias]),
                frame.at<bool>(in[R::mask]), at(in[R::initial_hidden]), at(in[R::initial_cell]),
                at(in[R::peepholes]), at(in[R::projection]), at(out[R::sequence]),
                at(out[R::final_hidden]), at(out[R::final_cell])},
               at(scratch), frame.workers);
  };
  node.emit(run, 2.0 * static_cast<double>(x[0] * x[1]) * static_cast<double>(kernel.count()));
}

}  // namespace

LoweringTable product_lowerings() {
  static constexpr LoweringRow rows[] = {row<PackedWeights, lower>, row<op::MatMul, lower>,
                                         row<op::Attention, lower>, row<op::Recurrent, lower>};
  return rows;
}

}  // namespace forerun::cpu
