// Lowers Quantize and Dequantize.
#include "backends/cpu/lowerings.h"
#include "backends/cpu/ops/broadcast_runs.h"
#include "graph/ops/elementwise.h"
#include "kernels/elementwise/quantize.h"

namespace forerun::cpu {
namespace {

// Adds a step that calls convert(from, run, to, count) until all elements are covered.
template <class Convert>
void emit_runs(Lowering& node, Convert convert) {
  const BroadcastRuns runs(node.output_shape(), node.input_shape(1), node.input_shape(2));
  const Buffer from = node.input(0), scale = node.input(1), zero_point = node.input(2);
  const Buffer to = node.output();
  const size_t from_size = size_of(node.input_dtype(0)), to_size = size_of(node.output_dtype());
  const size_t zero_size = size_of(node.input_dtype(2));
  node.emit([=](const Frame& frame) {
    runs.for_each(frame.workers, [&](int64_t at, int64_t count, int64_t scale_at, int64_t zero_at) {
      convert(
          frame.at<std::byte>(from) + at * from_size,
          {frame.at<float>(scale) + scale_at, frame.at<std::byte>(zero_point) + zero_at * zero_size,
           runs.varies(0), runs.varies(1)},
          frame.at<std::byte>(to) + at * to_size, count);
    });
  });
}

void lower(const op::Quantize& op, Lowering& node) {
  node.require(DType::float32);
  emit_runs(node, [op, dtype = node.output_dtype()](
                      const void* x, const kernels::QuantizationRun& run, void* q, int64_t count) {
    kernels::quantize(static_cast<const float*>(x), run, op.ties_away, dtype, q, count);
  });
}

void lower(const op::Dequantize& /*op*/, Lowering& node) {
  emit_runs(node, [dtype = node.input_dtype(0)](const void* q, const kernels::QuantizationRun& run,
                                                void* x, int64_t count) {
    kernels::dequantize(dtype, q, run, static_cast<float*>(x), count);
  });
}

}  // namespace

LoweringTable quantization_lowerings() {
  static constexpr LoweringRow table[] = {row<op::Quantize, lower>, row<op::Dequantize, lower>};
  return table;
}

}  // namespace forerun::cpu
