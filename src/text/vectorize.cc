#include "text/vectorize.h"

#include <algorithm>

#include "core/strings.h"
#include "graph/ops/checks.h"
#include "text/editing.h"

namespace forerun::op {

Types VectorizeText::infer(const Operands& in) const {
  ngrams.check();
  const int64_t numbers = unknown + 1 + vocabulary->keys().count();
  if (result == sequence ? width < Shape::free : width < numbers) {
    invalid("the result has the width {}, and there are {} tokens", width, numbers);
  }
  Types types = for_each_string(in, result == sequence ? DType::int64 : DType::float32);
  if (types[0].shape) types[0].shape->push_back(width);
  return types;
}

Tensors VectorizeText::run(TensorSpan in) const {
  const text::ByteSet is_dropped = text::byte_set(dropped_bytes);
  const bool is_cut_off = result == sequence && width != Shape::free;
  Ints numbers, starts{0};
  int64_t longest = 0;
  text::Tokens tokens;
  for (const std::string& given : strings_of(in[0])) {
    const std::string clean = text::without_bytes(
        lowers ? text::change_case(given, text::Case::lower, text::CaseRules::ascii) : given,
        is_dropped);
    tokens.clear();
    splitter(clean, tokens);
    ngrams.for_each(tokens, [&](std::string_view run) {
      if (is_cut_off && std::ssize(numbers) - starts.back() == width) return;
      numbers.push_back(unknown + 1 + vocabulary->find(run));
    });
    longest = std::max(longest, std::ssize(numbers) - starts.back());
    starts.push_back(std::ssize(numbers));
  }

  Shape shape = in[0].shape();
  shape.push_back(width == Shape::free ? longest : width);
  Tensor y = Tensor::zeros(result == sequence ? DType::int64 : DType::float32, shape);
  for (int64_t row = 0; row < in[0].count(); ++row) {
    const std::span own(numbers.data() + starts[row], numbers.data() + starts[row + 1]);
    if (result == sequence) {
      std::ranges::copy(own, y.values<int64_t>().data() + row * shape.back());
      continue;
    }
    float* const bins = y.values<float>().data() + row * width;
    for (const int64_t number : own) bins[number] = result == counts ? bins[number] + 1 : 1;
  }
  return {y};
}

}  // namespace forerun::op
