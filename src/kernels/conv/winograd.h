// Convolution by Winograd's method, which for a 3x3 window needs a quarter of the multiplications.
//
// Tiles of the input are transformed, multiplied by the transformed weights in one matrix product
// for each point, and transformed back. A tile whose values differ so much that this would change a
// result in kind, by spreading a NaN or by leaving noise for a zero, is computed directly.
// Each group is taken on its own, so that a loud one cannot hide that in another.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/threads/workers.h"
#include "kernels/conv/winograd_transforms.h"
#include "kernels/gemm/fixed_point.h"
#include "kernels/gemm/gemm.h"
#include "kernels/part_scratch.h"

namespace forerun::kernels {

class Winograd {
 public:
  Winograd(WinogradMethod method, const WindowGeometry& window, int64_t batch,
           ImplicitGemm::Channels channels, Workers workers = Workers());

  // The transformed weights are, for each group, a packed matrix of [points][slices][inputs] rows.
  // In a half method, the rows of each point are rounded as `FixedPointKernels` says.
  const PanelLayout& layout() const { return layout_; }
  size_t weight_bytes() const { return groups_ * layout_.count() * sizeof(float); }
  // From panels of the same columns, each with room for so many rows. With `layout().depth()` of
  // them, the two may be the same memory.
  void transform_weights(const float* packed, int64_t room, float* transformed,
                         Workers workers) const;

  // In floats: of each thread, and for all together.
  int64_t scratch_count() const;
  int64_t shared_count() const { return is_shared_ ? workspace_count() : 0; }
  // `operands.b` is the transformed weights.
  void operator()(const GemmOperands& operands, PartScratch scratch, float* shared,
                  Workers workers) const;

 private:
  using Tile = WinogradTiling::Tile;
  struct Workspace {
    Tile* tiles;
    PointMatrices inputs, products;
  };

  // A panel whose columns count over all groups.
  struct Panel : PanelLayout::Panel {
    int64_t group;
    int64_t columns_before;  // In the packed weights, with their padding.
  };

  Panel panel_at(int64_t index) const;
  int64_t list_count() const;
  int64_t workspace_count() const;
  int64_t staging_count() const { return tiling_.points * staging_.plane; }
  Workspace workspace(float* memory) const;
  template <class T>
  std::array<T*, 9> tap_planes(const WinogradTiling::Slice& slice, T* panel, int64_t plane) const;

  void recover_weights(const GemmOperands& in, Panel panel, float* scratch) const;

  void run_blocks(const GemmOperands& in, float* scratch, int64_t begin, int64_t end) const;
  void run_in_phases(const GemmOperands& in, PartScratch scratch, float* shared,
                     Workers workers) const;
  void spread(const GemmOperands& in, int64_t group, int64_t first, std::span<Tile> tiles,
              PointMatrices to, float* scratch) const;
  void multiply(const GemmOperands& in, Panel panel, int first_point, int end_point, int64_t rows,
                PointMatrices from, PointMatrices to) const;
  void finish(const GemmOperands& in, int64_t group, std::span<const Tile> tiles,
              float* scratch) const;
  void convolve_directly(const GemmOperands& in, const Tile& tile, Panel panel,
                         const float* weights, float* windows) const;

  WinogradTiling tiling_;
  std::vector<WinogradTiling::Slice> slices_;
  const WinogradTransforms& transforms_;
  std::vector<float> zeros_;
  ImplicitGemm::Channels channels_;
  int64_t groups_, inputs_, depth_;  // The last two are those of a group.
  const FixedPointKernels* fixed_;   // Null in float32.
  int64_t words_;                    // That depth as it is stored.
  PanelLayout layout_;
  int64_t tiles_, blocks_;
  bool is_shared_;  // Whether all threads work on all tiles, in one workspace.
  int64_t held_;    // The tiles of a workspace.
  PointMatrices input_sizes_{}, product_sizes_{};
  PointMatrices staging_{};  // Where one tile waits to be rounded.
};

}  // namespace forerun::kernels
