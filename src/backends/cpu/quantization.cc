// Lowers Quantize and Dequantize.
#include <algorithm>

#include "backends/cpu/lowerings.h"
#include "graph/ops/elementwise.h"
#include "kernels/quantize.h"

namespace forerun::cpu {
namespace {

// The elements of a node as rows, along each of which the scale and the zero point either stay the
// same or advance one by one.
class Runs {
 public:
  explicit Runs(Lowering& node)
      : scale_(node.input(1)),
        zero_point_(node.input(2)),
        zero_point_bytes_(size_of(node.input_dtype(2))),
        rows_(node.output_shape()),
        count_(rows_.count()),
        scale_strides_(strides_of(node, 1)),
        zero_point_strides_(strides_of(node, 2)) {
    for (int axis = rows_.rank() - 1; axis >= 0; --axis) {
      if (length_ == 1) {
        scale_varies_ = scale_strides_[axis] != 0;
        zero_point_varies_ = zero_point_strides_[axis] != 0;
      } else if (rows_[axis] != 1 && (scale_varies_ != (scale_strides_[axis] != 0) ||
                                      zero_point_varies_ != (zero_point_strides_[axis] != 0))) {
        break;
      }
      length_ *= rows_[axis];
      rows_.erase(axis);
    }
  }

  // Calls body(first element, count, run) until all elements are covered.
  template <class Body>
  void for_each(const Frame& frame, const Body& body) const {
    frame.workers.for_ranges(count_, 1, [&](int64_t at, int64_t end, int) {
      while (at < end) {
        const int64_t count = std::min(end - at, length_ - at % length_);
        body(at, count, run_at(frame, at));
        at += count;
      }
    });
  }

 private:
  static Strides strides_of(const Lowering& node, size_t index) {
    const Shape& shape = node.input_shape(index);
    return broadcast_strides(shape, row_major_strides(shape), node.output_shape());
  }

  kernels::QuantizationRun run_at(const Frame& frame, int64_t element) const {
    int64_t row = element / length_;
    int64_t scale = scale_varies_ ? element % length_ : 0;
    int64_t zero_point = zero_point_varies_ ? element % length_ : 0;
    for (int axis = rows_.rank() - 1; axis >= 0; row /= rows_[axis--]) {
      scale += row % rows_[axis] * scale_strides_[axis];
      zero_point += row % rows_[axis] * zero_point_strides_[axis];
    }
    return {frame.at<float>(scale_) + scale,
            frame.at<std::byte>(zero_point_) + zero_point * zero_point_bytes_, scale_varies_,
            zero_point_varies_};
  }

  Buffer scale_, zero_point_;
  size_t zero_point_bytes_;
  Shape rows_;
  int64_t count_;
  Strides scale_strides_, zero_point_strides_;
  int64_t length_ = 1;
  bool scale_varies_ = false;
  bool zero_point_varies_ = false;
};

void lower(const op::Quantize& op, Lowering& node) {
  node.require(DType::float32);
  const DType dtype = node.output_dtype();
  const Buffer x = node.input(0), q = node.output();
  node.emit([=, runs = Runs(node)](const Frame& frame) {
    runs.for_each(frame, [&](int64_t at, int64_t count, const kernels::QuantizationRun& run) {
      kernels::quantize(frame.at<float>(x) + at, run, op.ties_away, dtype,
                        frame.at<std::byte>(q) + at * size_of(dtype), count);
    });
  });
}

void lower(const op::Dequantize& /*op*/, Lowering& node) {
  const DType dtype = node.input_dtype(0);
  const Buffer q = node.input(0), x = node.output();
  node.emit([=, runs = Runs(node)](const Frame& frame) {
    runs.for_each(frame, [&](int64_t at, int64_t count, const kernels::QuantizationRun& run) {
      kernels::dequantize(dtype, frame.at<std::byte>(q) + at * size_of(dtype), run,
                          frame.at<float>(x) + at, count);
    });
  });
}

}  // namespace

LoweringTable quantization_lowerings() {
  static constexpr LoweringRow table[] = {row<op::Quantize, lower>, row<op::Dequantize, lower>};
  return table;
}

}  // namespace forerun::cpu
