// Runs a chain of 2-D convolutions a few lines at a time, so that the large tensors between them
// are rings of lines that never leave the L2 cache. It gives the same bits as one layer at a time.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "core/threads/workers.h"
#include "core/window.h"
#include "kernels/gemm/gemm.h"
#include "kernels/part_scratch.h"

namespace forerun::kernels {

class LinePipeline {
 public:
  static constexpr size_t most_stages = 6;

  // A depthwise convolution that `slides_along_lines`, or else a GEMM. A GEMM after the first stage
  // has a window of one pixel.
  struct Stage {
    WindowGeometry window;
    int64_t inputs = 0;
    int64_t outputs = 0;
    Function activation;
    bool depthwise = false;
    GemmIndexing indexing;
    PanelLayout layout;
    bool skips_zeros = false;
  };

  // A residual is a whole tensor, and is for a GEMM only.
  struct Operands {
    const float* weights = nullptr;
    const float* bias = nullptr;
    const float* residual = nullptr;
  };

  LinePipeline(std::vector<Stage> stages, int64_t batch);

  int64_t scratch_count() const { return part_scratch_; }
  void operator()(const float* x, std::span<const Operands> operands, float* y, PartScratch scratch,
                  Workers workers) const;

 private:
  class Run;

  std::vector<Stage> stages_;
  int64_t batch_;
  // By stage: the lines that it computes at a time, and that the ring for its output holds.
  std::array<int64_t, most_stages> chunks_{}, rings_{};
  int64_t part_scratch_ = 0;
  int64_t line_cost_ = 0;
};

}  // namespace forerun::kernels
