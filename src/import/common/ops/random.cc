#include "import/common/ops/random.h"

#include <atomic>

#include "graph/arrange.h"
#include "graph/ops/control.h"

namespace forerun::import {

// Passes neither fold a Custom node nor take it out of a loop. Its count of draws is not model
// state, as runs that have state take turns.
Value draw(Noise noise, Value shape, DType dtype, uint32_t seed) {
  if (!is_float(dtype)) invalid("random numbers are floats, not {}", dtype);
  if (dtype == DType::float16) dtype = DType::float32;
  Builder& builder = shape.builder();
  const Type type = broadcast(builder.scalar(dtype, 0), shape).type();

  constexpr uint64_t odd_step = 0xd1342543de82ef95;
  const uint64_t stream = uint64_t{seed} << 32 | static_cast<uint32_t>(builder.mark());
  const auto next_seed = std::make_shared<std::atomic<uint64_t>>(stream * odd_step);
  const auto compute = [=](std::span<const Tensor> in) {
    const Shape extents(to_integers(in[0]));
    if (!extents.is_static()) misuse("random numbers cannot have the shape {}", extents);
    return std::vector{generate(noise, extents, dtype, (*next_seed)++)};
  };
  return apply(op::Custom{{type}, compute}, {shape});
}

}  // namespace forerun::import
