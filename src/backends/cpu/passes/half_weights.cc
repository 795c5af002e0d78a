#include "backends/cpu/passes/half_weights.h"

#include <algorithm>
#include <map>

#include "backends/cpu/backend.h"
#include "backends/cpu/lowerings.h"
#include "graph/ops/checks.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/products.h"
#include "graph/rewrite.h"
#include "kernels/gemm/half_matrix.h"

namespace forerun::cpu {
namespace {

// Smaller or narrower weights gain nothing, and with more rows the arithmetic takes the time.
constexpr int64_t least_weights = 16 << 10, least_columns = 48, most_rows = 3;

// (x, bias?) A MatMul by a constant matrix.
struct HalfProduct {
  static constexpr std::string_view name = "HalfProduct";
  static constexpr Folding folding = Folding::never;
  kernels::HalfMatrix matrix;
  std::shared_ptr<std::byte> packed;
  Function activation;

  Types infer(const Operands& in) const {
    Shape shape = *in[0].shape;
    shape.back() = matrix.depth;
    op::expect_shape(in[0], shape, "the first factor");
    shape.back() = matrix.columns;
    return {{DType::float32, shape}};
  }
};

// A free batch counts as 1, and a free length of sequences as many.
bool has_few_rows(Value x) {
  if (!x.has_rank() || x.rank() == 0) return false;
  Shape rows = x.shape().slice(0, x.rank() - 1);
  if (rows.rank() > 0 && rows[0] == Shape::free) rows[0] = 1;
  return rows.is_static() && rows.count() <= most_rows;
}

void lower(const HalfProduct& op, Lowering& node) {
  const int64_t rows = node.output_shape().count() / op.matrix.columns;
  node.emit(
      [=, x = node.input(0), bias = node.input(1), y = node.output()](const Frame& frame) {
        op.matrix.multiply(
            {frame.at<float>(x), rows, reinterpret_cast<const Half*>(op.packed.get()),
             frame.at<float>(bias), op.activation, frame.at<float>(y)},
            frame.workers);
      },
      2.0 * static_cast<double>(node.output_shape().count() * op.matrix.depth),
      "MatMul (float16 weights)");
}

}  // namespace

Graph keep_half_weights(Graph graph, WeightMemory& memory) {
  const auto is_half = [](const ValueInfo& value) { return value.type.dtype == DType::float16; };
  if (!kernels::HalfMatrix::is_fast() ||
      std::none_of(graph.values.begin(), graph.values.end(), is_half)) {
    return graph;
  }
  std::map<std::pair<ValueId, bool>, std::shared_ptr<std::byte>> done;
  return rewrite(graph, evaluate, [&](const Site& site) -> Values {
    const auto* product = site.op<op::MatMul>();
    const Value x = site[0], weights = site[1];
    if (product == nullptr || product->transpose_a || site[3] || x.dtype() != DType::float32 ||
        x.is_constant() || !has_few_rows(x) || !weights.is_constant() || weights.rank() != 2 ||
        weights.op<op::Cast>() == nullptr || weights.operand(0).dtype() != DType::float16) {
      return {};
    }
    const Matrices stored = *Matrices::of(*product, 1, weights.shape());
    if (stored.columns < least_columns || weights.shape().count() < least_weights) return {};
    const kernels::HalfMatrix matrix{stored.depth, stored.columns};
    std::shared_ptr<std::byte>& packed = done[{weights.id(), product->transpose_b}];
    if (packed == nullptr) {
      packed = memory.take(matrix.packed_bytes());
      matrix.pack(weights.operand(0).tensor().values<Half>().data(), stored.depth_stride,
                  stored.column_stride, reinterpret_cast<Half*>(packed.get()));
    }
    return site.builder.add(HalfProduct{matrix, packed, product->activation}, {x, site[2]});
  });
}

LoweringTable half_weight_lowerings() {
  static constexpr LoweringRow table[] = {row<HalfProduct, lower>};
  return table;
}

}  // namespace forerun::cpu
