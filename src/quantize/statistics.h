// What calibration learns of a tensor, in a fixed amount of memory.
#pragma once

#include <span>
#include <vector>

#include "graph/builder.h"

namespace forerun::quantizer {

// How the range of a tensor's 256 levels is chosen.
enum class Ranging : uint8_t {
  extremes,       // All that was seen.
  least_squares,  // The least sum of the squared errors of rounding and of clipping.
  percentile,     // All but a ten-thousandth at each end.
};

// The steps of a uint8 tensor. 0 is one of them.
struct Levels {
  float scale = 1;
  int zero_point = 0;
};

class Statistics {
 public:
  // The small tensors that `add` takes, computed from a channels-last x within the graph, so that x
  // itself never leaves the engine.
  static constexpr size_t probe_count = 5;
  static Values probe(Value x);
  void add(std::span<const Tensor> probes);

  // Whether anything has been seen, and all of it was finite.
  bool is_usable() const { return is_finite_ && rows_ > 0; }
  // No method narrows the range by more than this factor.
  static constexpr int most_narrowing = 16;
  Levels levels(Ranging ranging) const;
  std::vector<float> channel_means() const;

 private:
  static constexpr int bin_count = 4096;

  double center(int bin) const { return (bin + 0.5) * 2 * reach_ / bin_count - reach_; }
  void count(std::span<const float> values, double weight);
  double squared_error(double low, double high) const;

  // Over [-reach, reach], which doubles as needed. Zeros have no error, and are left out.
  std::vector<double> bins_ = std::vector<double>(bin_count);
  double reach_ = 0;
  float low_ = 0;
  float high_ = 0;
  std::vector<double> sums_;
  double rows_ = 0;
  bool is_finite_ = true;
};

}  // namespace forerun::quantizer
