// 3x3 convolution by Winograd's F(4x4, 3x3), which needs a quarter of the multiplications, or on
// small pictures by F(2x2, 3x3), which needs four ninths and fewer weights.
#pragma once

#include <cstdint>

#include "core/threads/workers.h"
#include "core/window.h"
#include "kernels/gemm/gemm.h"
#include "kernels/part_scratch.h"

namespace forerun::kernels {

class Winograd {
 public:
  // The side of the tile that is quickest on one picture: 4, 2, or 0 for the direct product. The
  // batch plays no part, so a picture gives the same bits in any batch, and a new one needs no new
  // weights.
  static int best_side(const WindowGeometry& window, int64_t inputs, int64_t outputs);

  Winograd(int side, const WindowGeometry& window, int64_t batch, int64_t inputs, int64_t outputs);

  int side() const { return side_; }
  // The transformed weights are a packed matrix with (side + 2)^2 rows for each input, not 9.
  const PanelLayout& layout() const { return layout_; }
  // The two may be the same memory, if the panels were packed with the room of `layout()`.
  void transform_weights(const float* packed, float* transformed, Workers workers) const;

  int64_t scratch_count() const { return points_ * (input_plane_ + output_plane_); }
  // `operands.b` is the transformed weights.
  void operator()(const GemmOperands& operands, PartScratch scratch, Workers workers) const;

  // One call of a transform.
  struct Tiles {
    const WindowAxis &down, &across;
    int64_t first, count;
    int64_t plane;  // The floats from the matrix of one point to the next.
  };

 private:
  void run(const GemmOperands& operands, float* scratch, int64_t begin, int64_t end) const;

  int side_, points_;
  WindowAxis down_, across_;
  int64_t inputs_;
  PanelLayout layout_;
  int64_t tiles_, blocks_;
  int64_t input_plane_, output_plane_;
};

}  // namespace forerun::kernels
