// TFLite's random operators. With a seed they draw LiteRT's own numbers.
#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/common/ops/philox.h"
#include "import/tflite/operators.h"

namespace forerun::import::tflite {
namespace {

using schema::Code;

// Each run takes up the stream where the last one left it.
template <Noise noise>
Values random_numbers(Operator& op) {
  const auto& seeds = op.options<schema::Random>();
  const Value shape = op.raw(0);
  if (seeds.seed() == 0 && seeds.second_seed() == 0) return {draw(noise, shape, op.result_dtype())};
  return {Philox::of_operator(seeds.seed(), seeds.second_seed(), (element_count(shape) + 3) / 4)
              .noise(noise, shape, op.result_dtype())};
}

// (logits, count) Each row sets aside as many blocks as TensorFlow does for the whole batch.
Values multinomial(Operator& op) {
  const auto& seeds = op.options<schema::Random>();
  const Value rows = reshape(extent_of(op.real(0), 0), Ints{});
  const Value apart = rows * ((element_count(op.raw(1)) + 3) / 4 * (8 * 256));
  return {Philox::of_operator(seeds.seed(), seeds.second_seed(), rows * apart)
              .classes(op.real(0), op.raw(1), apart)};
}

constexpr Row table[] = {
    {Code::MULTINOMIAL, multinomial},
    {Code::RANDOM_STANDARD_NORMAL, random_numbers<Noise::normal>},
    {Code::RANDOM_UNIFORM, random_numbers<Noise::uniform>},
};

}  // namespace

std::span<const Row> random_operators() { return table; }

}  // namespace forerun::import::tflite
