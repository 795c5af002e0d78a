// Random operators. The stateless ones, and those with a seed, draw TensorFlow's own numbers.
#include "import/common/ops/philox.h"
#include "import/tensorflow/call.h"

namespace forerun::import::tensorflow {
namespace {

// An operator's stream, and the index of the operand after those that describe it.
struct Stream {
  Philox philox;
  size_t next;
};

bool is_seeded(const Call& in) { return (in.integer("seed", 0) | in.integer("seed2", 0)) != 0; }

// TensorFlow sets 256 blocks aside for each number that a run draws.
Philox own_stream(const Call& in, Value count) {
  return Philox::of_operator(in.integer("seed", 0), in.integer("seed2", 0), count * 256);
}

// (shape, ...)
Stream by_attributes(const Call& in) { return {own_stream(in, element_count(in[0])), 1}; }

// (shape, seeds, ...)
Stream by_seeds(const Call& in) { return {Philox::of_seeds(in[1]), 2}; }

// (shape, key, counter, algorithm, ...)
Stream by_key(const Call& in) {
  constexpr double three_fry = 2;
  if (in[3].number() == three_fry) unsupported("the ThreeFry generator is not supported");
  return {{in[1], slice(in[2], 0, 0, 2)}, 4};
}

DType float_type(const Call& in) { return in.dtype("dtype", DType::float32); }

template <Stream (*stream)(const Call&), Noise noise>
Value floats(const Call& in) {
  if (stream == by_attributes && !is_seeded(in)) {
    return cast(draw(noise, in[0], float_type(in)), float_type(in));
  }
  return stream(in).philox.noise(noise, in[0], float_type(in));
}

template <Stream (*stream)(const Call&)>
Value truncated(const Call& in) {
  return stream(in).philox.truncated_normal(in[0], float_type(in));
}

DType bits_of(DType dtype) { return size_of(dtype) == 8 ? DType::uint64 : DType::uint32; }

template <Stream (*stream)(const Call&)>
Value any_integers(const Call& in) {
  const DType dtype = in.dtype("dtype", DType::uint64);
  return cast(stream(in).philox.bits(in[0], bits_of(dtype)), dtype);
}

// (..., least, end)
template <Stream (*stream)(const Call&)>
Value integers(const Call& in) {
  const auto [philox, next] = stream(in);
  const Value least = in[next];
  const DType bits = bits_of(least.dtype());
  const Value range = cast(in[next + 1] - least, bits);
  return least + cast(map(Function::remainder, philox.bits(in[0], bits), range), least.dtype());
}

Value classes(const Call& in, const Philox& philox) {
  const Value drawn = philox.classes(refine(in[0], Ints(2, -1)), in[1]);
  return cast(drawn, in.dtype("output_dtype", DType::int64));
}

// (logits, count) Each row counts as two words for each draw, of which there are a multiple of 4.
Value multinomial(const Call& in) {
  return classes(in,
                 own_stream(in, as_scalar(extent_of(in[0], 0)) * ((as_int64(in[1]) + 3) / 4 * 8)));
}

Values key_and_counter(const Call& in) {
  constexpr double philox_number = 1;
  const Philox philox = Philox::of_seeds(in[0]);
  return {philox.key, philox.counter, in.builder().scalar(DType::int32, philox_number)};
}

}  // namespace

Operators random_operators() {
  static constexpr Operator operators[] = {
      {"Multinomial", multinomial},
      {"RandomStandardNormal", floats<by_attributes, Noise::normal>},
      {"RandomUniform", floats<by_attributes, Noise::uniform>},
      {"RandomUniformInt", integers<by_attributes>},
      {"StatelessMultinomial", [](const Call& in) { return classes(in, Philox::of_seeds(in[2])); }},
      {"StatelessRandomGetKeyCounter", key_and_counter},
      {"StatelessRandomGetKeyCounterAlg", key_and_counter},
      {"StatelessRandomNormal", floats<by_seeds, Noise::normal>},
      {"StatelessRandomNormalV2", floats<by_key, Noise::normal>},
      {"StatelessRandomUniform", floats<by_seeds, Noise::uniform>},
      {"StatelessRandomUniformFullInt", any_integers<by_seeds>},
      {"StatelessRandomUniformFullIntV2", any_integers<by_key>},
      {"StatelessRandomUniformInt", integers<by_seeds>},
      {"StatelessRandomUniformIntV2", integers<by_key>},
      {"StatelessRandomUniformV2", floats<by_key, Noise::uniform>},
      {"StatelessTruncatedNormal", truncated<by_seeds>},
      {"StatelessTruncatedNormalV2", truncated<by_key>},
      {"TruncatedNormal", truncated<by_attributes>},
  };
  return operators;
}

}  // namespace forerun::import::tensorflow
