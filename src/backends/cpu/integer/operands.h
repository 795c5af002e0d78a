// Recognises the weights and the whole numbers of a graph that are made from bytes.
#pragma once

#include <optional>

#include "graph/builder.h"
#include "kernels/integer/filter.h"

namespace forerun::cpu {

// An int32 value as bytes less a zero point, which may be absent.
struct Centered {
  Value bytes;
  Value zero_point;  // int32
};
std::optional<Centered> as_centered(Value x);

// Whether constant weights come from a Dequantize that allows a product in 8 bits with any operand.
bool is_dynamic_range(Value weights);

// The bytes behind the constant weights of a Conv or a MatMul, if each output has one scale and one
// zero point. int32 weights have a scale of 1.
std::optional<kernels::ByteFilter> as_filter(const Op& product, Value weights);

}  // namespace forerun::cpu
