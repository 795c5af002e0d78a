// Lowers Quantize and Dequantize.
#include <cstring>
#include <memory>
#include <numeric>

#include "backends/cpu/lowerings.h"
#include "backends/cpu/ops/broadcast_runs.h"
#include "graph/ops/elementwise.h"
#include "kernels/elementwise/quantize.h"

namespace forerun::cpu {
namespace {

// A literal that varies along the last axis alone, repeated to `length` elements. Otherwise null.
std::shared_ptr<std::byte[]> repeated(const Lowering& node, size_t index, int64_t length) {
  const Tensor* literal = node.literal(index);
  if (literal == nullptr || (literal->rank() > 0 && literal->count() != literal->shape().back()))
    return nullptr;
  const size_t bytes = length * size_of(literal->dtype()), each = literal->byte_count();
  auto copies = std::shared_ptr<std::byte[]>(new std::byte[bytes]);
  for (size_t at = 0; at < bytes; at += each) std::memcpy(&copies[at], literal->data(), each);
  return copies;
}

// Few channels with levels of their own are taken several pixels at a time, since a call of the
// kernel for each would take longer than the arithmetic.
template <class Convert>
bool emit_long_runs(Lowering& node, Convert convert) {
  constexpr int64_t least_run = 1024, whole_vectors = 64;
  const bool scale_varies = node.input_shape(1).count() > 1,
             zero_varies = node.input_shape(2).count() > 1;
  if (!scale_varies && !zero_varies) return false;
  const int64_t count = node.output_shape().count(), channels = node.output_shape().back();
  const int64_t run = round_up(least_run, std::lcm(channels, whole_vectors));
  if (channels >= least_run || count < 2 * run) return false;
  const auto scales = repeated(node, 1, run), zeros = repeated(node, 2, run);
  if (scales == nullptr || zeros == nullptr) return false;
  const size_t from_size = size_of(node.input_dtype(0)), to_size = size_of(node.output_dtype());
  node.emit([=, from = node.input(0), to = node.output()](const Frame& frame) {
    frame.workers.for_ranges(divide_up(count, run), run, [&](int64_t begin, int64_t end, int) {
      for (int64_t at = begin * run; at < end * run; at += run) {
        convert(
            frame.at<std::byte>(from) + at * from_size,
            {reinterpret_cast<const float*>(scales.get()), zeros.get(), scale_varies, zero_varies},
            frame.at<std::byte>(to) + at * to_size, std::min(run, count - at));
      }
    });
  });
  return true;
}

// Adds a step that calls convert(from, run, to, count) until all elements are covered.
template <class Convert>
void emit_runs(Lowering& node, Convert convert) {
  if (emit_long_runs(node, convert)) return;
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
