// The shape rules and lowerings of the ops that read compressed weights.
#include <algorithm>
#include <cstring>
#include <numeric>

#include "backends/cpu/language/compressed_weights.h"
#include "backends/cpu/lowerings.h"
#include "graph/ops/checks.h"
#include "graph/ops/unpack.h"
#include "kernels/compressed/product.h"

namespace forerun::cpu {
namespace {

// The indices of an operand, each checked against `extent`.
struct Indices {
  Indices(Lowering& node, size_t operand, int64_t limit, bool allow_negative)
      : buffer(node.input(operand)),
        count(node.input_shape(operand).count()),
        extent(limit),
        lowest(allow_negative ? -limit : 0),
        is_wide(node.input_dtype(operand) == DType::int64) {}

  void check(const Frame& frame) const {
    for (int64_t at = 0; at < count; ++at) {
      if (const int64_t index = raw(frame, at); index < lowest || index >= extent) {
        misuse("the index {} is out of range for an axis of {}", index, extent);
      }
    }
  }
  int64_t operator()(const Frame& frame, int64_t at) const {
    const int64_t index = raw(frame, at);
    return index < 0 ? index + extent : index;
  }
  int64_t raw(const Frame& frame, int64_t at) const {
    return is_wide ? frame.at<int64_t>(buffer)[at] : frame.at<int32_t>(buffer)[at];
  }

