// Every kind of convolution as one naive loop in double precision.
#pragma once

#include <utility>
#include <vector>

#include "forerun/tensor.h"
#include "graph/ops/spatial.h"

namespace forerun::testing {

struct ConvolutionProblem {
  Shape x;
  Shape weights;
  int64_t groups = 1;
  op::Window window;
  bool transposed = false;
};

// For each axis, the size of the result and the padding before, by the formulas of the frameworks.
std::pair<Shape, Ints> result_geometry(const ConvolutionProblem& p);

std::vector<double> convolve(const ConvolutionProblem& p, const Tensor& x, const Tensor& weights);

}  // namespace forerun::testing
