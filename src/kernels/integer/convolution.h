// Convolution of 8-bit images by 8-bit weights. A matrix product is one with a single tap.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/function.h"
#include "core/threads/workers.h"
#include "core/window.h"
#include "kernels/integer/filter.h"
#include "kernels/integer/operands.h"
#include "kernels/integer/strip.h"
#include "kernels/integer/tile.h"

namespace forerun::kernels {

// The arithmetic of one layer, whatever the size of its input.
struct IntegerLayer {
  // Without `x`, its levels come at run time. `bias` is empty or has a number for each output.
  IntegerLayer(std::shared_ptr<const PackedFilter> filter, const std::optional<QuantParams>& x,
               std::span<const float> bias);

  // Makes the result levels rather than real numbers.
  void quantize(const Rounding& rounding);
  // The same for the sum of the result, as it is by now, and a residual. Gives false, and changes
  // nothing, if the scales lie too far apart for that to be accurate. A result that is levels by
  // now may be added as a `FixedSum`.
  bool add_residual(const QuantParams& residual, const ResultQuantParams& result,
                    bool in_fixed_point);
  // For a result and a residual of these types. It points into the layer.
  PanelJob job(int64_t group, PanelLayout::Panel panel, DType y, DType residual) const;

  std::shared_ptr<const PackedFilter> filter;
  uint8_t x_zero = 0;
  std::vector<int32_t> start;
  std::vector<float> scales, biases;
  bool adds_floats = false;  // Whether a residual of real numbers comes before the activation.
  Function activation;
  std::vector<float> late;  // For late rounding, each of its fields for every output.
  std::optional<ResultQuantParams> levels;
  std::optional<ResidualSum> sum;
  bool may_overflow = false;
};

// A layer on inputs of one size, planned once and run any number of times.
class IntegerConvolution {
 public:
  struct Sizes {
    int64_t images;
    WindowGeometry window;  // Of at most two axes.
    DType x, y, residual;
    int64_t run_time_levels = 0;  // None, or one for the tensor, for each image or for each pixel.
  };

  IntegerConvolution(std::shared_ptr<const IntegerLayer> layer, const Sizes& sizes,
                     Workers workers);

  size_t scratch_bytes() const { return parts_ * part_bytes_; }
  void operator()(const IntegerOperands& memory) const;
  // Some pixels of the result, counted over all images, on the calling thread.
  void run_pixels(const IntegerOperands& memory, Interval pixels, int part = 0) const;

 private:
  struct Panel {
    PanelJob job;
    PanelKernel kernel;
    int64_t first_column;
    int64_t first_channel;  // Of x.
    int64_t first_vector;   // Over all panels.
    int vectors;
  };

  // Rows of the result for which the quads at the ends of the window read only padding.
  struct Band {
    int64_t end;  // The pixel of an image.
    int64_t skipped_first = 0, skipped_last = 0;
    std::vector<int32_t> start;  // The layer's, with what those add. Empty if there are none.
  };

  void plan_panels();
  void plan_bands();
  void plan_reads();
  void plan_parts(Workers workers);
  void plan_list();
  const LargeQuad* make_list(const PanelRows& rows, std::byte* scratch) const;
  Interval share(int64_t first_vector, int vectors, int part) const;
  void run_block(const IntegerOperands& memory, int part, int64_t image, const Band& band,
                 Interval block, const uint8_t* x) const;

  std::shared_ptr<const IntegerLayer> layer_;
  const PackedFilter& filter_;
  Sizes sizes_;
  int64_t channels_;
  int64_t pixels_;              // Of one image of the result.
  std::optional<Strip> strip_;  // Empty where the tiles can read x itself.
  std::vector<int64_t> pixel_offsets_;
  std::vector<int32_t> quad_offsets_;
  std::vector<Panel> panels_;
  std::vector<Band> bands_;
  Panel ones_{};  // Sums each window, for a filter that is not symmetric.

  int parts_ = 1;
  bool splits_columns_ = false;
  int64_t vectors_ = 0;  // Of all panels.
  int64_t block_pixels_ = 0;
  int64_t strip_rows_ = 0;
  Products listed_ = Products::any;
  // For centred rows: where each lies, and the layer's `start` for levels whose zero is 0.
  std::vector<int64_t> centered_offsets_;
  std::vector<int32_t> centered_start_;
  // A part's memory holds the sums of a block's rows, their large quads, their centred copy, and a
  // strip.
  size_t list_at_ = 0, centered_at_ = 0, strip_at_ = 0;
  size_t part_bytes_ = 0;
};

}  // namespace forerun::kernels
