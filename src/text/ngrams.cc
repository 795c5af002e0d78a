#include "text/ngrams.h"

#include <algorithm>
#include <utility>

#include "core/numbers.h"
#include "core/strings.h"
#include "graph/ops/checks.h"
#include "text/ragged.h"

namespace forerun::text {

void Ngrams::check() const {
  constexpr int64_t widest = 1024;
  if (std::ssize(widths) > widest || pad_count > widest ||
      std::ranges::any_of(widths, [](int64_t width) { return width < 1 || width > widest; })) {
    unsupported("the widths of n-grams, their number and their pads must be from 1 to {}", widest);
  }
  if (keeps_short_rows && pad_count < 0)
    invalid("short rows are kept, and the pads are not counted");
}

void Ngrams::for_each(std::span<const std::string_view> row,
                      FunctionRef<void(std::string_view)> use) const {
  const int64_t length = std::ssize(row);
  const auto token = [&](int64_t index) -> std::string_view {
    return index < 0 ? left_pad : index < length ? row[index] : right_pad;
  };
  std::string run;
  const auto join = [&](int64_t first, int64_t width) {
    if (width == 1) return use(token(first));
    run = token(first);
    for (int64_t index = 1; index < width; ++index)
      run.append(separator).append(token(first + index));
    use(run);
  };
  bool has_any = false;
  for (const int64_t width : widths) {
    const int64_t pads = pad_count < 0 ? width - 1 : std::min(pad_count, width - 1);
    for (int64_t first = -pads; first + width <= length + pads; ++first) {
      join(first, width);
      has_any = true;
    }
  }
  if (keeps_short_rows && !has_any && length > 0) join(-pad_count, length + 2 * pad_count);
}

void NgramTree::add(std::span<const int64_t> run, int64_t column) {
  int64_t node = root;
  for (const int64_t token : run) {
    const auto [step, is_new] = steps_.try_emplace(node << 32 | token, std::ssize(columns_));
    if (is_new) columns_.push_back(none);
    node = step->second;
  }
  if (std::exchange(columns_[node], column) != none) invalid("an n-gram is listed twice");
}

int64_t NgramTree::next(int64_t node, int64_t token) const {
  const auto step = token < 0 ? steps_.end() : steps_.find(node << 32 | token);
  return step == steps_.end() ? none : step->second;
}

}  // namespace forerun::text

namespace forerun::op {

Types JoinNgrams::infer(const Operands& in) const {
  ngrams.check();
  expect_dtype(in[0], DType::string, "the input");
  expect_indices(in[1]);
  return {{DType::string, Shape{Shape::free}}, {DType::int64, expect_rank(in[1], 1, "the splits")}};
}

Tensors JoinNgrams::run(TensorSpan in) const {
  const std::span given = strings_of(in[0]);
  const std::vector<std::string_view> tokens(given.begin(), given.end());
  const Ints splits = text::checked_splits(in[1], in[0].count());
  Strings runs;
  Ints run_splits(splits.size());
  TextMeter meter;
  // Where no row has a token, TensorFlow gives no run of pads either.
  for (size_t row = 0; row + 1 < splits.size() && !tokens.empty(); ++row) {
    ngrams.for_each({tokens.data() + splits[row], tokens.data() + splits[row + 1]},
                    [&](std::string_view run) {
                      meter.add(sizeof(std::string) + run.size());
                      runs.emplace_back(run);
                    });
    run_splits[row + 1] = std::ssize(runs);
  }
  return {string_tensor(std::move(runs)), integer_tensor(run_splits)};
}

Types CountNgrams::infer(const Operands& in) const {
  expect_dtype(in[0], DType::int64, "the input");
  std::optional<Shape> shape = in[0].shape;
  if (shape) (*shape)[normalize_axis(-1, shape->rank())] = columns;
  return {{DType::float32, shape}};
}

Tensors CountNgrams::run(TensorSpan in) const {
  using text::NgramTree;
  Shape shape = in[0].shape();
  const int64_t length = std::exchange(shape[normalize_axis(-1, shape.rank())], columns);
  Tensor result = Tensor::zeros(DType::float32, shape);
  const int64_t rows = shape.count(0, shape.rank() - 1);
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t* const tokens = in[0].values<int64_t>().data() + row * length;
    float* const counts = result.values<float>().data() + row * columns;
    const auto count = [&](int64_t node) {
      if (tree->column(node) != NgramTree::none) ++counts[tree->column(node)];
    };
    for (int64_t first = 0; first < length; ++first) {
      const int64_t start = tree->next(NgramTree::root, tokens[first]);
      if (start == NgramTree::none) continue;
      count(start);
      for (int64_t step = 1; step - 1 <= most_skipped && first + step < length; ++step) {
        for (int64_t node = start, index = first + step; index < length; index += step) {
          node = tree->next(node, tokens[index]);
          if (node == NgramTree::none) break;
          count(node);
        }
      }
    }
  }
  return {result};
}

}  // namespace forerun::op
