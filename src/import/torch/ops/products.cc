// Products of matrices, and distances.

#include "import/common/ops/einsum.h"
#include "import/torch/ops/lowering.h"

namespace forerun::import::torch {
namespace {

Value lower_matmul(Call& call) {
  // Weights decide the type, as inputs may come in any.
  const DType dtype = call[0].is_constant() ? call[0].dtype() : call[1].dtype();
  return matmul(call.operand(0, dtype), call.operand(1, dtype));
}

// A decomposed product of rank 4 has its batch axes merged, which would hide attention.
Value lower_bmm(Call& call) {
  const auto unmerged = [](Value x) {
    const bool fits = x.op<op::Reshape>() != nullptr && x.type().is_static() && x.rank() == 3 &&
                      x.operand(0).type().is_static() && x.operand(0).rank() == 4 &&
                      x.operand(0).shape().slice(2, 4) == x.shape().slice(1, 3);
    return fits ? x.operand(0) : Value();
  };
  const Value a = unmerged(call[0]);
  if (!a || call[1].rank() != 3 || call[1].dtype() != a.dtype()) return lower_matmul(call);
  Value b = unmerged(call[1]);
  if (!b || a.shape().slice(0, 2) != b.shape().slice(0, 2))
    b = split_axis(call[1], 0, {a.extent(0), a.extent(1)});
  return merge_axes(matmul(a, b), 0, 2);
}

// beta self + alpha a b. With a beta of 0 not even a NaN of `self` counts.
Value lower_addmm(Call& call) {
  const double alpha = call.number("alpha", 1), beta = call.number("beta", 1);
  const DType dtype = call[2].dtype();
  const Value a = call.operand(1, dtype), b = call[2];
  const Value added = beta == 1 ? call.operand(0, dtype) : call.operand(0, dtype) * beta;
  if (alpha == 1 && beta != 0 && b.rank() > 1 && added.shape() == Shape{b.extent(-1)})
    return matmul(a, b, added);
  const Value product = alpha == 1 ? matmul(a, b) : matmul(a, b) * alpha;
  return beta == 0 ? product : product + added;
}

Value lower_bilinear(Call& call) {
  const Value result = einsum("...i,oij,...j->...o", {call[0], call["weight"], call[1]});
  return call.has("bias") ? result + call["bias"] : result;
}

// The sum over some axes of a product of three tensors, each of which lacks the axes listed for it.
Value lower_trilinear(Call& call) {
  const int64_t rank = call[0].rank() + std::ssize(call.integers(3));
  const auto letters = [&](Key lacking) {
    const unsigned absent = axis_mask(call.integers(lacking), Shape::filled(rank, 1).rank());
    std::string text;
    for (int axis = 0; axis < rank; ++axis) {
      if ((absent >> axis & 1) == 0) text += static_cast<char>('a' + axis);
    }
    return text;
  };
  return einsum(letters(3) + ',' + letters(4) + ',' + letters(5) + "->" + letters(6),
                {call[0], call[1], call[2]});
}

Value lower_tensordot(Call& call) {
  const Values in = call.promoted({call.item(0), call.item(1)});
  const Ints first = call.integers(2), second = call.per_axis(3, std::ssize(first));
  std::string left, right;
  for (int axis = 0; axis < in[0].rank(); ++axis) left += static_cast<char>('A' + axis);
  for (int axis = 0; axis < in[1].rank(); ++axis) right += static_cast<char>('a' + axis);
  for (size_t index = 0; index < first.size(); ++index) {
    right[normalize_axis(second[index], in[1].rank())] =
        left[normalize_axis(first[index], in[0].rank())];
  }
  return einsum(left + ',' + right, in);
}

Value distances(Value a, Value b, double order) {
  return vector_norm(unsqueeze(a, {-2}) - unsqueeze(b, {-3}), order, {-1}, false);
}

Value lower_pdist(Call& call) {
  const Value x = call[0], rows = positions(x, 0);
  const Value pairs = nonzero(less(unsqueeze(rows, {1}), rows));
  return vector_norm(gather(x, pick(pairs, 1, 0)) - gather(x, pick(pairs, 1, 1)),
                     call.number("p", 2), {-1}, false);
}

Value lower_cosine_similarity(Call& call) {
  const Values in = call.promoted({call.item(0), call.item(1)});
  const Ints axis{call.integer("dim", 1)};
  const auto unit = [&](Value x, Value other) {
    x = broadcast_to(x, shape_of(other));
    return x / maximum(vector_norm(x, 2, axis, true), call.number("eps", 1e-8));
  };
  return reduce(Reduction::sum, unit(in[0], in[1]) * unit(in[1], in[0]), axis);
}

Value lower_cross(Call& call) {
  int64_t axis = 0;
  while (!call.has("dim") && call.fixed_extent(call[0], axis) != 3) ++axis;
  axis = call.integer("dim", axis);
  const auto turned = [&](Key key, const Ints& order) {
    return gather(call[key], call.builder().integers(order), axis);
  };
  return turned(0, {1, 2, 0}) * turned(1, {2, 0, 1}) - turned(0, {2, 0, 1}) * turned(1, {1, 2, 0});
}

}  // namespace

Operators product_operators() {
  static constexpr Operator table[] = {
      {"_trilinear", lower_trilinear, "i1 i2 i3 expand1 expand2 expand3 sumdim unroll_dim"},
      {"addmm", lower_addmm, "self mat1 mat2 beta alpha"},
      {"addmv", lower_addmm, "self mat vec beta alpha"},
      {"baddbmm", lower_addmm, "self batch1 batch2 beta alpha"},
      {"bilinear", lower_bilinear, "input1 input2 weight bias"},
      {"bmm", lower_bmm, "self mat2"},
      {"cdist", [](Call& call) { return distances(call[0], call[1], call.number("p", 2)); },
       "x1 x2 p compute_mode"},
      {"cosine_similarity", lower_cosine_similarity, "x1 x2 dim eps"},
      {"cross", lower_cross, "self other dim"},
      {"dot", lower_matmul, "self tensor"},
      {"einsum",
       [](Call& call) { return einsum(call.text(0, ""), call.promoted(call.item(1).items())); },
       "equation tensors path"},
      {"linalg_cross",
       [](Call& call) {
         Call last = call.has("dim") ? call : call.with(2, Item::of_integer(-1));
         return lower_cross(last);
       },
       "self other dim"},
      {"linear", [](Call& call) { return project(call[0], call[1], call[2]); },
       "input weight bias"},
      {"matmul", lower_matmul, "self other"},
      {"mm", lower_matmul, "self mat2"},
      {"mv", lower_matmul, "self vec"},
      {"outer",
       [](Call& call) {
         const Values in = call.promoted({call.item(0), call.item(1)});
         return unsqueeze(in[0], {1}) * in[1];
       },
       "self vec2"},
      {"pairwise_distance",
       [](Call& call) {
         return vector_norm(call[0] - call[1] + call.number("eps", 1e-6), call.number("p", 2), {-1},
                            call.flag("keepdim"));
       },
       "x1 x2 p eps keepdim"},
      {"pdist", lower_pdist, "self p"},
      {"tensordot", lower_tensordot, "self other dims_self dims_other"},
  };
  return table;
}

}  // namespace forerun::import::torch
