#include "forerun/sample.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "core/fail.h"

namespace forerun {
namespace {

// Five halvings of it are whole, as many networks for pictures need.
constexpr int64_t sample_extent = 32;

struct Range {
  float low;
  float end;
  bool whole;
};

Range range_for(const TensorInfo& input) {
  if (is_float(input.dtype)) return {-1, 1, false};
  const size_t size = size_of(input.dtype);
  if (input.dtype == DType::boolean || size > (input.quantization ? 2 : 1)) return {0, 2, true};
  const float count = size == 1 ? 256 : 65536;
  return is_unsigned(input.dtype) ? Range{0, count, true} : Range{-count / 2, count / 2, true};
}

// Common words, so that a vocabulary knows some of them.
Tensor sample_texts(const Shape& shape, std::mt19937_64& random) {
  static constexpr std::array words = {"the", "a", "and", "of", "is", "not", "good", "bad"};
  Tensor texts(DType::string, shape);
  for (std::string& text : texts.values<std::string>()) {
    text = words[random() % words.size()];
    for (uint64_t more = random() % 8; more > 0; --more)
      (text += ' ') += words[random() % words.size()];
  }
  return texts;
}

}  // namespace

Shape sample_shape(const TensorInfo& input) {
  if (!input.shape) misuse("the model does not state the shape of the input \"{}\"", input.name);
  Shape shape = *input.shape;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == Shape::free) shape[axis] = axis == 0 ? 1 : sample_extent;
  }
  return shape;
}

Tensor sample_input(const TensorInfo& input, const Shape& shape, uint64_t seed,
                    int64_t table_size) {
  std::mt19937_64 random(seed);
  if (input.dtype == DType::string) return sample_texts(shape, random);
  const Range range =
      table_size > 0 ? Range{0, static_cast<float>(table_size), true} : range_for(input);
  Tensor values(DType::float32, shape);
  for (float& value : values.values<float>()) {
    value = (range.end - range.low) * static_cast<float>(random() >> 41U) * 0x1p-23F;
    value = range.low + (range.whole ? std::floor(value) : value);
  }
  return values.cast(input.dtype);
}

}  // namespace forerun
