// Local response normalisation (LRN), as in AlexNet.
#pragma once

#include <cstdint>

#include "graph/builder.h"

namespace forerun::import {

// x / (bias + alpha * sum)^beta, where `sum` adds the squares of x from `before` places before to
// `after` places after on each of `axes`. A format that divides alpha by the window's size does so
// itself.
struct LocalResponse {
  Ints axes;
  int64_t before = 0;
  int64_t after = 0;
  double bias = 1;
  double alpha = 1;
  double beta = 0.5;
};

Value normalize_local_response(Value x, const LocalResponse& response);

}  // namespace forerun::import
