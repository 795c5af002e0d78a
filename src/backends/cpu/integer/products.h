// Turns convolutions and matrix products on bytes into `IntegerProduct`.
#pragma once

#include <map>
#include <memory>
#include <tuple>

#include "backends/cpu/integer/activations.h"
#include "backends/cpu/integer/operands.h"
#include "backends/cpu/integer/ops.h"
#include "backends/cpu/weights.h"
#include "graph/ops/products.h"
#include "graph/rewrite.h"

namespace forerun::cpu {

// Each function gives the new value, or none where the integer kernels do not apply.
class ProductBuilder {
 public:
  explicit ProductBuilder(WeightMemory& memory) : memory_(memory) {}

  // The node at `site`, with its own float32 or int32 result.
  Value product(const Site& site);
  // The depthwise Conv that gives `conv`, with a result of bytes. `rounding` holds its activation.
  Value depthwise(Value conv, const kernels::Rounding& rounding, DType dtype);
  // The Recurrent at `site`, with its dynamic-range weights kept as bytes.
  Values recurrent(const Site& site);

 private:
  Value sum_of_parts(const Site& site);
  Value fitted_depthwise(const Site& site);
  Value depthwise(op::Conv conv, Value weights, Value bias,
                  const kernels::DepthwiseLayer::Form& form, DType dtype, Values operands);
  std::shared_ptr<const kernels::ByteMatrices> byte_matrices(Value weights, int64_t columns);
  // `weights` themselves where they cannot be bytes.
  Value byte_weights(const op::Recurrent& op, size_t operand, Value weights);
  // Of all inputs, unless some are named.
  std::shared_ptr<const kernels::PackedFilter> packed(const Op& op, Value weights,
                                                      std::optional<uint8_t> x_zero,
                                                      kernels::Interval inputs = {});
  Values fitted(Value x, bool by_row);

  WeightMemory& memory_;
  // By the weights, the groups, the one flag of the op that bears on their layout, and the inputs.
  std::map<std::tuple<ValueId, int64_t, bool, int64_t, int64_t>,
           std::shared_ptr<const kernels::PackedFilter>>
      filters_;
  std::map<std::pair<ValueId, bool>, Values> fitted_;
  std::map<ValueId, std::vector<Quantized>> parts_;
};

// The `IntegerProduct` that gives `product`, once `change` has been made to a copy of its layer. It
// gives none if `change` gives false.
Value with_layer(Value product, DType dtype, Value residual,
                 FunctionRef<bool(kernels::IntegerLayer&)> change);

}  // namespace forerun::cpu
