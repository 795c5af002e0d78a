// Moves data between the channels and the spatial axes of a channels-last tensor
// [batch, 1 to 3 spatial axes..., channels], in blocks with the same extent on each spatial axis.
#pragma once

#include <cstdint>

#include "graph/builder.h"

namespace forerun::import {

// How the deep tensor's channels are ordered.
enum class BlockOrder : uint8_t {
  blocks_first,    // [block..., channel]: TensorFlow's order, and ONNX's DCR.
  channels_first,  // [channel, block...]: PyTorch's pixel shuffle, and ONNX's CRD.
};

Value depth_to_space(Value x, int64_t block, BlockOrder order = BlockOrder::blocks_first);
Value space_to_depth(Value x, int64_t block, BlockOrder order = BlockOrder::blocks_first);

}  // namespace forerun::import
