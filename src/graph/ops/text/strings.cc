#include "graph/ops/text/strings.h"

#include <algorithm>
#include <numeric>

#include "core/strings.h"
#include "graph/graph.h"
#include "graph/ops/checks.h"

namespace forerun::op {
namespace {

void expect_strings(const Operands& in, size_t first = 0) {
  for (size_t index = first; index < in.size(); ++index) {
    expect_dtype(in[index], DType::string, "an operand");
  }
}

}  // namespace

std::optional<Shape> broadcast_operands(const Operands& in) {
  Shape shape;
  for (size_t index = 0; index < in.size(); ++index) {
    if (!in[index].shape) return std::nullopt;
    shape = broadcast_shapes(shape, *in[index].shape);
  }
  return shape;
}

Ints broadcast_places(const Shape& from, const Shape& to) {
  Ints places(to.count());
  if (places.empty()) return places;
  const Strides steps = broadcast_strides(from, row_major_strides(from), to);
  int64_t filled = 1;
  for (int axis = to.rank() - 1; axis >= 0; filled *= to[axis--]) {
    for (int64_t index = filled; index < filled * to[axis]; ++index) {
      places[index] = places[index - filled] + steps[axis];
    }
  }
  return places;
}

Types NumberStrings::infer(const Operands& in) const {
  expect_strings(in);
  Types types;
  for (size_t index = 0; index < in.size(); ++index) {
    types.push_back({DType::int64, in[index].shape});
  }
  return types;
}

Tensors NumberStrings::run(TensorSpan in) const {
  Tensors results;
  int64_t next = 1;
  for (const Tensor& part : in) {
    const std::span numbers = results.emplace_back(DType::int64, part.shape()).values<int64_t>();
    std::iota(numbers.begin(), numbers.end(), next);
    next += part.count();
  }
  return results;
}

Types TakeStrings::infer(const Operands& in) const {
  expect_dtype(in[0], DType::int64, "the numbers of strings");
  expect_strings(in, 1);
  return {{DType::string, in[0].shape}};
}

Tensors TakeStrings::run(TensorSpan in) const {
  Ints ends{1};  // Of the numbers of each operand.
  for (const Tensor& part : in.subspan(1)) ends.push_back(ends.back() + part.count());
  Tensor result(DType::string, in[0].shape());
  std::string* next = result.values<std::string>().data();
  TextMeter meter;
  for (const int64_t number : in[0].values<int64_t>()) {
    const size_t part = std::ranges::upper_bound(ends, number) - ends.begin();
    if (part == ends.size()) invalid("there is no string number {}", number);
    if (part > 0) *next = static_cast<std::string*>(in[part].data())[number - ends[part - 1]];
    meter.add(next++->size());
  }
  return {result};
}

Tensors ReshapeStrings::run(TensorSpan in) const {
  const ValueInfo x{Type::of(in[0])};
  const ValueInfo shape{Type::of(in.back()), in.back(), true};
  const ValueInfo* operands[] = {&x, &shape};
  return {in[0].view(*reshape.infer(Operands({operands, in.size()}))[0].shape)};
}

Types CompareStrings::infer(const Operands& in) const {
  expect_strings(in);
  return {{DType::boolean, broadcast_operands(in)}};
}

Tensors CompareStrings::run(TensorSpan in) const {
  Tensor result(DType::boolean, broadcast_shapes(in[0].shape(), in[1].shape()));
  if (in[1].count() == 1 && comparison == Function::equal) {  // The test for a mask.
    const std::string_view mask = strings_of(in[1])[0];
    std::ranges::transform(strings_of(in[0]), result.values<bool>().begin(),
                           [&](std::string_view x) { return x == mask; });
    return {result};
  }
  const Ints lefts = broadcast_places(in[0].shape(), result.shape());
  const Ints rights = broadcast_places(in[1].shape(), result.shape());
  const std::span left = strings_of(in[0]), right = strings_of(in[1]);
  std::ranges::transform(lefts, rights, result.values<bool>().begin(), [&](int64_t a, int64_t b) {
    if (comparison == Function::less) return left[a] < right[b];
    if (comparison == Function::less_equal) return left[a] <= right[b];
    return (left[a] == right[b]) == (comparison == Function::equal);
  });
  return {result};
}

Types JoinStrings::infer(const Operands& in) const {
  expect_strings(in);
  return {{DType::string, broadcast_operands(in)}};
}

Tensors JoinStrings::run(TensorSpan in) const {
  Shape shape;
  for (const Tensor& part : in) shape = broadcast_shapes(shape, part.shape());
  Tensor result(DType::string, shape);
  TextMeter meter;
  for (const Tensor& part : in) {
    const std::span pieces = strings_of(part);
    const std::string_view before = &part == in.data() ? std::string_view() : separator;
    std::string* next = result.values<std::string>().data();
    for (const int64_t place : broadcast_places(part.shape(), shape)) {
      meter.add(before.size() + pieces[place].size());
      next++->append(before).append(pieces[place]);
    }
  }
  return {result};
}

}  // namespace forerun::op
