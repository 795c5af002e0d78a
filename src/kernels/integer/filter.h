// The 8-bit weights of a convolution or a matrix product, as they come and as the kernels read
// them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "core/function_ref.h"
#include "forerun/tensor.h"
#include "kernels/gemm/panel_layout.h"
#include "kernels/integer/levels.h"
#include "kernels/integer/tile.h"

namespace forerun::kernels {

// Gives that many bytes, on a cache line, for packed weights.
using TakeMemory = FunctionRef<std::shared_ptr<std::byte>(size_t)>;

struct ByteFilter {
  Tensor values;  // Contiguous int8 or uint8 [outputs, height, width, channels / groups].
  // One of each for every output.
  std::vector<float> scales;
  std::vector<uint8_t> zeros;  // As levels.

  int64_t outputs() const { return values.shape()[0]; }
  int64_t depth() const { return values.shape().count(1, 4); }
  // Kernels multiply by the level less 128, and make up for any other zero afterwards.
  bool is_symmetric() const;
  // What turns an element into that signed byte.
  uint8_t flip() const { return flip_of(values.dtype()) ^ 0x80; }

  // Keeps the weights of inputs [first, end).
  void take_inputs(int64_t first, int64_t end);

  // Joins groups whose outputs do not fill a vector, with weights of zero between them. Gives the
  // number of groups that are left.
  int64_t join_groups(int64_t groups);
};

int vectors_of(PanelLayout::Panel panel);

// The weights for the tiles of kernels/integer/tile.h.
//
// A window reads x in runs of adjacent bytes: a whole row of taps where it can, else one tap. Each
// run is filled up with zero weights to whole quads, which are the four bytes of one dot product.
// The groups follow one another, each as one packed matrix.
struct PackedFilter {
  // `x_zero` is that of the first layer that takes it, if it is known.
  PackedFilter(const ByteFilter& filter, int64_t groups, bool joins_taps, TakeMemory take,
               std::optional<uint8_t> x_zero = {});

  int64_t quads() const { return layout.depth(); }
  size_t byte_count() const { return 4 * groups * layout.count(); }
  size_t offset(int64_t group, PanelLayout::Panel panel) const {
    return 4 * (group * layout.count() + panel.first * quads());
  }
  const std::byte* at(size_t offset) const { return bytes.get() + offset; }

  // Whether the excess has been taken out of the panels, so that bytes can be multiplied in pairs.
  bool fits_pairs() const { return !excess_starts.empty(); }
  Products products() const { return fits_pairs() ? Products::pairs : Products::any; }
  // What a list of `LargeQuad` allows where they cannot. It is `any` if none is worth making.
  Products listed_products(uint8_t x_zero) const;
  ExcessWeights excess_of(int64_t group, PanelLayout::Panel panel) const;
  // A panel of the first group with its excess put back.
  std::vector<std::byte> whole_panel(PanelLayout::Panel panel) const;

  int64_t outputs, depth, groups;
  int64_t runs, run_bytes, quads_per_run;
  PanelLayout layout;
  std::shared_ptr<std::byte> bytes;
  std::vector<int32_t> excess_records, excess_starts;
  // The form for `IntegerWinograd`, from the first plan that wants it.
  mutable std::shared_ptr<std::byte> winograd;

  // These have one element for each output, and a vector's worth to spare.
  std::vector<float> scales;
  std::vector<int32_t> sums;  // Of the weights, with their zero taken off.
  // 128 less the zero. Empty in a symmetric filter; otherwise a panel of ones at `byte_count()`
  // gives the sum of each window, and this is its factor.
  std::vector<int32_t> shifts;
};

}  // namespace forerun::kernels
