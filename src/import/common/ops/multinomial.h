// Draws classes at random by their weights.
#pragma once

#include <cstdint>
#include <optional>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/common/ops/random.h"

namespace forerun::import {

// `count` int64 classes for each row of `logits` [batch, classes], the logarithms of weights that
// need not sum to 1. `count` has one element.
inline Value multinomial(Value logits, Value count, std::optional<uint64_t> seed = {},
                         bool with_replacement = true) {
  count = reshape(cast(count, DType::int64), Ints{1});
  // The largest logit after adding Gumbel noise has the wanted distribution, and the next largest
  // has that of the classes which remain.
  const auto with_noise = [&](Value x, Value shape) {
    const Value uniform = draw(Noise::uniform, shape, x.dtype(), seed);
    const Value above_zero = maximum(uniform, 1e-30);
    return cast(x, uniform.dtype()) - map(Function::log, -map(Function::log, above_zero));
  };
  if (!with_replacement) {
    return logits.builder().add(op::TopK{}, {with_noise(logits, shape_of(logits)), count})[1];
  }
  const Value shape = concat({extent_of(logits, 0), count, extent_of(logits, 1)}, 0);
  return apply(op::ArgReduce{}, {with_noise(unsqueeze(logits, {1}), shape)});
}

}  // namespace forerun::import
