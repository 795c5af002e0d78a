// The ops that the CPU runs. Each file of this folder gives the table of those that it lowers.
#pragma once

#include <span>
#include <string_view>

#include "backends/cpu/lowering.h"

namespace forerun::cpu {

struct LoweringRow {
  std::string_view op;
  void (*lower)(const Op&, Lowering&);
};

// A row for the function `void lower(const T&, Lowering&)`: row<op::Softmax, lower>.
template <class T, void (*Lower)(const T&, Lowering&)>
inline constexpr LoweringRow row{T::name,
                                 [](const Op& op, Lowering& node) { Lower(*op.as<T>(), node); }};

using LoweringTable = std::span<const LoweringRow>;

LoweringTable compressed_lowerings();
LoweringTable convolution_lowerings();
LoweringTable elementwise_lowerings();
LoweringTable indexing_lowerings();
LoweringTable integer_lowerings();
LoweringTable movement_lowerings();
LoweringTable product_lowerings();
LoweringTable quantization_lowerings();
LoweringTable reduction_lowerings();
LoweringTable resampling_lowerings();
LoweringTable signal_lowerings();
LoweringTable tree_lowerings();

// Lowers a node by the row for its op.
void lower(const Op& op, Lowering& node);

}  // namespace forerun::cpu
