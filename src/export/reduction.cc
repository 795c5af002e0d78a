// The ops that combine the elements along some axes.
#include "export/lowering.h"

namespace forerun::exporter {
namespace {

Values lower_reduce(const Use& use, const op::Reduce& op) {
  constexpr const char* types[] = {"ReduceSum", "ReduceMean", "ReduceProd", "ReduceMin",
                                   "ReduceMax"};
  if (op.axes.empty()) return {use[0]};
  return use.as(types[static_cast<int>(op.reduction)], {use[0], use.builder().integers(op.axes)},
                {{"keepdims", int64_t{op.keep_axes}}});
}

Values lower_accumulate(const Use& use, const op::Accumulate& op) {
  const bool sums = op.reduction == Reduction::sum;
  return use.as(sums ? "CumSum" : "CumProd",
                {use[0], use.builder().scalar(DType::int64, static_cast<double>(op.axis))},
                {{"exclusive", int64_t{op.exclusive}}, {"reverse", int64_t{op.reverse}}},
                sums ? 0 : 26);
}

Values lower_norm(const Use& use, const op::LayerNorm& op) {
  const Value x = use[0];
  const Value scale =
      use[1] ? use[1] : broadcast(use.builder().scalar(x.dtype(), 1), extent_of(x, -1));
  const Attributes attributes{{"epsilon", double{op.epsilon}}};
  if (op.center) return use.as("LayerNormalization", {x, scale, use[2]}, attributes);
  const Value y = use.as("RMSNormalization", {x, scale}, attributes, 23)[0];
  return {use[2] ? y + use[2] : y};
}

}  // namespace

Values lower_reduction(const Use& use) {
  const Op& op = use.op;
  if (op.is_one_of<op::Reduce, op::ArgReduce, op::Accumulate>() && is_narrow(use[0].dtype())) {
    return in_wide_integers(use);
  }
  if (const auto* reduce = op.as<op::Reduce>()) return lower_reduce(use, *reduce);
  if (const auto* search = op.as<op::ArgReduce>()) {
    return use.as(search->largest ? "ArgMax" : "ArgMin", use.in,
                  {{"axis", search->axis},
                   {"keepdims", int64_t{search->keep_axis}},
                   {"select_last_index", int64_t{search->last_of_equals}}});
  }
  if (const auto* running = op.as<op::Accumulate>()) return lower_accumulate(use, *running);
  if (const auto* softmax = op.as<op::Softmax>()) {
    return use.as(softmax->logarithm ? "LogSoftmax" : "Softmax", use.in, {{"axis", softmax->axis}});
  }
  if (const auto* norm = op.as<op::LayerNorm>()) return lower_norm(use, *norm);
  return {};
}

}  // namespace forerun::exporter
