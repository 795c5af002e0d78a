#include "import/common/ops/einsum.h"

#include <algorithm>
#include <optional>
#include <string>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/control_flow.h"

namespace forerun::import {
namespace {

// One character for each axis. An ellipsis is '.' in an equation, and the last few of
// `ellipsis_labels` once ranks are known.
using Labels = std::string;
constexpr std::string_view ellipsis_labels = "01234567";

struct Equation {
  std::vector<Labels> operands{1};
  std::optional<Labels> result;
};

struct Factor {
  Value value;
  Labels labels;
};

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

// Those of `labels` that are in `others`, or that are not.
Labels among(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](char label) { return !has(others, label); });
  return labels;
}
Labels without(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](char label) { return has(others, label); });
  return labels;
}

Labels distinct(const Labels& labels) {
  Labels result;
  for (const char label : labels) {
    if (!has(result, label)) result += label;
  }
  return result;
}

Equation parse(std::string_view text) {
  Equation equation;
  for (size_t at = 0; at < text.size(); ++at) {
    Labels& labels = equation.result ? *equation.result : equation.operands.back();
    const char next = text[at];
    if ((next >= 'a' && next <= 'z') || (next >= 'A' && next <= 'Z')) {
      labels += next;
    } else if (text.substr(at, 3) == "..." && !has(labels, '.')) {
      labels += '.';
      at += 2;
    } else if (text.substr(at, 2) == "->" && !equation.result) {
      equation.result.emplace();
      ++at;
    } else if (next == ',' && !equation.result) {
      equation.operands.emplace_back();
    } else if (next != ' ') {
      invalid("the equation \"{}\" is malformed at character {}", text, at + 1);
    }
  }
  return equation;
}

Labels expand_ellipsis(Labels labels, size_t axes) {
  if (const size_t at = labels.find('.'); at != Labels::npos) {
    labels.replace(at, 1, ellipsis_labels.substr(ellipsis_labels.size() - axes));
  }
  return labels;
}

// The factor's value with its axes in the given order, which names them all.
Value arrange(const Factor& factor, const Labels& order) {
  if (order == factor.labels) return factor.value;
  Ints axes;
  for (const char label : order) axes.push_back(static_cast<int64_t>(factor.labels.find(label)));
  return transpose(factor.value, axes);
}

// The same, with an axis of extent 1 for each label that the factor lacks.
Value align(const Factor& factor, const Labels& order) {
  Ints missing;
  for (int axis = 0; axis < std::ssize(order); ++axis) {
    if (!has(factor.labels, order[axis])) missing.push_back(axis);
  }
  const Value value = arrange(factor, among(order, factor.labels));
  return missing.empty() ? value : unsqueeze(value, missing);
}

Factor take_diagonals(Factor factor) {
  for (const char label : distinct(factor.labels)) {
    while (factor.labels.find(label) != factor.labels.rfind(label)) {
      const auto first = static_cast<int64_t>(factor.labels.find(label));
      const auto last = static_cast<int64_t>(factor.labels.rfind(label));
      const int64_t extent = factor.value.extent(first);
      if (extent != factor.value.extent(last)) {
        invalid("the axes labelled {} differ in the shape {}", label, factor.value.shape());
      }
      const Value pairs = merge_axes(move_axis(factor.value, last, first + 1), first, first + 2);
      factor.value = slice(pairs, first, 0, to_end, extent + 1);
      factor.labels.erase(last, 1);
    }
  }
  return factor;
}

Factor sum_all_but(const Factor& factor, const Labels& kept) {
  Ints axes;
  for (int axis = 0; axis < std::ssize(factor.labels); ++axis) {
    if (!has(kept, factor.labels[axis])) axes.push_back(axis);
  }
  if (axes.empty()) return factor;
  return {reduce(Reduction::sum, factor.value, axes), among(factor.labels, kept)};
}

// Makes one axis of the `count` axes from `first` on.
Value as_one_axis(Value x, int64_t first, int64_t count) {
  if (count == 0) return unsqueeze(x, {first});
  return count == 1 ? x : merge_axes(x, first, first + count);
}

// Whether MatMul can sum over `inner`: it takes float32, and does not broadcast along its depth.
bool suits_matmul(const Factor& a, const Factor& b, const Labels& inner) {
  const auto is_single = [](const Factor& factor, char label) {
    return factor.value.extent(static_cast<int64_t>(factor.labels.find(label))) == 1;
  };
  return !inner.empty() &&
         (a.value.dtype() == DType::float32 || a.value.dtype() == DType::float16) &&
         std::all_of(inner.begin(), inner.end(),
                     [&](char label) { return is_single(a, label) == is_single(b, label); });
}

