// TFLite's random operators. With a seed they draw LiteRT's own numbers.
#include "graph/arithmetic.h"

#include "import/common/ops/philox.h"
#include "import/tensorflow/operators.h"
#include "import/tflite/operators.h"

namespace forerun::import::tflite {
namespace {

// Each run takes up the stream where the last one left it.
template <Noise noise>
Values random_numbers(Operator& op) {
  const auto& seeds = op.options<schema::Random>();
  const Value shape = op.raw(0);
  if (seeds.seed() == 0 && seeds.second_seed() == 0) return {draw(noise, shape, op.result_dtype())};
  return {Philox::of_operator(seeds.seed(), seeds.second_seed(), (element_count(shape) + 3) / 4)
              .noise(noise, shape, op.result_dtype())};
}

Values multinomial(Operator& op) {
  const auto& seeds = op.options<schema::Random>();
  return tensorflow::lower_operator("Multinomial",
                                    {{"seed", seeds.seed()}, {"seed2", seeds.second_seed()}},
                                    {op.real(0), op.raw(1)});
}

}  // namespace

std::span<const Row> random_operators() {
  static constexpr Row table[] = {
      {"MULTINOMIAL", multinomial},
      {"RANDOM_STANDARD_NORMAL", random_numbers<Noise::normal>},
      {"RANDOM_UNIFORM", random_numbers<Noise::uniform>},
  };
  return table;
}

}  // namespace forerun::import::tflite
