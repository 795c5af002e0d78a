#include "import/onnx/microsoft/blocks.h"

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/compressed.h"
#include "graph/ops/products.h"
#include "import/onnx/operators.h"
#include "import/onnx/tensors.h"

namespace forerun::import::onnx {
namespace {

// ONNX Runtime rounds the other factor to 8 bits at this level, and at no other on a CPU.
constexpr int64_t int8_accuracy = 4;

Results lower_matmul_n_bits(const Call& node) {
  node.refuse_inputs({4});
  if (node.integer("weight_prepacked", 0) != 0) {
    unsupported("weights that are packed for CUDA are not supported; export the model for the CPU");
  }
  const PackedBlocks blocks{node[1],
                            node[2],
                            node[3],
                            node.integer("bits", 4),
                            node.integer("block_size"),
                            node.integer("accuracy_level", 0) == int8_accuracy};
  const Value weights = blocks.dequantized({node.integer("N"), node.integer("K")});
  const auto wide = [](Value x) { return x ? cast(x, DType::float32) : x; };
  return cast(apply(op::MatMul{.transpose_b = true}, {wide(node[0]), weights, wide(node[5])}),
              node[0].dtype());
}

Results lower_gather_block_quantized(const Call& node) {
  const int64_t block = node.integer("block_size", 128), bits = node.integer("bits", 4);
  const int64_t axis = node.integer("quantize_axis", 1);
  const auto narrow = [](Value x) { return x.op<Wrapped>() != nullptr ? x.operand(0) : x; };
  Value table;
  if (narrow(node[0]) != node[0]) {
    table = dequantize_blocks(narrow(node[0]), node[2], narrow(node[3]), axis, block);
  } else {
    Shape shape = node[0].shape();
    if (normalize_axis(axis, shape.rank()) != shape.rank() - 1 || bits < 1) {
      unsupported("packed blocks must run along the last axis");
    }
    shape.back() = checked_multiply(shape.back(), 8 / bits);
    table = PackedBlocks{node[0], node[2], node[3], bits, block}.dequantized(shape);
  }
  return cast(gather(table, node[1], node.integer("gather_axis", 0)), node[2].dtype());
}

}  // namespace

Value PackedBlocks::dequantized(const Shape& shape) const {
  if (bits != 2 && bits != 4 && bits != 8)
    unsupported("weights of {} bits are not supported", bits);
  if (block < 1 || !shape.is_static() || shape.count() == 0 || !bytes.type().is_static()) {
    invalid("weights of shape {} cannot be in blocks of {}", shape, block);
  }
  const int64_t rows = shape.count(0, shape.rank() - 1), blocks = divide_up(shape.back(), block);
  const auto with_columns = [&](int64_t columns) {
    Shape result = shape;
    result.back() = columns;
    return result;
  };
  const auto unpacked = [&](Value x) {
    return unpack_integers(x, bits, false,
                           with_columns(checked_multiply(x.shape().count(), 8 / bits) / rows));
  };
  const auto by_block = [&](Value x) {
    const Shape target = with_columns(blocks);
    return reshape(x, x.builder().integers({target.begin(), target.end()}));
  };
  const auto first = [](Value x, int64_t count) {
    return x.extent(-1) > count ? slice(x, -1, 0, count) : x;
  };
  const Value zeros = !zero_points ? bytes.builder().scalar(DType::uint8, 1 << (bits - 1))
                      : zero_points.dtype() == DType::uint8 ? first(unpacked(zero_points), blocks)
                                                            : by_block(zero_points);
  const Value all =
      dequantize_blocks(unpacked(bytes), by_block(scales), zeros, -1, block, dynamic_range);
  if (all.extent(-1) < shape.back())
    invalid("the weights have shape {}, expected {}", all.shape(), shape);
  return first(all, shape.back());
}

Operators microsoft_block_operators() {
  static constexpr Operator table[] = {
      {"GatherBlockQuantized", lower_gather_block_quantized, "", opens_wrapped},
      {"MatMulNBits", lower_matmul_n_bits},
  };
  return table;
}

}  // namespace forerun::import::onnx