  Buffer buffer;
  int64_t count, extent, lowest;
  bool is_wide;
};

std::string label_of(std::string_view op, const kernels::CompressedLayout& layout) {
  constexpr std::string_view formats[] = {"float32", "float16", "bfloat16", "8-bit", "4-bit"};
  return fmt::format("{} ({} weights)", op, formats[static_cast<int>(layout.format)]);
}

// Its readers take the weights from the op itself.
void lower(const CompressedWeights& /*op*/, Lowering& /*node*/) {}

void lower(const CompressedLookup& op, Lowering& node) {
  const Indices rows(node, 0, op.table.layout.columns, op.allow_negative);
  const auto run = [=, table = op.table, y = node.output()](const Frame& frame) {
    rows.check(frame);
    const int64_t depth = table.layout.depth;
    frame.workers.for_ranges(rows.count, 32 * depth, [&](int64_t at, int64_t end, int /*part*/) {
      for (; at < end; ++at)
        read_column(table.matrix(), rows(frame, at), frame.at<float>(y) + at * depth);
    });
  };
  node.emit(run, 0, label_of("Gather", op.table.layout));
}

void lower(const ExpertProduct& op, Lowering& node) {
  const Shape &x_shape = node.input_shape(0), &y_shape = node.output_shape();
  const CompressedWeights& experts = op.experts;
  const int64_t depth = experts.layout.depth, columns = experts.layout.columns;
  const int64_t chosen = y_shape[1], pairs = y_shape[0] * chosen,
                most_rows = std::min<int64_t>(pairs, 192);
  const Strides x_strides =
      broadcast_strides(x_shape.slice(0, 2), {x_shape[1], 1}, y_shape.slice(0, 2));
  const Shape choices = node.input_shape(1);
  const Strides choice_strides = broadcast_strides(choices, {choices[1], 1}, y_shape.slice(0, 2));
  const Indices choice(node, 1, (*experts.type.shape)[0], true);
  const kernels::CompressedProduct largest{experts.matrix(), most_rows, experts.rounds};
  const Buffer x = node.input(0), y = node.output(), order = node.scratch(pairs * sizeof(int64_t));
  const Buffer a = node.scratch(most_rows * depth * sizeof(float));
  const Buffer c = node.scratch(most_rows * columns * sizeof(float));
  const Buffer scratch = node.scratch(largest.scratch_bytes());
  const auto run = [=](const Frame& frame) {
    choice.check(frame);
    const auto at = [&](int64_t pair, const Strides& strides) {
      return pair / chosen * strides[0] + pair % chosen * strides[1];
    };
    const auto expert_of = [&](int64_t pair) { return choice(frame, at(pair, choice_strides)); };
    const std::span<int64_t> sorted(frame.at<int64_t>(order), pairs);
    std::iota(sorted.begin(), sorted.end(), 0);
    std::ranges::sort(sorted, {}, [&](int64_t pair) { return std::pair(expert_of(pair), pair); });
    for (int64_t first = 0, rows = 0; first < pairs; first += rows) {
      const int64_t expert = expert_of(sorted[first]);
      for (rows = 0;
           rows < std::min(most_rows, pairs - first) && expert_of(sorted[first + rows]) == expert;
           ++rows) {
        std::copy_n(frame.at<float>(x) + at(sorted[first + rows], x_strides) * depth, depth,
                    frame.at<float>(a) + rows * depth);
      }
      const kernels::CompressedProduct product{.matrix = experts.matrix(expert),
                                               .rows = rows,
                                               .rounds = experts.rounds,
                                               .a = frame.at<float>(a),
                                               .c = frame.at<float>(c)};
      product(frame.at<std::byte>(scratch), frame.workers);
      for (int64_t row = 0; row < rows; ++row) {
        std::copy_n(product.c + row * columns, columns,
                    frame.at<float>(y) + sorted[first + row] * columns);
      }
    }
  };
  node.emit(run, 2.0 * static_cast<double>(y_shape.count() * depth),
            label_of("Experts", experts.layout));
}

void lower(const op::Unpack& op, Lowering& node) {
  const auto run = [op, count = node.input_shape(0).count(), x = node.input(0),
                    y = node.output()](const Frame& frame) {
    const int sign = op.is_signed ? 1 << (op.bits - 1) : 0, mask = (1 << op.bits) - 1;
    auto* to = frame.at<uint8_t>(y);
    for (const uint8_t byte : std::span(frame.at<const uint8_t>(x), count)) {
      for (int64_t shift = 0; shift < 8; shift += op.bits) {
        *to++ = static_cast<uint8_t>(((byte >> shift & mask) ^ sign) - sign);
      }
    }
  };
  node.emit(run);
}

}  // namespace

Types CompressedLookup::infer(const Operands& in) const {
  op::expect_indices(in[0]);
  Type result{DType::float32, in[0].shape};
  if (result.shape) result.shape->push_back(table.layout.depth);
  return {result};
}

Types ExpertProduct::infer(const Operands& in) const {
  const Shape x = op::expect_shape(in[0], {Shape::free, Shape::free, 1, experts.layout.depth},
                                   "the first factor");
  Shape result =
      broadcast_shapes(x.slice(0, 2), op::expect_rank(in[1], 2, "the tensor of experts"));
  result.append({1, experts.layout.columns});
  return {{DType::float32, result}};
}

void lower_compressed(const op::MatMul& op, const CompressedWeights& weights, Lowering& node) {
  const int64_t count = node.output_shape().count();
  const kernels::CompressedProduct planned{weights.matrix(), count / weights.layout.columns,
                                           weights.rounds, op.activation};
  node.keep(std::make_shared<CompressedWeights>(weights));
  const Buffer a = node.input(0), bias = node.input(2), residual = node.input(3);
  if (residual) node.overwrite(3);
  const Buffer c = node.output(), scratch = node.scratch(planned.scratch_bytes());
  const auto run = [=](const Frame& frame) {
    kernels::CompressedProduct product = planned;
    product.a = frame.at<float>(a);
    product.bias = frame.at<float>(bias);
    product.residual = frame.at<float>(residual);
    product.c = frame.at<float>(c);
    product(frame.at<std::byte>(scratch), frame.workers);
  };
  node.emit(run, 2.0 * static_cast<double>(count) * static_cast<double>(weights.layout.depth),
            label_of("MatMul", weights.layout));
}

LoweringTable compressed_lowerings() {
  static constexpr LoweringRow table[] = {row<CompressedWeights, lower>,
                                          row<CompressedLookup, lower>, row<ExpertProduct, lower>,
                                          row<op::Unpack, lower>};
  return table;
}

}  // namespace forerun::cpu
