#include "passes/loops/affine_form.h"

#include <algorithm>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/products.h"
#include "passes/match.h"

namespace forerun::passes {
namespace {

bool is_matrix(Value x) { return x.dtype() == DType::float32 && x.has_rank() && x.rank() == 2; }

// A constant that is the same in every row.
std::optional<AffineForm> constant_form(Value x, int64_t columns) {
  if (!x.is_constant() || !x.type().is_static()) return {};
  if (const std::optional<double> number = x.number()) {
    return AffineForm{.bias = std::vector<float>(columns, static_cast<float>(*number))};
  }
  if (x.shape().count() != columns || x.extent(-1) != columns) return {};
  return AffineForm{.bias = to_floats(x.tensor())};
}

std::optional<AffineForm> sum(std::optional<AffineForm> a, const std::optional<AffineForm>& b) {
  if (!a || !b || (a->rest && b->rest)) return {};
  a->products.insert(a->products.end(), b->products.begin(), b->products.end());
  for (size_t column = 0; column < a->bias.size(); ++column) a->bias[column] += b->bias[column];
  if (b->rest) a->rest = b->rest;
  return a;
}

std::optional<AffineForm> form_of(Value x, int64_t columns, int depth) {
  if (x.is_constant()) return constant_form(x, columns);
  if (!is_matrix(x) || x.extent(1) != columns || depth == 0) return {};
  const auto operand = [&](size_t index) { return form_of(x.operand(index), columns, depth - 1); };
  if (is_map(x, Function::add)) return sum(operand(0), operand(1));
  if (const std::optional<int64_t> first = first_sliced_column(x)) {
    const auto whole = form_of(x.operand(0), x.operand(0).extent(1), depth - 1);
    return whole ? whole->part(*first, columns) : std::nullopt;
  }
  AffineForm form{products_of(x), std::vector<float>(columns)};
  if (form.products.empty()) form.rest = x;
  return form.rest || !x.operand(2) ? form : sum(form, constant_form(x.operand(2), columns));
}

// The matrix that a filled one was given the shape of, or else the filled one itself.
Value model_of(Value filled) {
  if (filled.op<op::Broadcast>() == nullptr || !filled.operand(0).number()) return filled;
  Value shape = filled.operand(1);
  if (shape.op<op::Cast>() != nullptr && shape.dtype() == DType::int32) shape = shape.operand(0);
  const bool is_copied = shape.op<op::ShapeOf>() != nullptr && is_matrix(shape.operand(0));
  return is_copied ? shape.operand(0) : filled;
}

}  // namespace

Value BlockProduct::weights(int64_t columns) const {
  const Value upright = transposed ? transpose(matrix, {1, 0}) : matrix;
  return slice(slice(upright, 0, first_row, first_row + rows), 1, first_column,
               first_column + columns);
}

bool BlockProduct::has_weights_of(const BlockProduct& other) const {
  return transposed == other.transposed && first_row == other.first_row && rows == other.rows &&
         first_column == other.first_column && matrix.type() == other.matrix.type() &&
         (matrix == other.matrix || to_floats(matrix.tensor()) == to_floats(other.matrix.tensor()));
}

std::optional<AffineForm> AffineForm::of(Value x) {
  constexpr int deepest = 8;
  constexpr int64_t widest = 1 << 20;
  if (!is_matrix(x) || x.extent(1) < 1 || x.extent(1) > widest) return {};
  return form_of(x, x.extent(1), deepest);
}

std::optional<AffineForm> AffineForm::part(int64_t first, int64_t count) const {
  if (rest) return {};
  AffineForm form{products, {bias.begin() + first, bias.begin() + first + count}};
  for (BlockProduct& product : form.products) product.first_column += first;
  return form;
}

bool is_filled_with(Value x, float number) {
  if (x.op<op::Broadcast>() != nullptr) x = x.operand(0);
  if (!x.is_constant()) return false;
  const std::vector<float> numbers = to_floats(x.tensor());
  return std::all_of(numbers.begin(), numbers.end(), [=](float each) { return each == number; });
}

Undropped without_ones(Value x) {
  if (!is_map(x, Function::multiply) || !is_matrix(x)) return {x};
  const Value kept = x.operand(0), ones = x.operand(1);
  if (!is_matrix(kept) || kept.extent(1) != x.extent(1) || !is_filled_with(ones, 1)) return {x};
  const bool may_spread = ones.rank() == 2 && ones.extent(0) != 1 && kept.extent(0) <= 1;
  const Value spread = may_spread ? model_of(ones) : kept;
  return {kept, spread == kept ? Value() : spread};
}

std::optional<int64_t> first_sliced_column(Value x) {
  const auto* slice = x.op<op::Slice>();
  if (slice == nullptr || !is_matrix(x) || x.extent(1) < 1 || slice->axes.size() != 1 ||
      normalize_axis(slice->axes[0], 2) != 1 || slice->steps[0] != 1 ||
      x.operand(0).extent(1) == Shape::free || !x.operand(1).is_constant()) {
    return {};
  }
  return op::Slice::resolve(x.operand(0).extent(1), x.operand(1).integers()[0], to_end, 1).first;
}

std::vector<BlockProduct> products_of(Value x) {
  const auto* product = x.op<op::MatMul>();
  if (product == nullptr || product->transpose_a || product->activation != Function{} ||
      x.operand(3) || !is_matrix(x.operand(0)) || !is_matrix(x.operand(1)) ||
      !x.operand(1).is_constant() || !x.operand(1).type().is_static()) {
    return {};
  }
  const auto [source, spread] = without_ones(x.operand(0));
  const int64_t rows = x.operand(1).extent(product->transpose_b ? 1 : 0);
  const BlockProduct whole{source, x.operand(1), product->transpose_b, 0, rows, 0, spread};
  const auto* joined = source.op<op::Concat>();
  if (joined == nullptr || normalize_axis(joined->axis, 2) != 1 ||
      source.producer()->inputs.size() != 2) {
    return {whole};
  }
  const int64_t left = source.operand(0).extent(1);
  const int64_t right = source.operand(1).extent(1);
  const int64_t cut = left != Shape::free ? left : rows - right;
  if (cut <= 0 || cut >= rows) return {whole};
  return {{source.operand(0), whole.matrix, whole.transposed, 0, cut, 0, spread},
          {source.operand(1), whole.matrix, whole.transposed, cut, rows - cut}};
}

}  // namespace forerun::passes
