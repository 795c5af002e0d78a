#include "support/naive_convolution.h"

#include <algorithm>

#include "support/tensors.h"

namespace forerun::testing {

std::pair<Shape, Ints> result_geometry(const ConvolutionProblem& p) {
  Shape result = p.x;
  Ints before;
  for (int axis = 0; axis < p.x.rank() - 2; ++axis) {
    const int64_t size = p.x[axis + 1], stride = p.window.strides[axis];
    const int64_t span = (p.weights[axis] - 1) * p.window.dilations[axis] + 1;
    if (p.window.padding == op::Window::listed) {
      const int64_t pads = p.window.pads_before[axis] + p.window.pads_after[axis];
      result[axis + 1] =
          p.transposed ? (size - 1) * stride + span - pads : (size + pads - span) / stride + 1;
      before.push_back(p.window.pads_before[axis]);
    } else {
      result[axis + 1] = p.transposed ? size * stride : (size + stride - 1) / stride;
      const int64_t total =
          p.transposed ? span - stride : (result[axis + 1] - 1) * stride + span - size;
      before.push_back(std::max<int64_t>(total, 0) / 2);
    }
  }
  result.back() = p.weights.back();
  return {result, before};
}

std::vector<double> convolve(const ConvolutionProblem& p, const Tensor& x, const Tensor& weights) {
  const auto [result, before] = result_geometry(p);
  const int last = p.x.rank() - 1;
  const std::vector<double> in = doubles(x), w = doubles(weights);
  const int64_t inputs = p.weights[last - 1], outputs = result.back(),
                per_group = outputs / p.groups;
  std::vector<double> y(result.count());
  // The near side steps by the stride, and the far side is where each tap lands.
  const Shape &near = p.transposed ? p.x : result, &far = p.transposed ? result : p.x;
  for_each_index(near.slice(0, last), [&, &before = before](const Shape& pixel) {
    for_each_index(p.weights.slice(0, last - 1), [&](const Shape& tap) {
      Shape other = pixel;
      for (int axis = 1; axis < last; ++axis) {
        other[axis] = pixel[axis] * p.window.strides[axis - 1] +
                      tap[axis - 1] * p.window.dilations[axis - 1] - before[axis - 1];
        if (other[axis] < 0 || other[axis] >= far[axis]) return;
      }
      const int64_t here = flat_index(near.slice(0, last), pixel);
      const int64_t there = flat_index(far.slice(0, last), other);
      const double* from = in.data() + (p.transposed ? here : there) * p.x.back();
      double* to = y.data() + (p.transposed ? there : here) * outputs;
      const double* kernel =
          w.data() + flat_index(p.weights.slice(0, last - 1), tap) * inputs * outputs;
      for (int64_t o = 0; o < outputs; ++o) {
        const double* group = from + o / per_group * inputs;
        for (int64_t i = 0; i < inputs; ++i) to[o] += group[i] * kernel[i * outputs + o];
      }
    });
  });
  return y;
}

}  // namespace forerun::testing
