// Recognises the activations of a graph that are dequantised bytes.
#pragma once

#include <optional>
#include <vector>

#include "graph/builder.h"
#include "kernels/integer/levels.h"

namespace forerun::cpu {

// The levels of a Quantize or a Dequantize, if they are bytes', constant, and the same throughout.
std::optional<kernels::QuantParams> levels_of(Value scale, Value zero_point);

struct Quantized {
  Value bytes;
  kernels::QuantParams levels;
};

// The operand of the Dequantize that gives x, if it has such levels.
std::optional<Quantized> as_quantized(Value x);

using ChannelLevels = kernels::ByChannel<kernels::QuantParams>;

// As `levels_of`, but they may differ along the last axis of x.
std::optional<ChannelLevels> channel_levels_of(Value x, Value scale, Value zero_point);

// The operands of a Quantize or a Dequantize for those levels.
Values with_levels(Value x, const ChannelLevels& levels, DType dtype);

// The parts of x along its last axis, each with one set of levels, where it is joined from such. It
// may have been pooled, enlarged or transposed since. Otherwise none.
std::vector<Quantized> as_quantized_parts(Value x);

struct QuantizedChannels {
  Value bytes;
  ChannelLevels levels;
};
std::optional<QuantizedChannels> as_quantized_channels(Value x);

// Whether a value is a concatenation along its last axis, of parts with fixed extents there.
bool joins_channels(Value x);

}  // namespace forerun::cpu
