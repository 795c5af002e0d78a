// What early files hold: operators as they were before opset 7, and experimental ones that ONNX has
// since dropped.
#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/onnx/operators.h"
#include "import/onnx/ops/axes.h"
#include "import/onnx/tensors.h"

namespace forerun::import::onnx {
namespace {

// Operand 1 with its first axis at `axis` of operand 0.
Value aligned(const Call& node, int64_t axis) {
  const int rank = node[0].rank();
  const int after = rank - normalize_axis(axis, rank) - node[1].rank();
  if (after < 0) invalid("{} does not fit {} from axis {}", node[1].type(), node[0].type(), axis);
  return with_trailing_axes(node[1], after);
}

template <Function::Kind kind, bool swapped = false>
Results early_binary(const Call& node) {
  const bool placed = node.flag("broadcast") && node.has("axis");
  const Value second = placed ? aligned(node, node.integer("axis")) : node[1];
  return swapped ? map(kind, second, node[0]) : map(kind, node[0], second);
}

template <Function::Kind kind, bool swapped = false>
Results comparison(const Call& node) {
  return node.when(ranks, early_binary<kind, swapped>, {DType::boolean});
}

// A vector of slopes lies along the channels.
Results lower_prelu(const Call& node) {
  const bool by_channel = node[0].rank() > 1 && node[1].rank() == 1;
  return map(Function::prelu, node[0], by_channel ? aligned(node, 1) : node[1]);
}

Results lower_early_concat(const Call& node) {
  return concat(node.inputs(), node.integer("axis", 1));
}

// Caffe2's dense layers were written without the Flatten that they imply.
Results lower_early_gemm(const Call& node) {
  const auto matrix = [](Value x) { return x.rank() > 2 ? merge_axes(x, 1) : x; };
  return lower_as("Gemm", node.with({matrix(node[0]), matrix(node[1]), node[2]}));
}

Results lower_early_reshape(const Call& node) {
  const Value shape = node.has("shape") ? node.builder().integers(node.integers("shape")) : node[1];
  return lower_as("Reshape", node.with({node[0], shape}));
}

Results lower_early_tile(const Call& node) {
  node.refuse_inputs({2});
  return lower_as("Tile", node);
}

Results lower_upsample(const Call& node) {
  if (node.has("scales")) return lower_as("Upsample", node);
  const std::vector<float> scales{1, 1, node.real("height_scale"), node.real("width_scale")};
  return lower_as("Upsample", node.with({node[0], real_vector(node.builder(), scales)}));
}

Results lower_affine(const Call& node) {
  return node[0] * node.real("alpha", 1) + node.real("beta", 0);
}

Results lower_scale(const Call& node) { return node[0] * node.real("scale", 1); }

Results lower_image_scaler(const Call& node) {
  const Value scaled = lower_scale(node)[0];
  if (!node.has("bias")) return scaled;
  const Value bias = cast(real_vector(node.builder(), node.reals("bias")), scaled.dtype());
  return scaled + with_trailing_axes(bias, 2);
}

template <Function::Kind kind>
Results stretched(const Call& node) {
  return map(kind, node[0] * node.real("beta")) * node.real("alpha");
}

// The border is left, top, right, bottom. A `scale` is the height and the width that are kept.
Results lower_crop(const Call& node) {
  const Ints border = node.integers("border");
  const Ints kept = node.integers("scale");
  if (border.size() != 4 || (!kept.empty() && kept.size() != 2)) {
    invalid("the border {} and the scale {} do not fit a picture", list_text(border),
            list_text(kept));
  }
  Value x = node[0];
  for (const int axis : {2, 3}) {
    const int64_t start = border[3 - axis];
    const int64_t extent = x.extent(axis);
    const int64_t size =
        kept.empty() ? extent - checked_add(start, border[5 - axis]) : kept[axis - 2];
    if (start < 0 || size < 0 || size > extent - start) {
      invalid("{} cells from {} on leave axis {} of {}", size, start, axis, node[0].type());
    }
    x = slice(x, axis, start, start + size);
  }
  return x;
}

Results lower_constant_fill(const Call& node) {
  Builder& builder = node.builder();
  const Value leading = !node[0]                      ? builder.integers(node.integers("shape"))
                        : node.flag("input_as_shape") ? cast(node[0], DType::int64)
                                                      : shape_of(node[0]);
  return broadcast(builder.scalar(dtype_from(node.integer("dtype", 1)), node.real("value", 0)),
                   concat({leading, builder.integers(node.integers("extra_shape"))}, 0));
}

constexpr Operator early[] = {
    {"Add", early_binary<Function::add>, "axis", ranks},
    {"And", early_binary<Function::bit_and>, "axis", ranks},
    {"Concat", lower_early_concat},
    {"Div", early_binary<Function::divide>, "axis", ranks},
    {"Equal", comparison<Function::equal>, "axis"},
    {"Gemm", lower_early_gemm, "broadcast", ranks},
    {"Greater", comparison<Function::less, true>, "axis"},
    {"Less", comparison<Function::less>, "axis"},
    {"Mul", early_binary<Function::multiply>, "axis", ranks},
    {"Or", early_binary<Function::bit_or>, "axis", ranks},
    {"PRelu", lower_prelu, "", ranks},
    {"Pow", early_binary<Function::power>, "axis", ranks},
    {"Reshape", lower_early_reshape},
    {"Sub", early_binary<Function::subtract>, "axis", ranks},
    {"Tile", lower_early_tile},
    {"Upsample", lower_upsample},
    {"Xor", early_binary<Function::bit_xor>, "axis", ranks},
};

constexpr Operator experimental[] = {
    {"Affine", lower_affine},
    {"ConstantFill", lower_constant_fill, "input_as_shape shape"},
    {"Crop", lower_crop, "", shapes | keeps_rank},
    {"DynamicSlice", [](const Call& node) { return lower_as("Slice", node); }},
    {"ImageScaler", lower_image_scaler},
    {"ParametricSoftplus", stretched<Function::softplus>},
    {"Scale", lower_scale},
    {"ScaledTanh", stretched<Function::tanh>},
};

}  // namespace

Operators early_operators() { return early; }
Operators experimental_operators() { return experimental; }

}  // namespace forerun::import::onnx