// The product of two factors, summed over each label that is not `needed`.
Factor contract(Factor a, Factor b, const Labels& needed) {
  a = sum_all_but(a, needed + b.labels);
  b = sum_all_but(b, needed + a.labels);
  const Labels batch = among(among(needed, a.labels), b.labels);
  // The factor whose axes come first in the result gives the rows, which saves a transpose.
  const Labels own = without(among(needed, a.labels + b.labels), batch);
  if (!own.empty() && has(b.labels, own[0]) && !b.value.is_constant()) std::swap(a, b);

  const Labels inner = without(a.labels, needed);
  const Labels rows = without(a.labels, b.labels);
  const Labels columns = without(b.labels, a.labels);
  const Labels labels = batch + rows + columns;
  if (!suits_matmul(a, b, inner)) {
    return sum_all_but({align(a, labels + inner) * align(b, labels + inner), labels + inner},
                       labels);
  }

  const int64_t lead = std::ssize(batch);
  const Value left = arrange(a, batch + rows + inner);
  const Value right = arrange(b, batch + inner + columns);
  Value left_matrix = as_one_axis(left, lead + std::ssize(rows), std::ssize(inner));
  // Against a plain matrix, several axes of rows can stay as they are.
  const bool merges_rows = rows.empty() || (lead > 0 && rows.size() > 1);
  if (merges_rows) left_matrix = as_one_axis(left_matrix, lead, std::ssize(rows));
  const Value right_matrix =
      as_one_axis(as_one_axis(right, lead, std::ssize(inner)), lead + 1, std::ssize(columns));
  const Value product = matmul(left_matrix, right_matrix);
  if (!merges_rows && columns.size() == 1) return {product, labels};
  const Value shape =
      concat({extents_of(product, 0, lead), extents_of(left, lead, lead + std::ssize(rows)),
              extents_of(right, lead + std::ssize(inner))},
             0);
  return {reshape(product, shape), labels};
}

// The labels that occur once, in alphabetical order, after the ellipsis.
Labels implicit_result(const Equation& equation) {
  Labels all;
  for (const Labels& labels : equation.operands) all += labels;
  Labels result = without(distinct(all), ".");
  std::erase_if(result, [&](char label) { return all.find(label) != all.rfind(label); });
  std::sort(result.begin(), result.end());
  return "." + result;
}

Value evaluate(const Equation& equation, const Values& operands) {
  std::vector<Factor> factors;
  size_t ellipsis_axes = 0;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Labels& labels = equation.operands[i];
    const int64_t unnamed = operands[i].rank() - std::ssize(without(labels, "."));
    if (unnamed < 0 || (unnamed > 0 && !has(labels, '.'))) {
      invalid("the labels \"{}\" do not fit the shape {}", labels, operands[i].shape());
    }
    ellipsis_axes = std::max<size_t>(ellipsis_axes, unnamed);
    factors.push_back(take_diagonals({operands[i], expand_ellipsis(labels, unnamed)}));
  }
  const Labels result =
      expand_ellipsis(equation.result.value_or(implicit_result(equation)), ellipsis_axes);

  Factor product = factors[0];
  for (size_t i = 1; i < factors.size(); ++i) {
    Labels needed = result;
    for (size_t later = i + 1; later < factors.size(); ++later) needed += factors[later].labels;
    product = contract(product, factors[i], distinct(needed));
  }
  product = sum_all_but(product, result);
  if (product.labels.size() != result.size()) {
    invalid("the result's labels \"{}\" repeat, or are not those of the operands", result);
  }
  return arrange(product, result);
}

}  // namespace

Value einsum(std::string_view equation, const Values& operands) {
  const Equation parsed = parse(equation);
  if (parsed.operands.size() != operands.size()) {
    invalid("the equation \"{}\" takes {} operands, and {} are given", equation,
            parsed.operands.size(), operands.size());
  }
  const bool has_diagonal =
      std::any_of(parsed.operands.begin(), parsed.operands.end(),
                  [](const Labels& labels) { return distinct(labels) != labels; });
  return defer(
      operands, {}, [parsed](const Values& in) { return evaluate(parsed, in); },
      has_diagonal ? op::Deferred::shapes : op::Deferred::ranks);
}

}  // namespace forerun::import
