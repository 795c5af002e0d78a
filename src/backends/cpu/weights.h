// Float32 weights in the form that the GEMM reads: packed at load where they are constant.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "backends/cpu/lowering.h"
#include "forerun/load_options.h"
#include "kernels/conv/winograd_tiling.h"
#include "kernels/gemm/gemm.h"

namespace forerun::cpu {

// Hands out the memory for a model's weights. They lie end to end in the order of their use, on
// huge pages, so that a kernel can fetch ahead into the next layer's.
class WeightMemory {
 public:
  std::shared_ptr<std::byte> take(size_t bytes);
  // Says that about so many bytes will be taken, which lets the first slab be of huge pages.
  void expect(size_t bytes) { expected_ += bytes; }

 private:
  std::shared_ptr<std::byte> slab_;
  size_t used_ = 0, size_ = 0, total_ = 0, expected_ = 0;
};

kernels::WinogradMethod best_method(const WindowGeometry& window, const Shape& weights,
                                    int64_t groups, bool is_half);

// Whether a convolution is one for `kernels::convolve_small_groups`.
bool has_small_groups(int64_t groups, const Shape& weights);

// The matrices [depth, columns] that an operand holds. They are numbered (outer, inner).
struct Matrices {
  int64_t outer = 1, outer_stride = 0;
  int64_t inner = 1, inner_stride = 0;
  int64_t depth = 0, depth_stride = 0;
  int64_t columns = 0, column_stride = 1;
  int64_t run = 0;  // As `PanelLayout` takes it.
  bool whole_runs = false;
  bool half = false;
  bool narrow = false;  // Whether the panels are those `of_pairs`.

  // Those that `op` multiplies by, if its operand of this index and shape holds any.
  static std::optional<Matrices> of(const Op& op, size_t operand, const Shape& shape);

  kernels::PanelLayout layout() const {
    return half         ? kernels::PanelLayout::of_halves(depth, columns, run > 0)
           : narrow     ? kernels::PanelLayout::of_pairs(depth, columns)
           : whole_runs ? kernels::PanelLayout::of_whole_runs(depth, columns, run)
                        : kernels::PanelLayout(depth, columns, run);
  }
  size_t packed_bytes() const;
  // Packs one after the other. `scales`, unless null, multiply the columns of a lone matrix.
  void pack(const float* from, const float* scales, float* packed, Workers workers,
            const Tensor* owner = nullptr) const;

  bool operator==(const Matrices&) const = default;
};

// () Stands for a constant that has been packed. It has the constant's type, and no buffer.
struct PackedWeights {
  static constexpr std::string_view name = "PackedWeights";
  static constexpr Folding folding = Folding::never;

  struct Forms {
    // Null where the picture's size was known at load, and made Winograd's the only form.
    std::shared_ptr<std::byte> panels;
    // Others are derived by the first plan that wants them.
    std::map<kernels::WinogradMethod, std::shared_ptr<std::byte>> winograd;
    bool is_exact = false;  // Whether the layer must take neither of Winograd's methods.
    // With `scales`, the panels are balanced for pairs, and no other form can be derived.
    kernels::Shortcuts shortcuts;
    std::shared_ptr<std::byte> scales;
  };

  Type type;
  Matrices matrices;
  std::shared_ptr<Forms> forms;
  Types infer(const Operands& /*in*/) const { return {type}; }
};

// Replaces each constant that is a float32 product's weights with `PackedWeights`. In half
// precision it also lets attention round.
Graph pack_weights(const Graph& graph, WeightMemory& memory, Workers workers, Precision precision);

struct PackedOperand {
  Buffer buffer;
  kernels::PanelLayout layout;  // Of each matrix.
  kernels::Shortcuts shortcuts;
};

// The packed form of an operand: from load time, or else from a step that this adds.
PackedOperand packed_operand(const Op& op, size_t operand, Lowering& node);

}  // namespace forerun::cpu
