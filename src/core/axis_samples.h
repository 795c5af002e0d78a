// How a resize reads one axis, as graphs, kernels and shaders all describe it.
#pragma once

#include <cstdint>
#include <vector>

namespace forerun {

// Output o is the sum, over t < taps, of weights[o * taps + t] * input[first[o] + t]. Every tap
// lies inside the input. With one tap every weight is 1.
struct AxisSamples {
  int64_t input = 1;
  int64_t taps = 1;
  std::vector<int64_t> first{0};
  std::vector<float> weights{1};

  int64_t output() const { return static_cast<int64_t>(first.size()); }

  // Whether each output is the input of the same index.
  bool is_identity() const {
    if (taps != 1 || output() != input) return false;
    for (int64_t index = 0; index < input; ++index) {
      if (first[index] != index) return false;
    }
    return true;
  }
};

}  // namespace forerun
