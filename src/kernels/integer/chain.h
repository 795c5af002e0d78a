// Runs integer convolutions one after the other on a strip of rows at a time. The tensors between
// them are then small, and each thread has its own, so they never leave that core's cache.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <variant>
#include <vector>

#include "kernels/integer/convolution.h"
#include "kernels/integer/depthwise.h"

namespace forerun::kernels {

class IntegerChain {
 public:
  static constexpr size_t most_links = 3;
  using Kernel = std::variant<IntegerConvolution, IntegerDepthwise>;

  struct Link {
    Kernel kernel;  // Planned for one thread.
    WindowGeometry window;
    int64_t outputs;
  };

  IntegerChain(std::vector<Link> links, int64_t images);

  // Of the result, over all images.
  int64_t rows() const { return images_ * links_.back().window[1].output; }
  size_t scratch_bytes() const { return scratch_bytes_; }
  // Computes rows [begin, end). The residual is the last link's, and only that may have one.
  void operator()(const IntegerOperands& operands, int64_t begin, int64_t end) const;

 private:
  std::vector<Link> links_;
  int64_t images_;
  int64_t strip_rows_;
  std::array<size_t, most_links>
      buffers_{};  // Where each link's result lies in the scratch memory.
  size_t scratch_bytes_ = 0;
};

}  // namespace forerun::kernels
