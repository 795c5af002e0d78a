#include "text/editing.h"

#include <utility>

#include "core/numbers.h"
#include "core/strings.h"
#include "graph/ops/checks.h"

namespace forerun::op {

Types for_each_string(const Operands& in, DType result) {
  expect_dtype(in[0], DType::string, "the input");
  return {{result, in[0].shape}};
}

Types ChangeCase::infer(const Operands& in) const { return for_each_string(in, DType::string); }

Tensors ChangeCase::run(TensorSpan in) const {
  return {map_strings(in[0], [&](std::string_view x) { return text::change_case(x, to, rules); })};
}

Types StripBlanks::infer(const Operands& in) const { return for_each_string(in, DType::string); }

Tensors StripBlanks::run(TensorSpan in) const {
  return {map_strings(in[0], [](std::string_view x) { return std::string(without_blanks(x)); })};
}

Types ReplaceMatches::infer(const Operands& in) const {
  pattern.check_replacement(replacement);
  return for_each_string(in, DType::string);
}

Tensors ReplaceMatches::run(TensorSpan in) const {
  TextMeter meter;
  return {map_strings(in[0], [&](std::string_view x) {
    std::string result = pattern.replace(x, replacement, everywhere);
    meter.add(result.size());
    return result;
  })};
}

Types MatchWhole::infer(const Operands& in) const { return for_each_string(in, DType::boolean); }

Tensors MatchWhole::run(TensorSpan in) const {
  return {map_strings(in[0], [&](std::string_view x) { return pattern.matches_all_of(x); })};
}

Types MeasureStrings::infer(const Operands& in) const { return for_each_string(in, DType::int32); }

Tensors MeasureStrings::run(TensorSpan in) const {
  return {map_strings(in[0], [&](std::string_view x) {
    return static_cast<int32_t>(in_characters ? text::count_characters(x) : std::ssize(x));
  })};
}

Types Substring::infer(const Operands& in) const {
  expect_dtype(in[0], DType::string, "the input");
  expect_indices(in[1]);
  expect_indices(in[2]);
  return {{DType::string, broadcast_operands(in)}};
}

Tensors Substring::run(TensorSpan in) const {
  const Shape shape =
      broadcast_shapes(in[0].shape(), broadcast_shapes(in[1].shape(), in[2].shape()));
  const auto spread = [&](const Tensor& numbers) {
    Ints places = broadcast_places(numbers.shape(), shape);
    const Ints given = to_integers(numbers);
    for (int64_t& place : places) place = given[place];
    return places;
  };
  const auto skip = [&](std::string_view x, size_t offset, int64_t count) {
    return in_characters ? text::skip_characters(x, offset, count) : offset + count;
  };
  Tensor result(DType::string, shape);
  const std::span parts = result.values<std::string>();
  const Ints places = broadcast_places(in[0].shape(), shape);
  const Ints starts = spread(in[1]), lengths = spread(in[2]);
  TextMeter meter;
  for (int64_t index = 0; index < std::ssize(parts); ++index) {
    const std::string_view x = strings_of(in[0])[places[index]];
    const int64_t size = in_characters ? text::count_characters(x) : std::ssize(x);
    if (starts[index] < -size || starts[index] > size) {
      misuse("{} is {}, which has no position {}", element_place(shape, index), quoted_text(x),
             starts[index]);
    }
    const size_t first = skip(x, 0, starts[index] + (starts[index] < 0 ? size : 0));
    const int64_t length = lengths[index] < 0 ? size : std::min(lengths[index], size);
    parts[index] = x.substr(first, skip(x, first, length) - first);
    meter.add(parts[index].size());
  }
  return {result};
}

Types JoinAlong::infer(const Operands& in) const {
  Types types = for_each_string(in, DType::string);
  if (std::optional<Shape>& shape = types[0].shape)
    (*shape)[normalize_axis(axis, shape->rank())] = 1;
  return types;
}

Tensors JoinAlong::run(TensorSpan in) const {
  Shape shape = in[0].shape();
  const int along = normalize_axis(axis, shape.rank());
  const int64_t length = std::exchange(shape[along], 1);
  const int64_t inner = shape.count(along, shape.rank());
  Tensor result(DType::string, shape);
  const std::span joined = result.values<std::string>();
  const std::span pieces = strings_of(in[0]);
  TextMeter meter;
  for (int64_t index = 0; index < std::ssize(pieces); ++index) {
    std::string& target = joined[index / inner / length * inner + index % inner];
    meter.add(separator.size());
    if (index / inner % length > 0) target += separator;
    target += pieces[index];
  }
  return {result};
}

}  // namespace forerun::op
