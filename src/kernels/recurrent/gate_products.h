// The recurrent products of one sequence, for one vector of units and all their gates.
//
// A step of one sequence spends its time on reading the weights, so each is made to serve two
// steps. The steps go through the units upwards and downwards in turn. The units behind already
// have their new h, and while their weights are multiplied by the old h for this step, they are
// multiplied by the new one for the next. That step comes from the other end, and has no need to
// read them.
#pragma once

#include <cstdint>

namespace forerun::kernels {

struct GateProducts {
  int64_t units = 0;        // Also the depth, and the stride between the gates of `products`.
  int64_t gate_stride = 0;  // Between the gates' weights.
  bool upwards = true;
  const float* hidden = nullptr;
  float* products = nullptr;

  // The sums over the units ahead: room for four times the units, in whole vectors. They are read
  // if `has_carried`, and written if there is a `next` h. The results have the same bits either
  // way.
  float* carried = nullptr;
  bool has_carried = false;
  const float* next = nullptr;
};

// For the vector of units from `first` on. `weights` are its first gate's, with rows `stride`
// apart.
using GateProductKernel = void (*)(const GateProducts&, int64_t first, const float* weights,
                                   int64_t stride);

// For three or four gates.
GateProductKernel gate_product_kernel(int gates);

}  // namespace forerun::kernels
