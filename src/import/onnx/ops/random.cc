// The operators that draw random numbers.
#include "import/common/ops/random.h"

#include <bit>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/common/ops/multinomial.h"
#include "import/onnx/operators.h"
#include "import/onnx/tensors.h"

namespace forerun::import::onnx {
namespace {

DType result_dtype(const Call& node) {
  if (node.has("dtype")) return dtype_from(node.integer("dtype"));
  return node[0] ? node[0].dtype() : DType::float32;
}

std::optional<uint64_t> seed_of(const Call& node) {
  if (!node.has("seed")) return {};
  return std::bit_cast<uint32_t>(node.real("seed", 0));
}

// offset + scale * noise, in the shape of the operand if there is one.
Value spread(const Call& node, Noise noise, double offset, double scale) {
  const Value shape = node[0] ? shape_of(node[0]) : node.builder().integers(node.integers("shape"));
  const DType dtype = result_dtype(node);
  return cast(draw(noise, shape, dtype, seed_of(node)) * scale + offset, dtype);
}

Results lower_normal(const Call& node) {
  return spread(node, Noise::normal, node.real("mean", 0), node.real("scale", 1));
}

Results lower_uniform(const Call& node) {
  const double low = node.real("low", 0);
  return spread(node, Noise::uniform, low, node.real("high", 1) - low);
}

Results lower_bernoulli(const Call& node) {
  const Value u = draw(Noise::uniform, shape_of(node[0]), node[0].dtype(), seed_of(node));
  return cast(less(u, cast(node[0], u.dtype())), result_dtype(node));
}

Results lower_multinomial(const Call& node) {
  const Value count = node.builder().integers({node.integer("sample_size", 1)});
  const DType dtype = node.has("dtype") ? result_dtype(node) : DType::int32;
  return cast(multinomial(node[0], count, seed_of(node)), dtype);
}

Results lower_dropout(const Call& node) {
  if (node.integer("is_test", 1) == 0) unsupported("training with is_test = 0 is not supported");
  const Value x = node[0];
  if (!node[2] || node[2].number() == 0.0 || node[1].number() == 0.0) {
    if (!node.wants(1)) return x;
    const DType mask = node.version() >= 10 ? DType::boolean : x.dtype();
    return {x, broadcast(node.builder().scalar(mask, 1), shape_of(x))};
  }
  std::optional<uint64_t> seed;
  if (node.has("seed")) seed = node.integer("seed");
  const Value u = draw(Noise::uniform, shape_of(x), x.dtype(), seed);
  const Value ratio = node[1] ? cast(node[1], u.dtype()) : node.builder().scalar(u.dtype(), 0.5);
  const Value rate = reshape(select(node[2], ratio, 0), Ints{});
  const Value kept = greater_equal(u, rate);
  return {x * cast(cast(kept, u.dtype()) / (1 - rate), x.dtype()), kept};
}

}  // namespace

Operators random_operators() {
  static constexpr Operator table[] = {
      {"Bernoulli", lower_bernoulli},       {"Dropout", lower_dropout, "ratio seed"},
      {"Multinomial", lower_multinomial},   {"RandomNormal", lower_normal},
      {"RandomNormalLike", lower_normal},   {"RandomUniform", lower_uniform},
      {"RandomUniformLike", lower_uniform},
  };
  return table;
}

}  // namespace forerun::import::onnx
