// Lowers the Fourier transform.
#include "backends/cpu/lowerings.h"
#include "graph/ops/fourier.h"
#include "kernels/signal/fourier.h"

#include <cmath>

namespace forerun::cpu {
namespace {

template <class T>
void lower_as(const op::Fourier& op, Lowering& node) {
  const int64_t signals = node.output_shape().count() / op.bins;
  const kernels::Fourier<T> fourier(signals, node.input_shape(0).back(), op.length, op.bins);
  const std::vector<Buffer> scratch = node.thread_scratch(fourier.scratch_count() * sizeof(T));
  const auto result = [&](size_t index) {
    return node.is_used(index) ? node.output(index) : Buffer();
  };
  const auto length = static_cast<double>(op.length);
  node.emit(
      [=, x_real = node.input(0), x_imaginary = node.input(1), y_real = result(0),
       y_imaginary = result(1)](const Frame& frame) {
        fourier(
            {frame.at<T>(x_real), frame.at<T>(x_imaginary)},
            {frame.at<T>(y_real), frame.at<T>(y_imaginary)},
            [&](int part) { return frame.at<T>(scratch[part]); }, frame.workers);
      },
      5 * static_cast<double>(signals) * length * std::log2(length));
}

void lower(const op::Fourier& op, Lowering& node) {
  if (node.input_dtype(0) == DType::float64) return lower_as<double>(op, node);
  node.require(DType::float32);
  lower_as<float>(op, node);
}

}  // namespace

LoweringTable signal_lowerings() {
  static constexpr LoweringRow rows[] = {row<op::Fourier, lower>};
  return rows;
}

}  // namespace forerun::cpu
