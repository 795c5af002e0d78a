// The ops that read, write or find elements by index.
#include <limits>

#include "export/lowering.h"

namespace forerun::exporter {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

Value wide(Value indices) { return cast(indices, DType::int64); }

Values lower_gather(const Use& use, const op::Gather& op) {
  if (op.batch_axes == 0) {
    if (const Value rows = op.axis == 0 ? gather_stored(use[0], use[1]) : Value()) return {rows};
    return use.as("Gather", use.in, {{"axis", op.axis}});
  }
  // GatherND reads the axis that follows the batch axes.
  const int axis = normalize_axis(op.axis, use[0].rank());
  Value y = apply(op::GatherNd{op.batch_axes},
                  {move_axis(use[0], axis, op.batch_axes), unsqueeze(use[1], {-1})});
  for (int64_t skipped = 0; skipped < axis - op.batch_axes; ++skipped) {
    y = move_axis(y, use[1].rank() + skipped, op.batch_axes + skipped);
  }
  return {y};
}

std::string reduction_of(Function::Kind combine) {
  return combine == Function::add        ? "add"
         : combine == Function::multiply ? "mul"
         : combine == Function::minimum  ? "min"
         : combine == Function::maximum  ? "max"
                                         : "none";
}

// Forerun's op gives `room` rows, and how many of them are in use.
Values with_room(Value rows, Value room) {
  const Value count = extent_of(rows, 0), none = rows.builder().integers({0});
  return {pad_by(rows, concat({none, none}, 0), concat({room - count, none}, 0)), count};
}

Value rows_from(const char* type, const Values& operands) {
  return apply(Onnx{.type = type, .results = {{DType::int64, Shape{Shape::free, Shape::free}}}},
               operands);
}

Values lower_nonzero(const Use& use) {
  const Value rows = transpose(rows_from("NonZero", use.in), {1, 0});
  return with_room(rows, reduce(Reduction::product, shape_of(use[0]), {0}, true));
}

Values lower_suppression(const Use& use, const op::NonMaxSuppression& op) {
  Value scores = use[1];
  const Value boxes = extent_of(scores, 2), most = minimum(int64_vector(use[4]), boxes);
  if (op.most_candidates < (scores.extent(2) == Shape::free ? INT32_MAX : scores.extent(2))) {
    const Values best = use.builder().add(
        op::TopK{}, {scores, minimum(boxes, static_cast<double>(op.most_candidates))});
    scores = apply(op::ScatterElements{2}, {full_like(scores, -infinity), best[1], best[0]});
  }
  const auto vector = [](Value x) { return reshape(cast(x, DType::float32), Ints{1}); };
  const Value rows = rows_from("NonMaxSuppression",
                               {use[0], scores, most, clamp(vector(use[2]), 0, 1), vector(use[3])});
  return with_room(rows, extent_of(scores, 0) * extent_of(scores, 1) * most);
}

}  // namespace

Values lower_indexing(const Use& use) {
  const Op& op = use.op;
  if (const auto* gather = op.as<op::Gather>()) return lower_gather(use, *gather);
  if (const auto* gather = op.as<op::GatherNd>()) {
    return use.as("GatherND", {use[0], wide(use[1])}, {{"batch_dims", gather->batch_axes}});
  }
  if (const auto* gather = op.as<op::GatherElements>()) {
    return use.as("GatherElements", use.in, {{"axis", gather->axis}});
  }
  if (const auto* scatter = op.as<op::ScatterNd>()) {
    return use.as("ScatterND", {use[0], wide(use[1]), use[2]},
                  {{"reduction", reduction_of(scatter->combine)}});
  }
  if (const auto* scatter = op.as<op::ScatterElements>()) {
    return use.as("ScatterElements", use.in,
                  {{"axis", scatter->axis}, {"reduction", reduction_of(scatter->combine)}});
  }
  if (const auto* top = op.as<op::TopK>()) {
    if (is_narrow(use[0].dtype())) return in_wide_integers(use);
    return use.as("TopK", {use[0], int64_vector(use[1])},
                  {{"axis", top->axis}, {"largest", int64_t{top->largest}}});
  }
  if (op.is<op::NonZero>()) return lower_nonzero(use);
  if (const auto* suppression = op.as<op::NonMaxSuppression>())
    return lower_suppression(use, *suppression);
  return {};
}

}  // namespace forerun::exporter
